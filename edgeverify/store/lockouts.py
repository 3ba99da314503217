"""Counters of failed attempts, kept in a way that outlasts a restart, a clock that jumps and a full disk."""

import json
import logging
import math
import os
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from edgeverify.base.disk import locked, open_private, write_atomically
from edgeverify.base.errors import StoreError

FREE_FAILURES, FIRST_WAIT, LONGEST_WAIT, FORGOTTEN_AFTER = 5, 30, 900, 3600
_SLOT_BYTES, _MOST_COUNTERS = 16384, 150

Moment = tuple[str, float]
"""Which boot it is, and that boot's age in seconds."""

logger = logging.getLogger(__name__)


def since_boot() -> Moment:
    """Unlike the wall clock, nobody can set it."""
    boot = ""
    with suppress(FileNotFoundError):
        boot = Path("/proc/sys/kernel/random/boot_id").read_text()[:8]
    return boot, time.clock_gettime(getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC))


class _Counter(NamedTuple):
    failures: int
    boot: str
    uptime: float
    served: float = 0.0
    """How long ago the last failure was, at that moment."""

    @property
    def sentence(self) -> int:
        """Seconds."""
        if self.failures < FREE_FAILURES:
            return 0
        return min(FIRST_WAIT << min(self.failures - FREE_FAILURES, 10), LONGEST_WAIT)

    def age(self, now: Moment) -> float:
        boot, uptime = now
        # How long the board was off is unknown, so of an earlier boot only what was written down counts.
        same_boot = boot == self.boot and uptime >= self.uptime - 1
        return self.served + (uptime - self.uptime if same_boot else uptime)


class Counters:
    """All of a store's, by name, at one moment."""

    def __init__(self, saved: dict[str, _Counter], now: Moment) -> None:
        self._now = now[0], round(now[1], 2)
        self.state = {name: counter for name, counter in saved.items() if counter.age(now) < FORGOTTEN_AFTER}
        for name, counter in self.state.items():
            if counter.served < counter.sentence <= counter.age(now):  # Written down, or a reboot would bring it back.
                self.state[name] = _Counter(counter.failures, *self._now, counter.age(now))

    def failures(self, name: str) -> int:
        return self.state[name].failures if name in self.state else 0

    def wait(self, names: Iterable[str]) -> int:
        """Seconds until none of these is locked."""
        counters = [self.state[name] for name in names if name in self.state and self.state[name].sentence]
        return math.ceil(max([0, *(counter.sentence - counter.age(self._now) for counter in counters)]))

    def add(self, name: str, failures: int = 1) -> None:
        """Its wait starts again from now."""
        total = self.failures(name) + failures
        self.state.pop(name, None)
        self.state[name] = _Counter(total, *self._now)
        if len(self.state) > _MOST_COUNTERS:
            del self.state[next(iter(self.state))]

    def forgive(self, name: str) -> None:
        """One failure."""
        if counter := self.state.get(name):
            self.state[name] = counter._replace(failures=max(counter.failures - 1, 0))

    def clear(self, names: Iterable[str]) -> None:
        for name in names:
            self.state.pop(name, None)


class Lockouts:
    """The file has two slots of fixed size, written in turn and in place, so it never needs new space."""

    def __init__(self, home: Path, clock: Callable[[], Moment] = since_boot) -> None:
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

    @contextmanager
    def counters(self) -> Iterator[Counters]:
        """To read and change them as one step, which no other process can come between."""
        with locked(self.path.parent):
            sequence, saved = self._read()
            yield (counters := Counters(saved, self._clock()))
            if counters.state != saved:
                self._write(sequence + 1, counters.state)

    def wait(self, names: Iterable[str]) -> int:
        with self.counters() as counters:
            return counters.wait(names)

    def settle(self) -> None:
        """Write down the waits that have run out."""
        self.wait(())

    def clear_all(self) -> None:
        """Also mends a damaged file."""
        with locked(self.path.parent):
            sequence = 0
            with suppress(StoreError):
                sequence = self._read()[0]
            self._write(sequence + 1, {})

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
        return max(states, key=lambda each: each[0])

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
