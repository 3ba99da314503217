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
    MOVING = "stand still"
    TURNED_AWAY = "face the camera"
    TOO_BRIEF = "the face did not stay in view"
    SOMEONE_NEARER = "someone else seems to be nearer: step up to the camera, alone"
    SECOND_FACE = "a second face is over half the size of the main one"

    @property
    def hint(self) -> str:
        """As it is put to someone who is still before the camera."""
        return _HINTS.get(self, self.value)


_HINTS = {
    Advice.NO_FACE: "look at the camera",
    Advice.TOO_NEAR: "step back",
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
