"""The head turn: to both sides, through the poses between. A print, a still screen and a slideshow can't do it."""

import itertools

from edgeverify.base.arrays import Array
from edgeverify.face.track import Sighting
from edgeverify.liveness.check import Recognise

# In units of `quality.yaw`; 0.1 is about ten degrees.
SPAN = 0.32
"""From one side to the other."""
SIDE = 0.1
"""From straight ahead to each side."""
_WIDEST_GAP = 0.3
"""As a share of the span. Three stills leave a gap of half of it."""
_JITTER, _FASTEST = 0.1, 1.2
"""A head moves no further between two frames than the first, plus the second for each second."""
_NEW_EXTREME = 0.02


class Turn:
    objection = "not shown to be live: turn your head slowly to one side, then to the other"

    def __init__(self) -> None:
        self._poses: list[float] = []
        self._extremes: list[tuple[float, Array]] = []
        """Each pose that went further to its side than any before, and whom the face then showed."""
        self._time = 0.0

    def see(self, sighting: Sighting, recognise: Recognise) -> None:
        yaw = sighting.quality.yaw
        if self._poses and abs(yaw - self._poses[-1]) > _JITTER + _FASTEST * (sighting.time - self._time):
            self._poses, self._extremes = [], []  # A cut from one picture to another.
        self._poses.append(yaw)
        self._time = sighting.time
        same_side = [abs(pose) + _NEW_EXTREME for pose, _ in self._extremes if pose * yaw > 0]
        if abs(yaw) >= max([SIDE, *same_side]):
            self._extremes.append((yaw, recognise()))

    def _matched(self, person: int) -> list[float]:
        return [pose for pose, shown in self._extremes if shown[person]]

    def passed(self, person: int) -> bool:
        for left, right in itertools.product(self._matched(person), repeat=2):
            if left < 0 < right and right - left >= SPAN:
                between = sorted(pose for pose in self._poses if left <= pose <= right)
                if max(after - before for before, after in itertools.pairwise(between)) <= _WIDEST_GAP * (right - left):
                    return True
        return False

    def hint(self, person: int) -> str:
        turned = any(abs(pose) >= SPAN / 2 for pose in self._matched(person))
        return "now turn your head slowly to the other side" if turned else "turn your head slowly to one side"
