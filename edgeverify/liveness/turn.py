"""The head turn: the person is recognised on both sides. A flat picture can't do it, however it is tilted."""

from edgeverify.base.arrays import Array
from edgeverify.liveness.check import LivenessCheck, Moment

# In units of `quality.yaw`; 0.1 is about ten degrees.
SPAN = 0.32
"""From one side to the other."""
SIDE = 0.1
"""From straight ahead to each side."""
_NEW_EXTREME = 0.02


class Turn(LivenessCheck):
    name = "turn"
    objection = "not shown to be live: turn your head slowly to one side, then to the other"

    def __init__(self) -> None:
        self._extremes: list[tuple[float, Array]] = []
        """Each pose that went further to its side than any before, and whom the face then showed."""

    def see(self, moment: Moment) -> None:
        # A pose at which nobody was recognised, such as a blurred profile, does not close the nearer ones.
        earlier = [(pose, shown) for pose, shown in self._extremes if pose * moment.yaw > 0]
        furthest = max([SIDE, *(abs(pose) + _NEW_EXTREME for pose, shown in earlier if shown.any())])
        if abs(moment.yaw) >= furthest and not (earlier and abs(moment.yaw - earlier[-1][0]) < _NEW_EXTREME):
            self._extremes.append((moment.yaw, moment.confirms()))

    def _reach(self, person: int) -> tuple[float, float]:
        poses = [0.0, *(pose for pose, shown in self._extremes if shown[person])]
        return abs(min(poses)), max(poses)

    def passed(self, person: int) -> bool:
        left, right = self._reach(person)
        return min(left, right) >= SIDE and left + right >= SPAN

    def hint(self, person: int) -> str:
        turned = max(self._reach(person)) >= SPAN / 2
        return "now turn your head slowly to the other side" if turned else "turn your head slowly to one side"

    def reading(self, person: int) -> str:
        left, right = self._reach(person)
        return f"{left:.2f} and {right:.2f} to the two sides, where each needs {SIDE} and both together {SPAN}"
