"""Telling systemd that the service is ready, and that it is still alive."""

import os
import socket
import time
from contextlib import suppress


class Supervisor:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self._period = int(os.environ.get("WATCHDOG_USEC") or 0) / 1e6 / 4
        self._next = 0.0

    def tell(self, state: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as channel:
                channel.sendto(state.encode(), socket.MSG_DONTWAIT, self._address)

    def alive(self) -> None:
        """Called only from the thread that runs attempts, so that a hang there is noticed."""
        if self._period and time.monotonic() >= self._next:
            self._next = time.monotonic() + self._period
            self.tell("WATCHDOG=1")
