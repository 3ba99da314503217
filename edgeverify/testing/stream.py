"""A network camera on loopback."""

import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

import cv2

from edgeverify.base.arrays import Image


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
