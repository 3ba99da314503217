"""The one interface of every liveness check."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from edgeverify.base.arrays import Array
from edgeverify.face.advice import Advice
from edgeverify.face.track import Sighting
from edgeverify.liveness.glimpse import Glimpse

KEEP_TURNING = "keep turning your head, smoothly, from side to side"


@dataclass(frozen=True, eq=False, kw_only=True)
class Moment:
    """One frame of the tracked face. Asking whom it shows costs an embedding, once, so ask sparingly."""

    sighting: Sighting
    looked_at: bool
    """Whether it is one of the frames of a look."""
    matches: Callable[[], Array]
    """For each of the people claimed, whether this frame would do for a look."""
    confirms: Callable[[], Array]
    """The same at a looser threshold, as a turned face is harder to recognise."""

    @property
    def yaw(self) -> float:
        return self.sighting.quality.yaw

    @cached_property
    def glimpse(self) -> Glimpse:
        return Glimpse.of(self.sighting.image, self.sighting.face, self.sighting.time)


@dataclass(frozen=True)
class Reading:
    check: str
    passed: bool
    text: str


class LivenessCheck(Protocol):
    """Watches one tracked face. Another face gets a new check."""

    name: str
    objection: str
    """The reason for a rejection, if it never passes."""

    def see(self, moment: Moment) -> None:
        """Is shown every frame in which the face can be scored."""

    def passed(self, person: int) -> bool:
        """Whether this one of the people claimed has been shown to be live."""

    def hint(self, person: int) -> str:
        """What they should do, while it has not passed."""

    def reading(self, person: int) -> str:
        """What it has measured and what it needs, for whoever sets up the camera."""

    @property
    def abstains(self) -> bool:
        """Whether it can't judge what this camera gives, and so leaves the decision to the other checks."""
        return False

    def obstacle(self, sighting: Sighting) -> Advice | None:
        """What keeps it from judging this frame, which must then be no part of a look."""
        return None

    def refuses(self, person: int) -> bool:
        """Whether it has seen a fake, rather than too little. That uses up one of the attempt's chances."""
        return False
