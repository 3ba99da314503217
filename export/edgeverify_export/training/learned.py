"""The `learned` channel: a small network taught to give, from a poor picture, SFace's embedding of a good one."""

import cv2
import numpy as np
import torch
from torch import nn
from tqdm import trange

from edgeverify.base.arrays import Array, Image, Network
from edgeverify.face.register import MEAN_FACE, Face
from edgeverify_export.data.degrade import degrade
from edgeverify_export.graphs.channels import LEARNED_CROP as CROP
from edgeverify_export.graphs.channels import SFACE_CROP
from edgeverify_export.graphs.tensor import Graph, deviation, mean
from edgeverify_export.training.layers import Conv, as_batch, optimise, residual, translate
from edgeverify_export.training.material import Example, draw, shaken

BATCH = 64
_KEPT_SIDE = 84
"""The lessons are kept in memory at this size."""
_KEPT_FACE = Face((MEAN_FACE + 0.5) * _KEPT_SIDE / SFACE_CROP.width - 0.5)


def _network() -> nn.Sequential:
    stages = Conv(3, 24, 2, 5), Conv(24, 48, 2), residual(48), Conv(48, 96, 2), residual(96)
    return nn.Sequential(*stages, Conv(96, 48, size=1), nn.Conv2d(48, 128, (7, 6)))


def _smooth_noise(random: np.random.Generator, cells: tuple[int, int]) -> Array:
    return cv2.resize(random.standard_normal(cells, np.float32), (112, 112), interpolation=cv2.INTER_CUBIC)


def _invented_face(examples: list[Example], random: np.random.Generator) -> Image:
    """Nobody real: parts of two people, in new proportions. A few thousand people alone would be learnt by heart."""
    first, second = (SFACE_CROP.cut(each.image, each.face.points) for each in (draw(examples, random) for _ in "ab"))
    second = (second * (first[40:95, 30:82].mean((0, 1)) / (second[40:95, 30:82].mean((0, 1)) + 1))).clip(0, 255)
    field = _smooth_noise(random, (5, 3))
    share = (1 + np.tanh((field + field[:, ::-1]) * random.uniform(0.3, 1.5)))[..., None] / 2
    blend = (first * share + second * (1 - share)).astype(np.uint8)
    across, down = _smooth_noise(random, (5, 5)) * 0.9, _smooth_noise(random, (5, 5)) * 0.9
    grid = np.arange(112, dtype=np.float32)
    maps = grid + across - across[:, ::-1], grid[:, None] + down + down[:, ::-1]
    return cv2.remap(blend, *maps, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)


def _lessons(examples: list[Example], teacher: Network, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The real faces, then `count` invented ones, with the unit embeddings to be learnt."""
    crops = np.empty((len(examples) + count, _KEPT_SIDE, _KEPT_SIDE, 3), np.uint8)
    targets = np.empty((len(crops), 128), np.float32)
    for index in trange(len(crops), desc="lessons", mininterval=10):
        real = examples[index] if index < len(examples) else None
        crop = SFACE_CROP.cut(real.image, real.face.points) if real else _invented_face(examples, random)
        crops[index] = cv2.resize(crop, (_KEPT_SIDE, _KEPT_SIDE), interpolation=cv2.INTER_AREA)
        targets[index] = teacher(image=crop[None])[0][0]
    targets /= np.linalg.norm(targets, axis=1, keepdims=True)
    people: dict[tuple[str, str], list[int]] = {}
    for index, example in enumerate(examples):
        people.setdefault(example.identity, []).append(index)
    for photos in people.values():  # Pull one person's photos together.
        targets[photos] += 2 * targets[photos].mean(0)
    targets -= targets.mean(0) / np.linalg.norm(targets, axis=1).mean() * np.linalg.norm(targets, axis=1)[:, None]
    return crops, targets / np.linalg.norm(targets, axis=1, keepdims=True)


def train_learned(examples: list[Example], teacher: Network, steps: int, random: np.random.Generator) -> bytes:
    crops, targets = _lessons(examples, teacher, 2 * steps, random)
    network = _network()

    def view(index: int) -> Image:
        crop = CROP.cut(crops[index], shaken(_KEPT_FACE, random, 0.15).points)
        if random.random() < 0.6:
            crop = degrade(crop, Face(CROP.targets), random, random.uniform(0.3, 1))
        return crop[:, ::-1] if random.random() < 0.5 else crop

    def loss() -> torch.Tensor:
        chosen = np.r_[
            random.integers(len(examples), size=BATCH // 4), random.integers(len(crops), size=BATCH * 3 // 4)
        ]
        x = as_batch(np.stack([view(index) for index in chosen]))
        output = network((x - x.mean((1, 2, 3), True)) / (x.std((1, 2, 3), keepdim=True) + 1)).flatten(1).float()
        return 1 - nn.functional.cosine_similarity(output, torch.from_numpy(targets[chosen])).mean()

    optimise(network, loss, steps, 3e-3, "learned")

    graph = Graph()
    x = graph.input("image", (None, CROP.height, CROP.width, 3), np.uint8).float().transpose(0, 3, 1, 2)
    standard = (x - mean(x, 1, 2, 3, keep=True)) / (deviation(x, 1, 2, 3, keep=True) + 1)
    return graph.model(embedding=translate(network, standard).reshape(-1, 128))
