"""Noticing someone who has come to the door: near, facing it, and staying."""

from edgeverify.capture.frames import Frame
from edgeverify.face.locate import Locator
from edgeverify.face.track import Sighting, Tracker

STAY = 1.0
"""Seconds."""
NEAR = 0.12
"""The face's width, as a share of the frame's shorter side: about a metre from a usual lens."""
_FACING = 0.25
_STRAY = 0.5
"""In face widths, how far someone who is staying may sway."""


class WalkUp:
    def __init__(self, locator: Locator) -> None:
        self.locator, self._tracker = locator, Tracker(locator, sides=(160,))
        self._arrival: Sighting | None = None
        self._served: int | None = None

    def see(self, frame: Frame) -> bool:
        """True once for each face that qualifies."""
        sighting = self._tracker.follow(frame)
        if sighting is None or sighting.track == self._served:
            return False
        quality, arrival = sighting.quality, self._arrival
        if quality.fault or quality.width < NEAR * min(frame.image.shape[:2]) or abs(quality.yaw) > _FACING:
            self._arrival = None
        elif not arrival or arrival.track != sighting.track or arrival.face.distance(sighting.face) > _STRAY:
            self._arrival = sighting
        elif sighting.time - arrival.time >= STAY:
            self._served = sighting.track
            return True
        return False

    def follow(self, frame: Frame) -> None:
        """Keep up during an attempt, so that whoever had it doesn't start another by standing there."""
        if sighting := self._tracker.follow(frame):
            self._served = sighting.track
