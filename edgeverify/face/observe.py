"""Locating a picture's main face, measuring it and judging it, in one step."""

from collections.abc import Callable
from dataclasses import dataclass

from edgeverify.base.arrays import Image
from edgeverify.face.advice import Advice
from edgeverify.face.light import why_no_face
from edgeverify.face.locate import Locator
from edgeverify.face.nearer import someone_is_nearer
from edgeverify.face.quality import Quality, measure_quality
from edgeverify.face.register import Face


@dataclass(frozen=True, eq=False)
class Observation:
    image: Image
    face: Face
    quality: Quality


def observe(image: Image, locate: Callable[[Image], Face | None]) -> Observation | Advice:
    """The face that `locate` finds, if it is good enough to be scored; otherwise why it is not."""
    face = locate(image)
    if face is None:
        return why_no_face(image)
    quality = measure_quality(image, face)
    return quality.fault or Observation(image, face, quality)


def observe_nearest(image: Image, locator: Locator) -> Observation | Advice:
    """The main face, unless someone stands clearly nearer than it."""
    seen = observe(image, locator.main_face)
    if isinstance(seen, Observation) and someone_is_nearer(locator, image, seen.face):
        return Advice.SOMEONE_NEARER
    return seen
