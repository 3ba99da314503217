"""What is kept of a frame, to compare it with later ones; and the optical flow between two such pictures."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.face.quality import yaw
from edgeverify.face.register import MEAN_FACE, Crop, Face, Similarity, warp

_KEPT = Crop(176, 176, (MEAN_FACE - (56, 66)) * 1.1 + 88)
"""Twice the face's width."""


@dataclass(frozen=True, eq=False)
class Glimpse:
    """A small grey picture of the head. Whole frames would not fit in a board's memory."""

    grey: Array
    placement: Similarity
    """From that picture to the frame."""
    face: Face
    yaw: float
    time: float

    @classmethod
    def of(cls, image: Image, face: Face, time: float = 0.0) -> "Glimpse":
        grey = cv2.cvtColor(_KEPT.cut(image, face.points), cv2.COLOR_BGR2GRAY)
        return cls(grey, _KEPT.placement(face.points), face, yaw(face), time)

    def cut(self, crop: Crop, around: Face) -> Array:
        """The crop of this frame at the place where that face is, in this frame or another."""
        return warp(self.grey, self.placement.inverse().after(crop.placement(around.points)), crop.width, crop.height)


def blurred(picture: Array, spread: float) -> Array:
    return cv2.GaussianBlur(picture.astype(np.float32, copy=False), (0, 0), spread)


def optical_flow(first: Array, second: Array, *, patch: int, stride: int, smoothings: int) -> Array:
    """(rows, columns, 2): how far each pixel of the first picture has moved in the second. Both are uint8."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    search.setPatchSize(patch)
    search.setPatchStride(stride)
    search.setVariationalRefinementIterations(smoothings)
    search.setVariationalRefinementAlpha(10)
    return search.calc(first, second, None)  # type: ignore[call-overload]
