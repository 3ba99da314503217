"""A door on the desk: a scripted camera, an MJPEG camera on loopback, and the service as a child process."""

import json
import queue
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

import cv2

from edgeverify.base.arrays import Image
from edgeverify.capture.frames import Frame
from edgeverify.door.control.protocol import encode, socket_address

COMMAND = (sys.executable, "-m", "edgeverify")


class Script:
    """A camera that shows these pictures without waiting. A function among them is called at that moment."""

    name = "script"

    def __init__(self, pictures: Iterable[Image | Callable[[], object]], rate: float = 15) -> None:
        self._pictures, self._rate = pictures, rate

    def frames(self, deadline: float = 0) -> Generator[Frame, None, None]:
        for index, picture in enumerate(self._pictures):
            if callable(picture):
                picture()
            else:
                yield Frame(picture, index / self._rate)


class MjpegCamera:
    """Shows the pictures that it was last given, in a loop. With none, it stalls."""

    def __init__(self, *pictures: Image, rate: float = 30) -> None:
        self._closed, self._connection = threading.Event(), 0
        self.show(*pictures)
        camera = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
                self.end_headers()
                connection, due = camera._connection, time.monotonic()
                with suppress(OSError):
                    while connection == camera._connection and not camera._closed.wait(due - time.monotonic()):
                        due = max(due + 1 / rate, time.monotonic())
                        self.wfile.write(camera._next_part())

            def log_message(self, *_: Any) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}/video.mjpg"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def show(self, *pictures: Image) -> None:
        self._jpegs = [cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures]
        self._index = 0

    def unplug(self) -> None:
        """Drops the connections that are open."""
        self._connection += 1

    def _next_part(self) -> bytes:
        if not (jpegs := self._jpegs):
            return b""
        jpeg, self._index = jpegs[self._index % len(jpegs)], self._index + 1
        return b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(jpeg), jpeg)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()


class Door:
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
