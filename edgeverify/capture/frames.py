"""The one interface of everything that gives frames."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Protocol

from edgeverify.base.arrays import Image


@dataclass(frozen=True, eq=False)
class Frame:
    image: Image
    time: float
    """Seconds, on the source's own clock."""


class FrameSource(Protocol):
    name: str
    """Safe to show and to log."""

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        """Frames captured from now until `deadline`, a `time.monotonic()` value, or until a recording ends."""
