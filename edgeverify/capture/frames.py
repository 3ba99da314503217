"""The one interface of everything that gives frames."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Protocol

from edgeverify.base.arrays import Image
from edgeverify.capture.exposure import Metering


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    time: float
    """Seconds, on the source's own clock."""
    meter: Callable[[Metering], None] | None = None
    """To be told how the frame shows the face, where the camera's exposure can be changed."""


class FrameSource(Protocol):
    name: str
    """Safe to show and to log."""

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        """Frames captured from now until `deadline`, a `time.monotonic()` value, or until a recording ends."""
