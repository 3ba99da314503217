"""Noticing someone who has come to the door: near, facing it, and staying."""

import time
from contextlib import closing

from edgeverify.base.errors import CameraError, EdgeVerifyError
from edgeverify.capture.frames import Frame, FrameSource
from edgeverify.checking.gallery import Galleries
from edgeverify.door.events import Events
from edgeverify.face.locate import Locator
from edgeverify.face.track import Sighting, Tracker

STAY = 1.0
"""Seconds."""
NEAR = 0.12
"""The face's width, as a share of the frame's shorter side: about a metre from a usual lens."""
_GLANCE = 0.5
"""Seconds for which a glance waits for a frame."""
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


class Doorway:
    """Glances through the camera between attempts, with whichever bundle is installed."""

    def __init__(self, camera: FrameSource, galleries: Galleries, events: Events) -> None:
        self._camera, self._galleries, self._events = camera, galleries, events
        self._walk_up: WalkUp | None = None

    def someone_waits(self) -> bool:
        try:
            locator = self._galleries.claimed(None).engine.locator
            self._events.report("walk_up", None)
            if self._walk_up is None or self._walk_up.locator is not locator:
                self._walk_up = WalkUp(locator)
            with closing(self._camera.frames(time.monotonic() + _GLANCE)) as frames:
                frame = next(frames, None)
            return frame is not None and self._walk_up.see(frame)
        except CameraError:
            return False  # The service reports the camera's own fault.
        except EdgeVerifyError as error:
            self._events.report("walk_up", str(error))
            return False

    def follow(self, frame: Frame) -> None:
        if self._walk_up:
            self._walk_up.follow(frame)
