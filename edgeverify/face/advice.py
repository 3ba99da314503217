"""Why a picture can't be used, and what to tell the person about it."""

from collections.abc import Callable
from enum import Enum

Hint = Callable[[str], None]
"""Is told what the person should do."""


class Advice(Enum):
    """Each value is the reason that a result gives."""

    NO_FACE = "no face found"
    TOO_DARK = "too dark"
    TOO_SMALL = "too small: come closer"
    TOO_NEAR = "too near: step back"
    WASHED_OUT = "washed out"
    BACKLIT = "light from behind"
    MOVING = "stand still"
    TURNED_AWAY = "face the camera"
    TOO_BRIEF = "the face did not stay in view"
    SOMEONE_NEARER = "someone else seems to be nearer: step up to the camera, alone"
    SECOND_FACE = "a second face is over half the size of the main one"
    # The rest keep a face only from being enrolled.
    MOUTH_COVERED = "the nose or mouth is covered: take off the mask or scarf"
    EYES_COVERED = "the eyes are covered: take off dark glasses"
    SMEARED = "the face is smeared: hold still, add light, and clean or focus the lens"
    SILHOUETTE = "the face is a silhouette, with light from behind: light it from the front"
    FAINT = "the face is too faint to show its features: light it evenly from the front"
    NEGATIVE = "the picture is a negative: invert it, or switch that effect off in the camera"
    SQUEEZED = "the face is squeezed or stretched: give the picture or the stream its true proportions"

    @property
    def hint(self) -> str:
        """As it is put to someone who is still before the camera."""
        return _HINTS.get(self, self.value)


_HINTS = {
    Advice.NO_FACE: "look at the camera",
    Advice.TOO_NEAR: "step back",
    Advice.BACKLIT: "light from behind: come closer",
    Advice.SECOND_FACE: "one person at a time, please",
}


class Prompter:
    """Passes each hint on once, however many frames call for it."""

    def __init__(self, hint: Hint | None) -> None:
        self._hint, self._last = hint, ""

    def say(self, text: str) -> None:
        if self._hint and text != self._last:
            self._hint(text)
        self._last = text
