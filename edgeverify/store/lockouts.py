"""Counting failed camera attempts, in a way that outlasts a restart, a clock that jumps and a full disk."""

import hashlib
import json
import logging
import math
import os
import time
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edgeverify.base.disk import locked, open_private, write_atomically
from edgeverify.base.errors import StoreError
from edgeverify.base.names import name_key

FREE_FAILURES, FIRST_WAIT, LONGEST_WAIT, FORGOTTEN_AFTER = 5, 30, 900, 3600
DOOR, WALK_UP = "door", "walk-up"
_SLOT_BYTES, _MOST_COUNTERS = 16384, 150

logger = logging.getLogger(__name__)


class _Counter(NamedTuple):
    failures: int
    boot: str
    uptime: float


def counter_of(name: str) -> str:
    return hashlib.sha256(name_key(name).encode()).hexdigest()[:16]


def since_boot() -> tuple[str, float]:
    """Which boot this is, and its age in seconds. Unlike the wall clock, nobody can set it."""
    boot = ""
    with suppress(FileNotFoundError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return boot, time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class Lockouts:
    """The file has two slots of fixed size, written in turn and in place, so it never needs new space."""

    def __init__(self, home: Path, clock: Callable[[], tuple[str, float]] = since_boot) -> None:
        self.path, self._clock = home / "lockouts", clock
        self._unsaved: tuple[int, dict[str, _Counter]] | None = None

    def prepare(self) -> None:
        """Claim the file's space."""
        with locked(self.path.parent):
            if not self.path.exists():
                write_atomically(self.path, _slot(0, {}) * 2)

    def require_writable(self) -> None:
        """For a process too short-lived to count in memory."""
        try:
            self.prepare()
            os.close(open_private(self.path, os.O_RDWR))
        except OSError as error:
            raise StoreError(f"{self.path} can't count failures: {error.strerror}; check the disk") from error

    def wait(self, counters: Collection[str]) -> int:
        """Seconds until none of these is locked."""
        waits = [0.0]
        for name, counter in self._read()[1].items():
            if name in counters and counter.failures >= FREE_FAILURES:
                length = min(FIRST_WAIT << min(counter.failures - FREE_FAILURES, 10), LONGEST_WAIT)
                waits.append(length - self._age(counter))
        return math.ceil(max(waits))

    def fail(self, counters: Collection[str]) -> None:
        with locked(self.path.parent):
            sequence, state = self._read()
            for name in counters:
                failures = state.pop(name).failures if name in state else 0
                boot, uptime = self._clock()
                state[name] = _Counter(failures + 1, boot, round(uptime, 2))
            self._write(sequence + 1, dict(list(state.items())[-_MOST_COUNTERS:]))

    def clear(self, counters: Collection[str]) -> None:
        with locked(self.path.parent):
            sequence, state = self._read()
            if any(name in state for name in counters):
                self._write(sequence + 1, {name: counter for name, counter in state.items() if name not in counters})

    def clear_all(self) -> None:
        """Also mends a damaged file."""
        with locked(self.path.parent):
            sequence = 0
            with suppress(StoreError):
                sequence = self._read()[0]
            self._write(sequence + 1, {})

    def _age(self, counter: _Counter) -> float:
        boot, uptime = self._clock()
        # How long the board was off is unknown, so a failure of an earlier boot counts from the start of this one.
        return uptime - counter.uptime if boot == counter.boot and uptime >= counter.uptime - 1 else uptime

    def _read(self) -> tuple[int, dict[str, _Counter]]:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            data = _slot(0, {})
        states = [self._unsaved] if self._unsaved else []
        for slot in (data[:_SLOT_BYTES], data[_SLOT_BYTES:]):
            text = slot[8:].rstrip()
            if text and slot[:8] == b"%08x" % zlib.crc32(text):
                sequence, state = json.loads(text)
                states.append((sequence, {name: _Counter(*counter) for name, counter in state.items()}))
        if not states:
            raise StoreError(f"{self.path} is damaged; run: edgeverify unlock")
        sequence, state = max(states, key=lambda each: each[0])
        return sequence, {name: counter for name, counter in state.items() if self._age(counter) < FORGOTTEN_AFTER}

    def _write(self, sequence: int, state: dict[str, _Counter]) -> None:
        try:
            with os.fdopen(open_private(self.path, os.O_RDWR), "r+b") as file:
                file.seek(sequence % 2 * _SLOT_BYTES)
                file.write(_slot(sequence, state))
                file.flush()
                os.fsync(file.fileno())
            self._unsaved = None
        except OSError as error:
            self._unsaved = sequence, state
            logger.warning("%s can't be written: %s; failures are counted in memory only", self.path, error.strerror)


def _slot(sequence: int, state: dict[str, _Counter]) -> bytes:
    text = json.dumps([sequence, state]).encode()
    return (b"%08x" % zlib.crc32(text) + text).ljust(_SLOT_BYTES)
