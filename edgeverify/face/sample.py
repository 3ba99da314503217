"""An enrolment sample: the unregistered surroundings of one face, from which any bundle can build a template."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.base.errors import InputError
from edgeverify.face.register import Face, resized

MAX_SIDE = 320
_POINTS, _POINT_BYTES = "<f4", 40


def around(image: Image, face: Face, side: int) -> tuple[Image, Face]:
    """Twice the face box, at most this many pixels each way, and the face in it."""
    left, top, width, height = face.box
    x, y = max(0, round(left - width / 2)), max(0, round(top - height / 2))
    crop = image[y : round(top + 1.5 * height), x : round(left + 1.5 * width)]
    crop, points = resized(crop, face.points - (x, y), min(1, side / max(crop.shape)))
    return crop, Face(points)


@dataclass(frozen=True)
class Sample:
    data: bytes
    """The five points as ten little-endian float32, then a JPEG."""

    @classmethod
    def cut(cls, image: Image, face: Face) -> "Sample":
        crop, face = around(image, face, MAX_SIDE)
        options = cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
        return cls(face.points.astype(_POINTS).tobytes() + cv2.imencode(".jpg", crop, options)[1].tobytes())

    @property
    def face(self) -> Face:
        return Face(np.frombuffer(self.data[:_POINT_BYTES], _POINTS).reshape(5, 2).astype(float))

    def image(self) -> Image:
        jpeg = np.frombuffer(self.data[_POINT_BYTES:], np.uint8)
        image = cv2.imdecode(jpeg, cv2.IMREAD_COLOR) if jpeg.size else None
        if image is None:
            raise InputError("a stored face sample is damaged; enrol that person again with --replace")
        return image
