"""Card readers: standard input, a keyboard-style input device, or a serial line."""

import fcntl
import os
import re
import select
import struct
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from edgeverify.base.errors import UsageError
from edgeverify.store.cards import MAX_CARD_LENGTH

# From linux/input.h and linux/input-event-codes.h.
KEY_EVENT = struct.Struct("llHHi")
_GRAB, _KEY, _PRESSED = 0x40044590, 1, 1
_ROWS = {2: "1234567890-", 16: "QWERTYUIOP", 28: "\n", 30: "ASDFGHJKL", 44: "ZXCVBNM", 71: "789-456+1230", 96: "\n"}
_KEYS = {first + index: key for first, row in _ROWS.items() for index, key in enumerate(row)}
_RESTING = 1.0
"""Seconds. A card that rests on a reader is read again and again, and counts once."""
_FORGET_AFTER = 5.0
"""Seconds after which half a number is dropped, so that it can't spoil the next card."""


def typed(events: bytes) -> bytes:
    """The keys pressed in a run of input events."""
    presses = (code for *_, kind, code, value in KEY_EVENT.iter_unpack(events) if (kind, value) == (_KEY, _PRESSED))
    return "".join(_KEYS.get(code, "") for code in presses).encode()


class Reader:
    """Reads on a thread of its own, and reopens a device that is lost."""

    def __init__(self, spec: str, on_card: Callable[[str], None], on_state: Callable[[str | None], None]) -> None:
        """`on_state` is told the fault when the reader is lost, and None when it is back."""
        path, speed = found.groups() if (found := re.fullmatch(r"(.+)@(\d+)", spec)) else (spec, "9600")
        if not hasattr(termios, f"B{speed}") or not (path in ("stdin", "-") or "/" in path):
            raise UsageError(
                f"the reader {spec} is not stdin, /dev/input/NAME, or a serial line such as /dev/ttyUSB0@9600"
            )
        self._path = None if path in ("stdin", "-") else Path(path)
        self._speed, self._on_card, self._on_state = getattr(termios, f"B{speed}"), on_card, on_state
        self._closed, self._last_read = threading.Event(), ("", 0.0)
        threading.Thread(target=self._run, name="reader", daemon=True).start()

    def _run(self) -> None:
        fault = None
        while not self._closed.is_set():
            try:
                with self._opened() as (descriptor, decode):
                    if fault:
                        self._on_state(fault := None)
                    self._read(descriptor, decode)
                if self._path is None:
                    return
            except (OSError, termios.error, struct.error) as error:
                if fault is None:
                    self._on_state(fault := f"{self._path or 'stdin'}: {error.args[-1]}; check its cable and its group")
            self._closed.wait(0.5)

    @contextmanager
    def _opened(self) -> Iterator[tuple[int, Callable[[bytes], bytes]]]:
        if self._path is None:
            yield 0, bytes
            return
        # A named pipe is also opened for writing, so that it doesn't end with each writer.
        access = os.O_RDWR if self._path.is_fifo() else os.O_RDONLY
        descriptor = os.open(self._path, access | os.O_NOCTTY | os.O_NONBLOCK)
        try:
            if os.isatty(descriptor):
                tty.setraw(descriptor)
                mode = termios.tcgetattr(descriptor)
                mode[2] |= termios.CLOCAL | termios.CREAD
                mode[4] = mode[5] = self._speed
                termios.tcsetattr(descriptor, termios.TCSANOW, mode)
                yield descriptor, bytes
            elif self._path.is_fifo():
                yield descriptor, bytes
            else:
                fcntl.ioctl(descriptor, _GRAB, 1)  # Or the numbers would also be typed at the console's login prompt.
                yield descriptor, typed
        finally:
            os.close(descriptor)

    def _read(self, descriptor: int, decode: Callable[[bytes], bytes]) -> None:
        pending = b""
        while not self._closed.is_set():
            if not select.select([descriptor], [], [], _FORGET_AFTER)[0]:
                pending = b""
                continue
            data = os.read(descriptor, 64 * KEY_EVENT.size)
            # Any control character ends a card: many serial readers frame theirs with STX and ETX.
            *cards, pending = re.split(rb"[\x00-\x1f]", pending + decode(data) if data else pending + b"\n")
            pending = pending[: MAX_CARD_LENGTH + 1]
            for card in cards:
                if card.strip() and not self._closed.is_set():
                    self._present(card.decode(errors="replace"))
            if not data:
                return

    def _present(self, card: str) -> None:
        (last, when), self._last_read = self._last_read, (card, time.monotonic())
        if card != last or time.monotonic() - when > _RESTING:
            self._on_card(card)

    def close(self) -> None:
        self._closed.set()
