"""Following the main face from frame to frame."""

import math
from dataclasses import dataclass

from edgeverify.capture.frames import Frame
from edgeverify.face.advice import Advice
from edgeverify.face.light import metering_without_face
from edgeverify.face.locate import FRAME_SIDES, Locator
from edgeverify.face.observe import Observation
from edgeverify.face.quality import measure_quality, yaw
from edgeverify.face.register import Face

GAP = 0.7
"""Seconds without the face after which it counts as gone. Infrared cameras leave every other frame dark."""
FRONTAL = 0.4
"""The largest yaw at which a face still counts as facing the camera."""
GAP_IN_PROFILE = 2.5
"""The same as `GAP` for a face that was turned further than that when it was lost, and comes back from that side."""
_SEARCH_EVERY = 0.3
_SPEED_OVER = 0.2
"""Seconds over which a face's speed is measured."""
_JITTER, _WALKING = 0.04, 2.0
"""Face widths, and face widths a second. Someone walking past moves at three times the second."""
_UNSETTLED = 215
"""Shadows brighter than this grey level mean that the camera's exposure has yet to settle."""
_LARGEST_STEP, _FASTEST_STEP = 0.4, 1.0
"""One face moves no further between two frames than the first, in face widths, plus the second for each second."""
_LARGEST_GROWTH, _FASTEST_GROWTH = 0.25, 0.5
"""The same for the logarithm of its width."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Sighting(Observation):
    """The main face in one frame. Unlike what `observe` gives, it may be too poor to be scored."""

    time: float
    track: int
    """Changes whenever this may be another face."""
    steady: bool

    @property
    def advice(self) -> Advice | None:
        """What the person must do before this frame is worth a look. A passer-by never gets past this."""
        if self.quality.fault:
            return self.quality.fault
        if self.quality.shadows > _UNSETTLED:
            return Advice.WASHED_OUT
        if not self.steady:
            return Advice.MOVING
        return Advice.TURNED_AWAY if abs(self.quality.yaw) > FRONTAL else None


class Tracker:
    def __init__(self, locator: Locator, sides: tuple[int, ...] = FRAME_SIDES, *, turning: bool = False) -> None:
        """`turning` is for someone who was asked to turn their head, and may turn it out of sight."""
        self._locator, self._sides, self._turning = locator, sides, turning
        self._recent: list[tuple[float, Face]] = []
        self._searched = -math.inf
        self._track = 0

    @property
    def patience(self) -> float:
        """Seconds for which the face that was last seen may stay away."""
        in_profile = self._turning and self._recent and abs(yaw(self._recent[-1][1])) > FRONTAL
        return GAP_IN_PROFILE if in_profile else GAP

    def follow(self, frame: Frame, *, search: bool = False) -> Sighting | None:
        """The main face. The whole frame is searched only now and then, or if asked: a larger face may have come."""
        if self._recent and frame.time - self._recent[-1][0] > self.patience:
            self._recent = []
        face = self._locator.refine(frame.image, self._recent[-1][1]) if self._recent else None
        if face is None or search or frame.time - self._searched >= _SEARCH_EVERY:
            self._searched = frame.time
            face = self._locator.main_face(frame.image, self._sides, known=face)
        if face is None:
            if frame.meter:
                frame.meter(metering_without_face(frame.image))
            return None
        if not self._continues(face, frame.time):
            self._track, self._recent = self._track + 1, []
        steady = self._is_steady(face, frame.time)
        self._recent.append((frame.time, face))
        quality = measure_quality(frame.image, face)
        if frame.meter:
            frame.meter(quality.light.metering)
        return Sighting(frame.image, face, quality, time=frame.time, track=self._track, steady=steady)

    def _continues(self, face: Face, time: float) -> bool:
        if not self._recent:
            return False
        then, last = self._recent[-1]
        if time - then > GAP and yaw(face) * yaw(last) <= 0:
            return False
        step, growth, away = face.distance(last), abs(math.log(face.width / last.width)), min(time - then, GAP)
        return step < _LARGEST_STEP + _FASTEST_STEP * away and growth < _LARGEST_GROWTH + _FASTEST_GROWTH * away

    def _is_steady(self, face: Face, time: float) -> bool:
        while len(self._recent) > 1 and time - self._recent[1][0] >= _SPEED_OVER:
            del self._recent[0]
        if not self._recent:
            return True
        then, earlier = self._recent[0]
        return face.distance(earlier) <= _JITTER + _WALKING * (time - then)
