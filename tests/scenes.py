"""Pictures, videos and cameras, made from the ORL faces."""

from pathlib import Path

import cv2
import numpy as np
import pytest

from edgeverify.capture.photos import read_photo
from edgeverify.diagnostics.demo import orl_folder

ROOT = Path(__file__).parent.parent
FIXTURES = ROOT / "tests" / "fixtures"
SHARED = ROOT.parent / "shared"
FACES, MODELS = SHARED / "faces", SHARED / "models"
needs_shared = pytest.mark.skipif(not FACES.is_dir(), reason="needs the face sets and models in ../shared")

INTACT = ("s5", "s6", "s10", "s11", "s12", "s16", "s18", "s22", "s26", "s27", "s34", "s35", "s40")
ANA, BEN, STRANGER = "s26", "s6", "s12"


def orl(person, number=1):
    return orl_folder() / person / f"{number}.pgm"


def photos(person, count=5):
    return [orl(person, number) for number in range(1, count + 1)]


def face(person, number=1):
    return read_photo(orl(person, number))[0]


def wall(size=(480, 640), level=110):
    return np.full((*size, 3), level, np.uint8)


def scene(picture, scale=2.0, at=(320, 240), background=None):
    """The picture pasted on a wall, with its centre `at`."""
    canvas = wall() if background is None else background.copy()
    shift = np.array(at) - scale * np.array(picture.shape[1::-1]) / 2
    matrix = np.c_[np.eye(2) * scale, shift]
    return cv2.warpAffine(picture, matrix, canvas.shape[1::-1], canvas, cv2.INTER_CUBIC, cv2.BORDER_TRANSPARENT)


def backlit(image, face, gain, size=0.75):
    """The head, `size` face widths from its middle, with this share of its levels, before a white sky."""
    rows, columns = np.ogrid[: image.shape[0], : image.shape[1]]
    head = np.hypot(columns - face.centre.real, (rows - face.centre.imag) / 1.3) < size * face.width
    return np.where(head[..., None], image * gain + 12, 255).astype(np.uint8)


def turned(picture, amount):
    """As if the head were turned: the nearer a part is to the camera, the further it moves sideways."""
    rows, columns = np.mgrid[: picture.shape[0], : picture.shape[1]].astype(np.float32)
    source = columns
    for _ in range(12):
        head = np.exp(-(((source - 46) / 34) ** 2))
        nose = np.exp(-(((source - 46) / 20) ** 2) - ((rows - 68) / 13) ** 2)
        source = columns - np.float32(amount) * (5 * head + 17 * nose)
    return cv2.remap(picture, source, rows, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def head_turn(picture, frames=45):
    """Straight ahead, to one side, then to the other."""
    amounts = np.r_[np.zeros(frames // 5), np.sin(np.linspace(0, 1.5 * np.pi, frames))]
    return [scene(turned(picture, amount)) for amount in amounts]


def save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, image)[1].tobytes())
    return path


def video(path, frames, rate=15):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), rate, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def people_folder(root, people, count=5):
    for person in people:
        for number in range(1, count + 1):
            save(root / person / f"{number:02}.png", face(person, number))
    return root
