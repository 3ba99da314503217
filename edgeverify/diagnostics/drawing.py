"""Pictures made by the program: a located face marked up, and a drawn one."""

from pathlib import Path

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.base.errors import UsageError
from edgeverify.base.named_files import write_output
from edgeverify.face.register import MEAN_FACE, Face

GREEN, RED, WHITE = (80, 200, 60), (60, 60, 230), (255, 255, 255)


def marked(image: Image, face: Face | None, caption: str, colour: tuple[int, int, int] = GREEN) -> Image:
    """A copy with the face's box and points, and a caption below."""
    picture = cv2.copyMakeBorder(image, 0, 26, 0, 0, cv2.BORDER_CONSTANT)
    if face:
        cv2.rectangle(picture[:-26], [round(value) for value in face.box], colour, 2)
        for x, y in face.points.round().astype(int).tolist():
            cv2.circle(picture, (x, y), 3, colour, -1, cv2.LINE_AA)
    cv2.putText(picture, caption, (5, len(picture) - 8), cv2.FONT_HERSHEY_SIMPLEX, 0.5, WHITE, 1, cv2.LINE_AA)
    return picture


def drawn_face() -> Image:
    """A 128×128 cartoon whose points are the mean face's plus 8: near enough for the networks to take it for a face."""
    picture = np.full((128, 128, 3), (90, 70, 60), np.uint8)
    cv2.ellipse(picture, (64, 70), (40, 54), 0, 0, 360, (130, 155, 200), -1)
    left, right, nose, *mouth = (tuple(point) for point in (MEAN_FACE + 8).astype(int).tolist())
    for x, y in (left, right):
        cv2.ellipse(picture, (x, y), (8, 4), 0, 0, 360, (40, 40, 50), -1)
        cv2.line(picture, (x - 10, y - 10), (x + 10, y - 10), (60, 70, 90), 3)
    cv2.ellipse(picture, nose, (8, 4), 0, 0, 360, (90, 110, 160), -1)
    cv2.line(picture, mouth[0], mouth[1], (80, 80, 150), 5)
    return cv2.GaussianBlur(picture, (0, 0), 1.2)


def save_picture(path: Path, picture: Image) -> None:
    if not cv2.haveImageWriter(path.suffix):
        raise UsageError(f"{path} is not a picture's name; end it in .png or .jpg")
    write_output(path, [cv2.imencode(path.suffix, picture)[1].tobytes()])
