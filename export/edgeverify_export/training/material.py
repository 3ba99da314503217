"""The pictures that the networks learn from, each with its five points."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from edgeverify.base.arrays import Image, Network
from edgeverify.capture.files import media_in
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.roster import EYE_COLUMNS, Row, read_dataset, read_table
from edgeverify.face.locate import detect
from edgeverify.face.register import Face, Similarity, resized
from edgeverify_export.data.conditions.shot import Shot

_POINT_COLUMNS = (*EYE_COLUMNS, "nose_x", "nose_y", "mouth1_x", "mouth1_y", "mouth2_x", "mouth2_y")
_LARGEST_FACE = 110
"""Pixels; larger pictures are shrunk to this, to save memory."""
_PUPIL_RISE, _PUPIL_SPREAD = 0.015, 0.01
"""In eye distances, how far the marked eyes of `muct` and `imm` lie above and outside the model-labelled ones."""


@dataclass(frozen=True)
class Example:
    image: Image
    face: Face
    identity: tuple[str, str]
    others: tuple[Face, ...] = ()


def rows_of(folder: Path, sets: Iterable[str]) -> list[Row]:
    return [row for name in sets for row in read_dataset(folder / f"{name}.csv")]


def labelled_faces(folder: Path, splits: tuple[str, ...]) -> list[Example]:
    """The pictures of these splits that `model-labelled-points.csv` covers."""
    table = folder / "model-labelled-points.csv"
    labels = {cells["path"]: cells for _, cells in read_table(table, ("path", *_POINT_COLUMNS))}
    rows = rows_of(folder, sorted({Path(path).parts[0] for path in labels}))
    examples = []
    for row in tqdm([row for row in rows if row.get("split") in splits and row.get("path") in labels], disable=None):
        points = np.array([float(labels[row.get("path")][column]) for column in _POINT_COLUMNS]).reshape(5, 2)
        across = points[1] - points[0]
        points[:2] += _PUPIL_RISE * np.array([across[1], -across[0]]) + _PUPIL_SPREAD * np.array([-across, across])
        if row.eyes:
            points[:2] = (points[:2] + np.reshape(row.eyes, (2, 2))) / 2
        image, points = resized(read_photo(row.path)[0], points, min(1, _LARGEST_FACE / Face(points).width))
        examples.append(Example(image, Face(points), row.identity))
    return examples


def with_bystanders(example: Example, yunet: Network) -> Example:
    """Adds the unlabelled faces of the picture, so that they are not taught as background."""
    found = detect(yunet, example.image, max(example.image.shape), 0.6)
    return replace(example, others=tuple(face for face in found if face.distance(example.face) > 0.5))


def empty_scenes(folder: Path, *, held_out: bool = False) -> list[Image]:
    """Pictures with no face. Every third is kept out of training, to measure false finds."""
    paths = media_in(folder / "no-face")
    return [read_photo(path)[0] for index, path in enumerate(paths) if (index % 3 == 0) == held_out]


def _mirrored_face(face: Face, image: Image) -> Face:
    return Face(face.points[[1, 0, 2, 4, 3]] * (-1, 1) + (image.shape[1] - 1, 0))


def mirrored(example: Example) -> Example:
    face, *others = (_mirrored_face(face, example.image) for face in (example.face, *example.others))
    return Example(cv2.flip(example.image, 1), face, example.identity, tuple(others))


def mirrored_shot(shot: Shot) -> Shot:
    return Shot(cv2.flip(shot.image, 1), _mirrored_face(shot.face, shot.image))


def draw(examples: list[Example], random: np.random.Generator) -> Example:
    example = examples[random.integers(len(examples))]
    return mirrored(example) if random.random() < 0.5 else example


def shaken(face: Face, random: np.random.Generator, amount: float) -> Face:
    """The face as a locator might misplace it. An amount of 1 is a detector's usual error."""
    gain = np.exp(complex(*random.normal(0, (0.11, 0.15))) * amount)
    shift = complex(*random.normal(0, 0.075 * face.width * amount, 2))
    return Face(Similarity(gain, face.centre * (1 - gain) + shift)(face.points))
