"""The head turn: to both sides, through the poses between. A print, a still screen and a slideshow can't do it."""

import itertools

from edgeverify.base.arrays import Array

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
    """The poses of one tracked face."""

    def __init__(self) -> None:
        self._poses: list[float] = []
        self._scored: list[tuple[float, Array]] = []
        self._time = 0.0

    def see(self, yaw: float, time: float) -> bool:
        """Record a pose. True if it is further to a side than any before, and so should be scored."""
        if self._poses and abs(yaw - self._poses[-1]) > _JITTER + _FASTEST * (time - self._time):
            self._poses, self._scored = [], []  # A cut from one picture to another.
        self._poses.append(yaw)
        self._time = time
        same_side = [abs(pose) + _NEW_EXTREME for pose, _ in self._scored if pose * yaw > 0]
        return abs(yaw) >= max([SIDE, *same_side])

    def scored(self, scores: Array) -> None:
        """How much the last pose looked like each of the people claimed."""
        self._scored.append((self._poses[-1], scores))

    def _matched(self, person: int, threshold: float) -> list[float]:
        return [pose for pose, scores in self._scored if scores[person] >= threshold]

    def passed(self, person: int, threshold: float) -> bool:
        matched = self._matched(person, threshold)
        for left, right in itertools.product(matched, repeat=2):
            if left < 0 < right and right - left >= SPAN:
                between = sorted(pose for pose in self._poses if left <= pose <= right)
                if max(after - before for before, after in itertools.pairwise(between)) <= _WIDEST_GAP * (right - left):
                    return True
        return False

    def hint(self, person: int, threshold: float) -> str:
        turned = any(abs(pose) >= SPAN / 2 for pose in self._matched(person, threshold))
        return "now turn your head slowly to the other side" if turned else "turn your head slowly to one side"
