"""The inspector: from a registered face, whether it is covered or a negative, and how smeared and squeezed it is."""

from dataclasses import astuple
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn
from tqdm import tqdm, trange

from edgeverify.base.arrays import Array, Image
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.inspection import INSPECTED_CROP as CROP
from edgeverify.enrolling.inspection import inspect
from edgeverify.face.locate import Locator
from edgeverify.face.register import Face, resized
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.graphs.images import standardised
from edgeverify_export.graphs.tensor import Graph, join
from edgeverify_export.training.flaws import STAGE, flawed
from edgeverify_export.training.layers import Conv, Head, as_standard_batch, optimise, residual, translate
from edgeverify_export.training.material import rows_of, shaken

BATCH = 64
_SETS = {"fairface": 3, "lfw": 1, "muct": 1, "imm": 1, "faces94": 2}
"""Every so-manieth `world` picture of each is used."""
_PASSES = 6
"""Each flawed picture is shown this many times, as drawing one takes longer than learning from it."""
_SUSPECT = 0.002
_FLAGS = 3
_UNITS = np.array([1, 1, 1, 2, 0.2], np.float32)
"""Of each output. The first `_FLAGS` are logits."""


def _network() -> nn.Sequential:
    stem = Conv(1, 16, 2, 5), Conv(16, 24, 2), Conv(24, 24), Conv(24, 48, 2), residual(48), Conv(48, 48, 2)
    return nn.Sequential(*stem, nn.Conv2d(48, 64, 4), Conv(64, 64, size=1), Head(64, len(_UNITS), 1))


def _is_bare(image: Image, face: Face) -> bool:
    """As far as the shipped inspector can tell. Real dark glasses, taught as bare eyes, would be passed on purpose."""
    found = inspect(image, face)
    return max(found.eyes_covered, found.mouth_covered) < _SUSPECT


def _sources(faces: Path, locator: Locator) -> list[Shot]:
    rows = [row for name, step in _SETS.items() for row in rows_of(faces, [name])[::step]]
    shots = []
    for row in tqdm([row for row in rows if row.get("split") == "world"], "faces", mininterval=10):
        if (face := locator.main_face(image := read_photo(row.path)[0])) and _is_bare(image, face):
            image, points = resized(image, face.points, min(1, 1.2 * Face(STAGE.targets).width / face.width))
            shots.append(Shot(image, Face(points)))
    return shots


def _lesson(source: Shot, fabrics: list[Image], locator: Locator, random: np.random.Generator) -> tuple[Image, Array]:
    """Placed as the refiner places such a face, or half of the time as a better one would."""
    shot, truth = flawed(source, fabrics, random)
    face = shaken(shot.face, random, 0.3)
    if random.random() < 0.5:
        face = locator.refine(shot.image, face) or face
    return cv2.transform(CROP.cut(shot.image, face.points), np.full((1, 3), 1 / 3)), np.array(astuple(truth))


def train_inspector(
    faces: Path, fabrics: list[Image], locator: Locator, steps: int, random: np.random.Generator
) -> bytes:
    sources, network = _sources(faces, locator), _network()
    count = trange(steps * BATCH // _PASSES, desc="flaws", mininterval=10)
    lessons = (_lesson(sources[index % len(sources)], fabrics, locator, random) for index in count)
    crops, truths = map(np.stack, zip(*lessons, strict=True))

    def loss() -> torch.Tensor:
        chosen = random.integers(len(crops), size=BATCH)
        batch = crops[chosen, :, :: random.choice((-1, 1))]
        output, wanted = network(as_standard_batch(batch)).flatten(1), torch.from_numpy(truths[chosen] / _UNITS).float()
        flags = nn.functional.binary_cross_entropy_with_logits(output[:, :_FLAGS], wanted[:, :_FLAGS])
        return 1.5 * flags + nn.functional.smooth_l1_loss(output[:, _FLAGS:], wanted[:, _FLAGS:], beta=1.0)

    optimise(network, loss, steps, 4e-3, "inspector")

    graph = Graph()
    image = graph.input("image", (None, CROP.height, CROP.width, 3), np.uint8)
    output = translate(network, standardised(image)).reshape(-1, len(_UNITS)) * _UNITS
    return graph.model(readings=join([output.slice(0, _FLAGS).op("Sigmoid"), output.slice(_FLAGS, len(_UNITS))]))
