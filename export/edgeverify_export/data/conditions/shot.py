"""A picture with its face, and the rough head that lenses, lamps and covers act on.

Places on the head are complex numbers in the pixels of `MEAN_FACE`, measured from the middle of the face.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.face.register import Face, Similarity, as_complex

UNITS_PER_METRE = 560
"""The mean face's eyes are 35 units apart, and an adult's about 63 mm."""

_HEAD_WIDTH, _HEAD_HEIGHT, _HEAD_DEPTH = 52, 82, 46
_NOSE_WIDTH, _NOSE_HEIGHT, _NOSE_DEPTH = 10, 17, 11
_OUTLINE = 43, 62
"""Half the width and height of a head with short hair."""


@dataclass(frozen=True, eq=False)
class Shot:
    image: Image
    face: Face

    def showing(self, image: Array) -> "Shot":
        """The same face in another picture, whose levels are rounded and clipped to bytes."""
        return Shot(image if image.dtype == np.uint8 else cv2.convertScaleAbs(np.maximum(image, 0)), self.face)

    @property
    def size(self) -> tuple[int, int]:
        return self.image.shape[1], self.image.shape[0]

    @property
    def scale(self) -> float:
        """Pixels for each unit of the head."""
        return abs(self.face.pose.gain)

    @property
    def to_picture(self) -> Similarity:
        """From places on the head to pixels."""
        return Similarity(self.face.pose.gain, self.face.centre)

    @property
    def landmarks(self) -> Array:
        """The places of the five points."""
        return self.place_of(as_complex(self.face.points))

    def place_of(self, pixels: Array) -> Array:
        return (pixels - self.face.centre) * (1 / self.face.pose.gain)

    def places(self) -> Array:
        """(rows, columns): the place that each pixel shows."""
        across, down = (np.arange(length, dtype=np.float32) for length in self.size)
        return self.place_of(across + 1j * down[:, None])


def bump(places: Array, width: float, height: float) -> Array:
    """1 at the origin, falling smoothly to about a third at this width and height."""
    return np.exp(-((places.real / width) ** 2) - (places.imag / height) ** 2)


def relief(places: Array, nose: complex) -> Array:
    """How far the head stands out towards the camera, relative to the middle of the face."""
    head = _HEAD_DEPTH * (bump(places, _HEAD_WIDTH, _HEAD_HEIGHT) - 1)
    return head + _NOSE_DEPTH * bump(places - nose, _NOSE_WIDTH, _NOSE_HEIGHT)


def silhouette(places: Array, random: np.random.Generator) -> Array:
    """1 on the head and neck, and 0 on the background. Its size and softness vary, as hair does."""
    places = (places - random.normal(0, 3)) / random.uniform(1, 1.45)
    head = 1 - np.hypot(places.real / _OUTLINE[0], places.imag / _OUTLINE[1])
    neck = np.minimum(0.65 - np.abs(places.real) / _OUTLINE[0], places.imag)
    return (0.5 + random.uniform(2, 8) * np.maximum(head, neck)).clip(0, 1)


def between(random: np.random.Generator, mildest: float, worst: float, severity: float) -> float:
    """A strength that can reach `worst` at a severity of 1."""
    return float(mildest + (worst - mildest) * severity * random.uniform(0.4, 1))


def either_way(random: np.random.Generator) -> int:
    return 1 if random.random() < 0.5 else -1


def any_direction(random: np.random.Generator) -> complex:
    return complex(np.exp(2j * np.pi * random.random()))
