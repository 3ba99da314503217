"""Noticing someone who is clearly nearer than the main face, though their own face can't be used.

The locator passes over a face that is tilted, in silhouette or half out of the picture. Whoever stood behind it would
then get the attempt, and open the door for the one in front.
"""

import cmath
import math
from collections.abc import Iterator

import cv2

from edgeverify.base.arrays import Image
from edgeverify.face.locate import Locator, to_side
from edgeverify.face.register import Face, Similarity, warp

NEARER = 1.4
"""A face of this many times the main one's width is clearly nearer."""
_SEARCHED_WIDTH, _LARGEST_SIDE = 18, 160
"""Pixels. The picture is shrunk until such a face is this wide, which keeps the search cheap."""
_MIRRORED, _SHADOW_GAIN, _TILT = 0.12, 12, math.radians(65)
_SURE, _PLAUSIBLE, _CONFIRMED = 0.75, 0.4, 0.5
"""A find counts if the detector scores it above the first; or above the second, and the refiner above the third."""
_APART = 0.8
"""In its own widths. A face closer than this to the main one would hide it, so such a find is the same head."""


def someone_is_nearer(locator: Locator, image: Image, main: Face) -> bool:
    side = min(_LARGEST_SIDE, math.ceil(max(image.shape) * _SEARCHED_WIDTH / (NEARER * main.width)))
    small, scale = to_side(image, side), max(image.shape[:2]) / side
    for view, placement in _views(small):
        for score, rough in locator.proposals(view, _PLAUSIBLE):
            face = Face((placement(rough.points) + 0.5) * scale - 0.5)
            if face.width < NEARER * main.width or face.distance(main) < _APART:
                continue
            if score > _SURE or any(likeness > _CONFIRMED for likeness, _ in locator.refinements(image, face)):
                return True
    return False


def _views(image: Image) -> Iterator[tuple[Image, Similarity]]:
    """Pictures in which such faces look ordinary, each with its place in this one."""
    rows, columns = image.shape[:2]
    side = max(rows, columns)
    margin = round(_MIRRORED * side)  # Half a face and its reflection make a whole one.
    yield cv2.copyMakeBorder(image, 0, 0, margin, margin, cv2.BORDER_REFLECT), Similarity(1, -margin)
    yield cv2.convertScaleAbs(image, alpha=_SHADOW_GAIN), Similarity(1, 0)
    for angle in (-_TILT, _TILT):
        turn = cmath.rect(1, angle)
        placement = Similarity(turn, complex(columns, rows) / 2 - turn * complex(side, side) / 2)
        yield warp(image, placement, side, side), placement
