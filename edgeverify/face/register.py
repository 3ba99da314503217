"""Geometry: where a face is, and how it is cut out at a fixed size and position."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image, Points

MEAN_FACE = np.array(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
"""The five points in the 112×112 crop that SFace was trained on. Its pixels are the unit of face geometry here."""

_BOX_CENTRE, _BOX_WIDTH, _BOX_HEIGHT = 56 + 62j, 78, 104


def as_complex(points: Array) -> Array:
    return np.array(points, float, order="C").view(complex)[..., 0]


def as_points(numbers: Array) -> Array:
    return np.array(numbers, complex, order="C")[..., None].view(float)


@dataclass(frozen=True)
class Similarity:
    """The map z ↦ gain·z + shift, with points as complex numbers: scale, roll and position."""

    gain: complex
    shift: complex

    @classmethod
    def fit(cls, source: Array, target: Array) -> "Similarity":
        """The least-squares map from one set of points, (n, 2), to another."""
        # In plain Python, which for five points is several times as fast as NumPy.
        z, w = ([complex(x, y) for x, y in points.tolist()] for points in (source, target))
        z_mean, w_mean = sum(z) / len(z), sum(w) / len(w)
        spread = sum(abs(each - z_mean) ** 2 for each in z) or math.nan
        gain = sum((each - z_mean).conjugate() * other for each, other in zip(z, w, strict=True)) / spread
        return cls(gain, w_mean - gain * z_mean)

    def __call__(self, points: Array) -> Array:
        return as_points(self.gain * as_complex(points) + self.shift)

    def after(self, first: "Similarity") -> "Similarity":
        return Similarity(self.gain * first.gain, self.gain * first.shift + self.shift)

    def inverse(self) -> "Similarity":
        return Similarity(1 / self.gain, -self.shift / self.gain)


@dataclass(frozen=True, eq=False)
class Face:
    points: Points

    @cached_property
    def pose(self) -> Similarity:
        """From the mean face to this one."""
        return Similarity.fit(MEAN_FACE, self.points)

    @property
    def centre(self) -> complex:
        return self.pose.gain * _BOX_CENTRE + self.pose.shift

    @property
    def width(self) -> float:
        return abs(self.pose.gain) * _BOX_WIDTH

    @property
    def box(self) -> tuple[float, float, float, float]:
        """Left, top, width and height, from the forehead to the chin."""
        height = abs(self.pose.gain) * _BOX_HEIGHT
        return self.centre.real - self.width / 2, self.centre.imag - height / 2, self.width, height

    @property
    def eyes(self) -> tuple[tuple[float, float], tuple[float, float]]:
        """The pupils, leftmost in the picture first."""
        (x1, y1), (x2, y2) = sorted(self.points[:2].tolist())
        return (x1, y1), (x2, y2)

    def area_in(self, image: Image) -> float:
        """Of the part of the box that is inside the picture."""
        left, top, width, height = self.box
        across, down = min(left + width, image.shape[1]) - max(left, 0), min(top + height, len(image)) - max(top, 0)
        return max(across, 0) * max(down, 0)

    def distance(self, other: "Face") -> float:
        """Between the centres, in widths of the larger face."""
        return abs(self.centre - other.centre) / max(self.width, other.width)


@dataclass(frozen=True, eq=False)
class Crop:
    """A registered picture: its size, and where the eyes, or all five points, belong in it."""

    width: int
    height: int
    targets: Array

    def placement(self, points: Points) -> Similarity:
        """From this crop to the picture that the points are in."""
        return Similarity.fit(points[: len(self.targets)], self.targets).inverse()

    def cut(self, image: Image, points: Points) -> Image:
        return warp(image, self.placement(points), self.width, self.height)


def warp(image: Image, placement: Similarity, width: int, height: int) -> Image:
    """The picture whose pixel z shows `placement(z)` of the image."""
    # A large face is sampled several times a pixel and averaged, or its fine detail would alias.
    scale = abs(placement.gain)
    samples = 1 if scale < 1.4 else 2 if scale < 3.6 else 4
    gain = placement.gain / samples
    shift = placement.shift - gain * (samples - 1) / 2 * (1 + 1j)
    matrix = np.array([[gain.real, -gain.imag, shift.real], [gain.imag, gain.real, shift.imag]])
    crop = cv2.warpAffine(
        image,
        matrix,
        (width * samples, height * samples),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    while crop.shape[1] > width:
        crop = cv2.resize(crop, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return crop


def resized(image: Image, points: Array, scale: float) -> tuple[Image, Array]:
    """The image at another scale, with the points where they then are."""
    rows, columns = image.shape[:2]
    size = max(1, round(columns * scale)), max(1, round(rows * scale))
    smaller = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    return smaller, (points + 0.5) * np.divide(size, (columns, rows)) - 0.5


def with_shifted_eyes(points: Points, shift: Sequence[float]) -> Points:
    """The points, with the eyes moved by (x1, y1, x2, y2) eye distances, along and across the line between them."""
    eyes = as_complex(points[:2])
    return np.vstack([as_points(eyes + as_complex(np.reshape(shift, (2, 2))) * (eyes[1] - eyes[0])), points[2:]])
