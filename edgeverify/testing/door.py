"""The service, as a child process."""

import json
import queue
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from edgeverify.door.control.protocol import encode, socket_address

COMMAND = (sys.executable, "-m", "edgeverify")


class RunningDoor:
    """`edgeverify serve`, ready, with its events."""

    def __init__(self, home: Path, *arguments: str) -> None:
        self.home, self.events = home, queue.Queue[dict[str, Any]]()
        command = [*COMMAND, "serve", "--home", str(home), *arguments]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        threading.Thread(target=self._listen, daemon=True).start()
        self.wait_for("ready")

    def _listen(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self.events.put(json.loads(line))

    def wait_for(self, kind: str, seconds: float = 30) -> dict[str, Any]:
        deadline = time.monotonic() + seconds
        while (event := self.events.get(timeout=max(0, deadline - time.monotonic())))["event"] != kind:
            pass
        return event

    def send(self, line: bytes) -> list[dict[str, Any]]:
        """Everything that the service answers to one line on its socket."""
        with socket.socket(socket.AF_UNIX) as connection, socket_address(self.home) as address:
            connection.settimeout(30)
            connection.connect(address)
            connection.sendall(line)
            events = []
            with connection.makefile("rb") as answers, suppress(ConnectionResetError):
                for answer in answers:
                    events.append(json.loads(answer))
            return events

    def ask(self, request: str, **fields: Any) -> dict[str, Any]:
        return self.send(encode({"request": request} | fields))[-1]

    def present(self, card: str) -> dict[str, Any]:
        """The result of a card on standard input."""
        assert self.process.stdin
        self.process.stdin.write(card.encode() + b"\n")
        self.process.stdin.flush()
        while (result := self.wait_for("result"))["trigger"] != "card":
            pass
        return result

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        assert self.process.stdin
        self.process.terminate()
        self.process.stdin.close()
        self.process.wait(20)
