"""A face with what is around it, where the edge of a print or a screen would show."""

import cv2

from edgeverify.base.arrays import Image
from edgeverify.face.register import Face

VIEW_SIDE = 80
"""Pixels."""
LEAST_ROOM = 1.3
"""Face widths along the picture's shorter side. With fewer, there is nothing to see around the head."""
_SQUARE = 7 / 6
"""The side of the face's square, in face widths: the mean of its box's width and height."""


def has_room(image: Image, face: Face) -> bool:
    return min(image.shape[:2]) >= LEAST_ROOM * face.width


def surroundings(image: Image, face: Face, scale: float) -> Image:
    """The face's square, enlarged by `scale`, then shrunk and moved as far as it must be to stay in the picture."""
    rows, columns = image.shape[:2]
    side = max(1, min(round(scale * _SQUARE * face.width), rows, columns))
    left = min(max(round(face.centre.real - side / 2), 0), columns - side)
    top = min(max(round(face.centre.imag - side / 2), 0), rows - side)
    # Not averaged: MiniFASNet was trained on views that keep the grain of the picture.
    return cv2.resize(image[top : top + side, left : left + side], (VIEW_SIDE, VIEW_SIDE))
