"""A video made from still photos of one person, by morphing from each pose to the next."""

import itertools
from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from edgeverify.base.arrays import Array, Image
from filming import SIDE, Portrait

_COARSE = 32
_GRID = (np.mgrid[:_COARSE, :_COARSE][::-1].reshape(2, -1).T + 0.5) * SIDE / _COARSE - 0.5
_RIM = (SIDE - 1) * np.array([(0, 0), (0.5, 0), (1, 0), (0, 0.5), (1, 0.5), (0, 1), (0.5, 1), (1, 1)])


def _moved_to(pose: Portrait, points: Array) -> Image:
    shifts = RBFInterpolator(np.r_[points, _RIM], np.r_[pose.face.points - points, 0 * _RIM])(_GRID)
    field = cv2.resize(shifts.reshape(_COARSE, _COARSE, 2), (SIDE, SIDE)).transpose(2, 0, 1)
    x, y = (field + np.mgrid[:SIDE, :SIDE][::-1]).astype(np.float32)
    return cv2.remap(pose.image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def morph(poses: Sequence[Portrait], steps: int) -> Iterator[Image]:
    for first, second in itertools.pairwise(poses):
        for share in np.arange(1, steps + 1) / steps:
            points = first.face.points + share * (second.face.points - first.face.points)
            yield cv2.addWeighted(_moved_to(first, points), 1 - share, _moved_to(second, points), share, 0)
