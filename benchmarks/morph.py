"""Head turns assembled from still photos of one person, by morphing from each pose to the next."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from edgeverify.base.arrays import Array, Image
from edgeverify.face.register import Face, Similarity, warp

SIDE, _COARSE = 256, 32
_GRID = (np.mgrid[:_COARSE, :_COARSE][::-1].reshape(2, -1).T + 0.5) * SIDE / _COARSE - 0.5
_RIM = (SIDE - 1) * np.array([(0, 0), (0.5, 0), (1, 0), (0, 0.5), (1, 0.5), (0, 1), (0.5, 1), (1, 1)])


@dataclass(frozen=True)
class Pose:
    image: Image
    points: Array

    @classmethod
    def of(cls, image: Image, face: Face, width: float) -> "Pose":
        """Centred, at the scale at which a face of this width fills 45% of the picture."""
        gain = complex(width / SIDE / 0.45)
        placement = Similarity(gain, face.centre - gain * SIDE / 2 * (1 + 1j))
        return cls(warp(image, placement, SIDE, SIDE), placement.inverse()(face.points))

    def mirrored(self) -> "Pose":
        return Pose(cv2.flip(self.image, 1), self.points[[1, 0, 2, 4, 3]] * (-1, 1) + (SIDE - 1, 0))

    def moved_to(self, points: Array) -> Image:
        shifts = RBFInterpolator(np.r_[points, _RIM], np.r_[self.points - points, 0 * _RIM])(_GRID)
        field = cv2.resize(shifts.reshape(_COARSE, _COARSE, 2), (SIDE, SIDE)).transpose(2, 0, 1)
        x, y = (field + np.mgrid[:SIDE, :SIDE][::-1]).astype(np.float32)
        return cv2.remap(self.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def morph(poses: Sequence[Pose], steps: int) -> Iterator[Image]:
    for first, second in itertools.pairwise(poses):
        for share in np.arange(1, steps + 1) / steps:
            points = first.points + share * (second.points - first.points)
            yield cv2.addWeighted(first.moved_to(points), 1 - share, second.moved_to(points), share, 0)
