"""The one interface of every liveness check."""

from collections.abc import Callable
from typing import Protocol

from edgeverify.base.arrays import Array
from edgeverify.face.track import Sighting

Recognise = Callable[[], Array]
"""For each of the people claimed, whether this frame shows them. It costs an embedding, so call it sparingly."""


class LivenessCheck(Protocol):
    """Watches one tracked face. Another face gets a new check."""

    objection: str
    """The reason for a rejection, if it never passes."""

    def see(self, sighting: Sighting, recognise: Recognise) -> None:
        """Is shown every frame in which the face can be scored."""

    def passed(self, person: int) -> bool:
        """Whether this one of the people claimed has been shown to be live."""

    def hint(self, person: int) -> str:
        """What they should do, while it has not passed."""
