"""Finding faces: a detector proposes, and a refiner confirms and places the five points."""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from edgeverify.base.arrays import Image, Network
from edgeverify.face.register import MEAN_FACE, Crop, Face, warp

REFINER_CROP = Crop(64, 64, (MEAN_FACE - (56, 66)) * 0.64 + 31.5)
PHOTO_SIDES = (160, 320, 96, 640, 1280)
"""The longer side at which a photo is searched, in turn, until a face is found."""
FRAME_SIDES = (160, 320)
"""The same for a camera, where a face too small for these is too far away."""

_MOST_PROPOSALS = 12
_CONFIRMED = 0.98
_SAME_PLACE = 0.4
_SETTLED = 0.02
"""In face widths: a refinement that moved less than this needs no other."""


def detect(detector: Network, image: Image, side: int, least_score: float) -> list[Face]:
    """Rough faces, best first, with the image searched at a longer side of `side` pixels."""
    rows, columns = image.shape[:2]
    scale = side / max(rows, columns)
    width, height = max(1, round(columns * scale)), max(1, round(rows * scale))
    if scale < 0.5:  # Two cheap steps come close to one true average, at a fraction of its time.
        image = cv2.resize(image, (2 * width, 2 * height))
    small = cv2.resize(image, (width, height))
    padded = cv2.copyMakeBorder(small, 0, -height % 32, 0, -width % 32, cv2.BORDER_CONSTANT)
    scores, points = detector(image=padded[None])
    cells = np.flatnonzero(scores >= least_score)
    points = (points[cells[np.argsort(-scores[cells])]] + 0.5) * (columns / width, rows / height) - 0.5
    faces: list[Face] = []
    while len(points) and len(faces) < _MOST_PROPOSALS:
        face = Face(points[0])
        apart = np.abs(points - points[0]).sum((1, 2)) > 2 * face.width  # A mean gap of a fifth of the face.
        apart[0] = False
        points = points[apart]
        if face.width > 1:
            faces.append(face)
    return faces


class Locator:
    def __init__(self, detector: Network, refiner: Network, least_score: float) -> None:
        self._detector, self._refiner, self._least_score = detector, refiner, least_score

    def faces(self, image: Image, sides: Sequence[int] = PHOTO_SIDES, known: Face | None = None) -> Iterator[Face]:
        """The faces at the first of the sizes that shows any, largest first. A `known` one is not refined again."""
        for side in sides:
            if side > max(160, 1.5 * max(image.shape)):
                continue
            found: list[Face] = []
            proposals = detect(self._detector, image, side, self._least_score)
            if known:
                proposals = [known, *(rough for rough in proposals if rough.distance(known) > _SAME_PLACE)]
            for rough in sorted(proposals, key=lambda face: -face.area_in(image)):
                face = known if rough is known else self.refine(image, rough)
                if face and all(face.distance(other) > _SAME_PLACE for other in found):
                    found.append(face)
                    yield face
            if found:
                return

    def main_face(self, image: Image, sides: Sequence[int] = PHOTO_SIDES, known: Face | None = None) -> Face | None:
        return next(self.faces(image, sides, known), None)

    def refine(self, image: Image, face: Face) -> Face | None:
        """The face that is about where this one is, such as in the next frame; None if there is none."""
        for _ in range(3):
            placement = REFINER_CROP.placement(face.points)
            scores, points = self._refiner(image=warp(image, placement, REFINER_CROP.width, REFINER_CROP.height)[None])
            before, face = face, Face(placement(points[0]))
            if not scores[0] >= 0.05:
                return None
            if face.distance(before) + abs(face.pose.gain / before.pose.gain - 1) / 3 < _SETTLED:
                break
        return face if scores[0] >= _CONFIRMED else None
