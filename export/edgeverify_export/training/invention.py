"""Faces of nobody real, for a teacher to label: the real people alone would be learnt by heart."""

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image


def _smooth_noise(random: np.random.Generator, cells: tuple[int, int]) -> Array:
    return cv2.resize(random.standard_normal(cells, np.float32), (112, 112), interpolation=cv2.INTER_CUBIC)


def invented_face(first: Image, second: Image, random: np.random.Generator) -> Image:
    """Parts of two people's SFace crops, in new proportions."""
    second = (second * (first[40:95, 30:82].mean((0, 1)) / (second[40:95, 30:82].mean((0, 1)) + 1))).clip(0, 255)
    field = _smooth_noise(random, (5, 3))
    share = (1 + np.tanh((field + field[:, ::-1]) * random.uniform(0.3, 1.5)))[..., None] / 2
    blend = (first * share + second * (1 - share)).astype(np.uint8)
    across, down = _smooth_noise(random, (5, 5)) * 0.9, _smooth_noise(random, (5, 5)) * 0.9
    grid = np.arange(112, dtype=np.float32)
    maps = grid + across - across[:, ::-1], grid[:, None] + down + down[:, ::-1]
    return cv2.remap(blend, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
