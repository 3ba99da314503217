"""The refiner: from a roughly registered crop, the five points, and whether it shows a face at all."""

import itertools

import cv2
import numpy as np
import torch
from torch import nn

from edgeverify.base.arrays import Image, Network
from edgeverify.face.locate import REFINER_CROP as CROP
from edgeverify.face.locate import detect
from edgeverify.face.register import Face, Similarity, warp
from edgeverify_export.data.degrade import degrade
from edgeverify_export.graphs.images import standardised
from edgeverify_export.graphs.tensor import Graph
from edgeverify_export.training.layers import Conv, Head, as_standard_batch, optimise, residual, translate
from edgeverify_export.training.material import Example, draw, shaken

BATCH, NEGATIVES = 64, 12
_STEP = 6
"""Pixels for each unit of the network's output."""


def _network() -> nn.Sequential:
    stem = Conv(1, 16, 2, 5), Conv(16, 32, 2), Conv(32, 32), Conv(32, 64, 2), residual(64), Conv(64, 64, 2)
    return nn.Sequential(*stem, nn.Conv2d(64, 128, 4), Conv(128, 128, size=1), Head(128, 11, 1))


def _false_finds(detectors: list[Network], scenes: list[Image]) -> list[tuple[Image, Face]]:
    """What the detectors half take for faces, in scenes turned and mirrored every way."""
    views = [np.rot90(scene[:, ::way], turns).copy() for scene in scenes for turns in range(4) for way in (1, -1)]
    searches = itertools.product(views, detectors, (96, 160, 256, 400))
    return [(view, face) for view, detector, side in searches for face in detect(detector, view, side, 0.15)]


def _face(examples: list[Example], random: np.random.Generator) -> tuple[Image, Face]:
    example = draw(examples, random)
    rough = shaken(example.face, random, 1.0 if random.random() < 0.45 else 0.3)
    placement = CROP.placement(rough.points)
    crop, points = warp(example.image, placement, CROP.width, CROP.height), placement.inverse()(example.face.points)
    if random.random() < 0.5:  # Other proportions, so that it looks at each point and doesn't trust the average.
        stretch = np.eye(2) + random.normal(0, 0.05, (2, 2))
        matrix = np.c_[stretch, 32 - stretch @ (32, 32)]
        crop = cv2.warpAffine(crop, matrix, crop.shape[:2], flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
        points = points @ stretch.T + matrix[:, 2]
    if random.random() < 0.15:  # Something in front of the face.
        left, top = random.integers(-8, 60, 2).clip(0)
        crop[top : top + random.integers(5, 18), left : left + random.integers(5, 24)] = random.integers(256)
    return crop, Face(points)


def _non_face(examples: list[Example], finds: list[tuple[Image, Face]], random: np.random.Generator) -> Image:
    kind = random.random()
    if kind < 0.7:
        scene, face = finds[random.integers(len(finds))]
        return CROP.cut(scene, shaken(face, random, random.random()).points)
    if kind < 0.74:
        return random.normal(random.uniform(0, 255), random.uniform(0, 60), (64, 64, 3)).clip(0, 255).astype(np.uint8)
    example = draw(examples, random)  # An ear, a collar or one eye; or a face on its side.
    face, turn = example.face, np.exp(1j * random.uniform(0.5, 1.5) * np.pi)
    gain = turn if kind < 0.8 else complex(random.uniform(0.35, 0.9))
    shift = 0 if kind < 0.8 else face.width * random.uniform(0.5, 1) * np.exp(2j * np.pi * random.random())
    return CROP.cut(example.image, Similarity(gain, face.centre * (1 - gain) + shift)(face.points))


def train_refiner(
    examples: list[Example], scenes: list[Image], detectors: list[Network], steps: int, random: np.random.Generator
) -> bytes:
    network, finds = _network(), _false_finds(detectors, scenes)
    labels = (torch.arange(BATCH) >= NEGATIVES).float()
    weights = torch.tensor([2.0] * 4 + [1.0] * 6)

    def harden(crop: Image) -> Image:
        if random.random() < 0.7:
            crop = degrade(crop, Face(CROP.targets), random, random.uniform(0.3, 1.1))
        return cv2.transform(crop, np.full((1, 3), 1 / 3))

    def loss() -> torch.Tensor:
        crops, faces = zip(*(_face(examples, random) for _ in range(BATCH - NEGATIVES)), strict=True)
        others = [_non_face(examples, finds, random) for _ in range(NEGATIVES)]
        output = network(as_standard_batch(np.stack([harden(crop) for crop in (*others, *crops)]))).flatten(1)
        moves = torch.from_numpy(np.array([(face.points - CROP.targets).ravel() / _STEP for face in faces])).float()
        error = nn.functional.smooth_l1_loss(output[NEGATIVES:, 1:], moves, beta=0.03, reduction="none")
        return (error * weights).mean() + 0.5 * nn.functional.binary_cross_entropy_with_logits(output[:, 0], labels)

    optimise(network, loss, steps, 3e-3, "refiner")

    graph = Graph()
    image = graph.input("image", (None, CROP.height, CROP.width, 3), np.uint8)
    output = translate(network, standardised(image)).reshape(-1, 11)
    points = output.slice(1, 11).reshape(-1, 5, 2) * _STEP + CROP.targets
    return graph.model(scores=output.take(0).op("Sigmoid"), points=points)
