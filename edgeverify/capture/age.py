"""When a frame was captured. No camera tells us, so each kind of source has its own way to a cautious answer.

All times are `time.monotonic()` values. Delay that is there from the start and never changes, inside the camera or on
the way from it, can't be seen by either way.
"""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

MAX_AGE = 1.0
"""Seconds. No older frame is ever used."""
_LEAST_WAIT, _LEAST_WAIT_SHARE = 0.002, 0.1
"""A read has waited if it was idle for this many seconds, and for this share of its time."""
_JITTER, _LONGEST_GAP = 0.03, 0.75
"""A stream's delay is steady while it keeps coming back to within the first of its least, at gaps under the second."""
_SHORTEST_TRIAL, _LONGEST_TRIAL = 0.5, 2.0
"""Seconds for which it must be steady: as long as the backlog that may be hiding in it, within these."""
_SURPRISE = 0.25
"""A frame that comes this much sooner than any before shows that the stream had not been caught up with after all."""
_DRIFT = 2e-4
"""How much slower than ours a camera's clock may run."""


@dataclass(frozen=True)
class Arrival:
    asked: float
    arrived: float
    waited: bool
    """Whether the frame was not there yet when it was asked for."""


def timed(grab: Callable[[], bool]) -> Arrival | None:
    """None at the end of a recording."""
    asked, busy = time.monotonic(), _busy_seconds()
    if not grab():
        return None
    busy, arrived = _busy_seconds() - busy, time.monotonic()
    idle = arrived - asked - busy
    return Arrival(asked, arrived, waited=idle >= max(_LEAST_WAIT, _LEAST_WAIT_SHARE * (arrived - asked)))


def _busy_seconds() -> float:
    """This thread's time on a processor, and in the queue for one."""
    queued = 0
    with suppress(OSError):
        queued = int(Path("/proc/thread-self/schedstat").read_bytes().split()[1])
    return time.thread_time() + queued / 1e9


class Dating(Protocol):
    def earliest(self, arrival: Arrival) -> float:
        """The time that this frame can't be from before; −∞ while that is unknown."""


class ByQueue:
    """For frames that carry no time: none can be older than the last moment at which none was waiting to be read."""

    def __init__(self, depth: int | None = None) -> None:
        """`depth` is the most frames that can be waiting, if there is such a limit."""
        self._empty_at = -math.inf
        self._asked = deque[float](maxlen=0 if depth is None else depth + 1)

    def earliest(self, arrival: Arrival) -> float:
        self._asked.append(arrival.asked)
        if arrival.waited:
            self._empty_at = arrival.asked
        elif self._asked and len(self._asked) == self._asked.maxlen:
            self._empty_at = max(self._empty_at, self._asked[0])
        return self._empty_at


class ByTimestamp:
    """For frames that carry the camera's own time: the one that came soonest after it sets the clock for all."""

    def __init__(self, timestamp: Callable[[], float], connected: float) -> None:
        """`timestamp` gives that of the frame last read, in seconds. `connected` is when the stream was asked for."""
        self._timestamp, self._connected = timestamp, connected
        self._floor: float | None = None
        """The offset, from the camera's clock to ours, if its first frame was captured as we connected."""
        self._offset = self._previous = self._last_arrived = math.inf
        """The least offset of any frame, and that of the frame before."""
        self._level = math.inf
        self._level_since = self._level_seen = -math.inf
        self._known = False

    def earliest(self, arrival: Arrival) -> float:
        stamp, now = self._timestamp(), arrival.arrived
        offset = now - stamp
        if self._floor is None:
            self._floor = self._connected - stamp
        self._offset += _DRIFT * max(0.0, now - self._last_arrived)
        if offset < self._offset - _SURPRISE:
            self._known = False
        self._offset = min(self._offset, offset)
        if not self._known and arrival.waited:  # So nothing was queued behind the frame before.
            self._known = self._has_caught_up(self._previous, now, doubt=self._offset - self._floor)
        self._previous, self._last_arrived = offset, now
        return stamp + self._offset if self._known else -math.inf

    def _has_caught_up(self, offset: float, now: float, doubt: float) -> bool:
        """Frames pile up while a stream is opened. Until they are all read, the offset keeps changing."""
        if not offset <= self._offset + _JITTER:
            return False
        if offset < self._level - _JITTER or now - self._level_seen > _LONGEST_GAP:
            self._level, self._level_since = offset, now
        self._level_seen = now
        return now - self._level_since >= min(max(doubt, _SHORTEST_TRIAL), _LONGEST_TRIAL)
