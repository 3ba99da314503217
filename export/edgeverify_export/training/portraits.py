"""Faces as SFace sees them: located as the `neural` bundle does it, and cut to its crop."""

import io
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.base.disk import make_private_folder, write_atomically
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.roster import Row
from edgeverify.face.locate import Locator
from edgeverify.face.register import Face
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.graphs.channels import SFACE_CROP
from edgeverify_export.networks.extractor import network

_LEAST_SCORE = 0.5
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 95


def neural_locator(models: Path | None) -> Locator:
    detector, refiner = (OnnxNetwork(network(name, "yunet", models)) for name in ("detector.onnx", "refiner.onnx"))
    return Locator(detector, refiner, _LEAST_SCORE)


def portrait(row: Row, locator: Locator) -> Shot | None:
    """Of the face nearest the middle, which is the one that a set's label means."""
    image, _ = read_photo(row.path)
    middle = complex(*image.shape[1::-1]) / 2
    face = min(locator.faces(image), key=lambda face: abs(face.centre - middle), default=None)
    if face is None:
        return None
    return Shot(SFACE_CROP.cut(image, face.points), Face(SFACE_CROP.placement(face.points).inverse()(face.points)))


def packed(shots: Sequence[Shot]) -> dict[str, Array]:
    """As a few flat arrays, in a fifth of the memory."""
    files = [cv2.imencode(".jpg", shot.image, _JPEG)[1] for shot in shots]
    return {
        "jpegs": np.concatenate(files),
        "bounds": np.cumsum([0, *map(len, files)]),
        "points": np.array([shot.face.points for shot in shots]),
    }


def unpacked(arrays: dict[str, Array], index: int) -> Shot:
    start, end = arrays["bounds"][index : index + 2]
    image: Image | None = cv2.imdecode(arrays["jpegs"][start:end], cv2.IMREAD_COLOR)
    assert image is not None
    return Shot(image, Face(arrays["points"][index]))


def kept(path: Path, compute: Callable[[], dict[str, Array]]) -> dict[str, Array]:
    """The arrays in this file, which is computed first if it is not there. It holds faces, so it is private."""
    if not path.exists():
        make_private_folder(path.parent)
        write_atomically(path, npz(compute()))
    with np.load(path) as stored:
        return dict(stored)


def npz(arrays: dict[str, Array]) -> bytes:
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **arrays)
    return file.getvalue()
