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

_MOST_PROPOSALS, _MOST_STEPS = 12, 3
_HOPELESS, _CONFIRMED = 0.05, 0.98
"""Of the refiner's score."""
_SAME_PLACE = 0.4
_SETTLED = 0.02
"""In face widths: a refinement that moved less than this needs no other."""


def to_side(image: Image, side: int) -> Image:
    """The image with a longer side of this many pixels."""
    rows, columns = image.shape[:2]
    scale = side / max(rows, columns)
    width, height = max(1, round(columns * scale)), max(1, round(rows * scale))
    if scale < 0.5:  # Two cheap steps come close to one true average, at a fraction of its time.
        image = cv2.resize(image, (2 * width, 2 * height))
    return cv2.resize(image, (width, height))


def detect(detector: Network, image: Image, side: int, least_score: float) -> list[Face]:
    """Rough faces, best first, with the image searched at a longer side of `side` pixels."""
    small = to_side(image, side)
    scale = np.divide(image.shape[1::-1], small.shape[1::-1])
    faces = (Face((face.points + 0.5) * scale - 0.5) for _, face in _proposals(detector, small, least_score))
    return [face for face in faces if face.width > 1]


def _proposals(detector: Network, image: Image, least_score: float) -> list[tuple[float, Face]]:
    rows, columns = image.shape[:2]
    scores, points = detector(
        image=cv2.copyMakeBorder(image, 0, -rows % 32, 0, -columns % 32, cv2.BORDER_CONSTANT)[None]
    )
    cells = np.flatnonzero(scores >= least_score)
    cells = cells[np.argsort(-scores[cells])]
    found: list[tuple[float, Face]] = []
    while len(cells) and len(found) < _MOST_PROPOSALS:
        best, rest = cells[0], cells[1:]
        found.append((float(scores[best]), face := Face(points[best].astype(float))))
        gaps = np.abs(points[rest] - points[best]).sum((1, 2))
        cells = rest[gaps > 2 * face.width]  # A mean gap of a fifth of the face.
    return found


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

    def proposals(self, image: Image, least_score: float) -> list[tuple[float, Face]]:
        """The detector's finds in the image at its own size, best first, each with its score."""
        return _proposals(self._detector, image, least_score)

    def refine(self, image: Image, face: Face) -> Face | None:
        """The face that is about where this one is, such as in the next frame; None if there is none."""
        *_, (score, face) = self.refinements(image, face)
        return face if score >= _CONFIRMED else None

    def refinements(self, image: Image, face: Face) -> Iterator[tuple[float, Face]]:
        """How sure the refiner is of a face, and where it puts it, after each step until it settles or gives up."""
        for _ in range(_MOST_STEPS):
            placement = REFINER_CROP.placement(face.points)
            scores, points = self._refiner(image=warp(image, placement, REFINER_CROP.width, REFINER_CROP.height)[None])
            before, face = face, Face(placement(points[0]))
            yield scores[0], face
            if not scores[0] >= _HOPELESS:
                return
            if face.distance(before) + abs(face.pose.gain / before.pose.gain - 1) / 3 < _SETTLED:
                return
