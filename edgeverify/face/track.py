"""Following the main face from frame to frame."""

import math
from dataclasses import dataclass

from edgeverify.capture.frames import Frame
from edgeverify.face.locate import FRAME_SIDES, Locator
from edgeverify.face.register import Face

GAP = 0.7
"""Seconds without the face after which it counts as gone. Infrared cameras leave every other frame dark."""
_SEARCH_EVERY = 0.3
_WALKING = 2.0
"""Face widths a second. Someone walking past moves at three times this."""


@dataclass(frozen=True, kw_only=True)
class Sighting:
    face: Face
    time: float
    track: int
    """Changes whenever this may be another face."""
    steady: bool


class Tracker:
    def __init__(self, locator: Locator, sides: tuple[int, ...] = FRAME_SIDES) -> None:
        self._locator, self._sides = locator, sides
        self._recent: list[Sighting] = []
        self._searched = -math.inf
        self._track = 0

    def follow(self, frame: Frame, *, search: bool = False) -> Sighting | None:
        """The main face. The whole frame is searched only now and then, or if asked: a larger face may have come."""
        if self._recent and frame.time - self._recent[-1].time > GAP:
            self._recent = []
        last = self._recent[-1] if self._recent else None
        face = self._locator.refine(frame.image, last.face) if last else None
        if face is None or search or frame.time - self._searched >= _SEARCH_EVERY:
            self._searched = frame.time
            face = self._locator.main_face(frame.image, self._sides, known=face)
        if face is None:
            return None
        if last is None or not _continues(last, face, frame.time):
            self._track, self._recent = self._track + 1, []
        while len(self._recent) > 1 and frame.time - self._recent[1].time >= 0.2:
            del self._recent[0]
        earlier = self._recent[0] if self._recent else None
        steady = not earlier or face.distance(earlier.face) <= 0.04 + _WALKING * (frame.time - earlier.time)
        self._recent.append(Sighting(face=face, time=frame.time, track=self._track, steady=steady))
        return self._recent[-1]


def _continues(last: Sighting, face: Face, time: float) -> bool:
    seconds = time - last.time
    return face.distance(last.face) < 0.4 + seconds and abs(math.log(face.width / last.face.width)) < 0.25 + seconds / 2
