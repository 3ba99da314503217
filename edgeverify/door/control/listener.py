"""The service's private Unix socket."""

import select
import socket
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from pathlib import Path

from edgeverify.base.decision import Decision
from edgeverify.base.errors import DoorError, EdgeVerifyError, UsageError
from edgeverify.capture.frames import Frame
from edgeverify.door.control.protocol import (
    MAX_REQUEST_BYTES,
    SOCKET,
    Message,
    Request,
    encode,
    parse_request,
    socket_address,
)

_PATIENCE = 2.0
_MOST_UNREAD = 32
_RETRY_AFTER = 0.1


class Caller:
    """One connection. A caller that stops reading is dropped, and never holds the door up."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection, self.gone = connection, False

    def send(self, message: Message, payload: bytes = b"") -> None:
        if not self.gone:
            try:
                # Events are far smaller than the socket's buffer, so only frames ever have to wait.
                self._connection.settimeout(_PATIENCE if payload else 0)
                self._connection.sendall(encode(message) + payload)
            except OSError:
                self.close()

    def send_frames(self, frames: Generator[Frame, None, None]) -> None:
        """For `enroll`, `doctor` or `bench`, which borrow the camera."""
        try:
            with closing(frames):
                for frame in frames:
                    header = {"time": frame.time, "shape": frame.image.shape, "bytes": frame.image.size}
                    self.send({"event": "frame"} | header, frame.image.tobytes())
                    if self.gone:
                        return
            self.send({"event": "end"})
        except EdgeVerifyError as error:
            self.refuse(error)

    def has_hung_up(self) -> bool:
        """One that has only finished sending, as `socat` does, has not."""
        if self.gone:
            return True
        poll = select.poll()
        poll.register(self._connection, select.POLLHUP)
        return bool(poll.poll(0))

    def refuse(self, error: Exception) -> None:
        self.send({"event": "result"} | Decision.error(error).to_json())
        self.close()

    def close(self) -> None:
        self.gone = True
        self._connection.close()


class Listener:
    def __init__(self, home: Path) -> None:
        """Only for the service that has claimed the store."""
        self._home, self._room = home, threading.BoundedSemaphore(_MOST_UNREAD)
        self._socket, self._closed = socket.socket(socket.AF_UNIX), False

    def start(self, on_request: Callable[[Request, Caller], None]) -> None:
        (self._home / SOCKET).unlink(missing_ok=True)
        with socket_address(self._home) as address:
            self._socket.bind(address)
        (self._home / SOCKET).chmod(0o600)  # Before it listens, so nobody can have connected.
        self._socket.listen(64)
        threading.Thread(target=self._accept, args=(on_request,), name="listener", daemon=True).start()

    def _accept(self, on_request: Callable[[Request, Caller], None]) -> None:
        while self._room.acquire() and not self._closed:
            try:
                connection, _ = self._socket.accept()
                threading.Thread(target=self._read, args=(connection, on_request), daemon=True).start()
            except (OSError, RuntimeError):  # Out of descriptors, memory or threads, for now.
                self._room.release()
                time.sleep(_RETRY_AFTER)

    def _read(self, connection: socket.socket, on_request: Callable[[Request, Caller], None]) -> None:
        caller = Caller(connection)
        try:
            connection.settimeout(_PATIENCE)
            with connection.makefile("rb") as reader:
                line = reader.readline(MAX_REQUEST_BYTES + 1)
            on_request(parse_request(line), caller)
        except (UsageError, DoorError) as error:
            caller.refuse(error)
        except OSError:
            caller.close()
        finally:
            self._room.release()

    def close(self) -> None:
        self._closed = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
        (self._home / SOCKET).unlink(missing_ok=True)
