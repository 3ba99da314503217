"""A turn is one face that moves: not holds with jumps between them, not dissolves, and not someone else on the way."""

import statistics
from collections import deque
from dataclasses import dataclass

from edgeverify.base.arrays import Array
from edgeverify.liveness.check import KEEP_TURNING, LivenessCheck, Moment
from edgeverify.liveness.dissolve import HOLD, movement
from edgeverify.liveness.glimpse import Glimpse

LEAST_MOVEMENT = 1.24
"""Of `dissolve.movement`, in the middle one of the steps on each side."""
_STEP = 0.055
"""In units of `quality.yaw`. A step ends when the face has turned this far."""
_RECOGNISABLE, _FURTHEST = 0.2, 0.5
"""Within the first yaw, a step that shows someone else counts against the turn. Beyond the second, none counts."""
_SLOW = 0.17
"""Seconds. A step that lasts this long must move within itself. In a shorter one, a camera may repeat a frame."""
_JUMP = 0.035
"""A slow step that ends with this much yaw in one frame is judged there, as it may be a cut between near stills."""
_MOST_WAITING = 30


@dataclass(frozen=True)
class _Station:
    """The frame at which one step ends and the next begins."""

    glimpse: Glimpse
    shown: Array | None
    """Whom it shows, unless it is turned too far to ask."""


@dataclass(frozen=True)
class _Step:
    yaw: float
    movement: float
    shown: Array
    ended: float


class Motion(LivenessCheck):
    name = "motion"
    objection = "not shown to be live: the turn was not one smooth movement of one face"

    def __init__(self) -> None:
        self._stations: deque[_Station] = deque(maxlen=3)
        self._waiting: deque[Glimpse] = deque(maxlen=_MOST_WAITING)
        """The frames since the last station."""
        self._steps: list[_Step] = []

    def see(self, moment: Moment) -> None:
        if self._stations and abs(moment.yaw - self._stations[-1].glimpse.yaw) < _STEP:
            self._waiting.append(moment.glimpse)
            return
        self._stations.append(_Station(moment.glimpse, moment.confirms() if abs(moment.yaw) <= _FURTHEST else None))
        if frames := self._frames_to_judge():
            self._judge(*frames)
        self._waiting.clear()

    def _judge(self, before: Glimpse, between: Glimpse, after: Glimpse) -> None:
        shown = [station.shown for station in list(self._stations)[-2:] if station.shown is not None]
        if not shown or abs(between.yaw) > _FURTHEST:
            return
        step = _Step(between.yaw, movement(before, between, after), shown[0] & shown[-1], after.time)
        # Setting off from a pause looks like a cut, until the face moves straight on through the same frame.
        last = self._steps[-1] if self._steps else None
        if last and last.ended == between.time and last.movement == HOLD and step.movement >= LEAST_MOVEMENT:
            self._steps.pop()
        self._steps.append(step)

    def _frames_to_judge(self) -> tuple[Glimpse, Glimpse, Glimpse] | None:
        """Three frames of a slow step; or else the ends of two steps the same way."""
        ends = [station.glimpse for station in self._stations]
        if self._waiting and ends[-1].time - ends[-2].time >= _SLOW:
            frames = [ends[-2], *self._waiting, ends[-1]]
            if abs(frames[-1].yaw - frames[-2].yaw) >= _JUMP:
                earlier = [frame for frame in frames[:-2] if frames[-1].time - frame.time >= _SLOW]
                return earlier[-1], frames[-2], frames[-1]
            return frames[0], frames[len(frames) // 2], frames[-1]
        if len(ends) == 3 and (ends[1].yaw - ends[0].yaw) * (ends[2].yaw - ends[1].yaw) > 0:
            return ends[0], ends[1], ends[2]
        return None

    def _sides(self, person: int) -> list[float]:
        counted = [step for step in self._steps if step.shown[person] or abs(step.yaw) <= _RECOGNISABLE]
        sides = ([step.movement * step.shown[person] for step in counted if step.yaw * side > 0] for side in (-1, 1))
        return [statistics.median_low(side) if side else 0.0 for side in sides]

    def passed(self, person: int) -> bool:
        return all(side >= LEAST_MOVEMENT for side in self._sides(person))

    def hint(self, person: int) -> str:
        return KEEP_TURNING

    def reading(self, person: int) -> str:
        left, right = self._sides(person)
        return f"{left:.2f} and {right:.2f} on the two sides, where each needs {LEAST_MOVEMENT}"
