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
from edgeverify_export.training.invention import invented_face
from edgeverify_export.training.layers import Conv, as_batch, optimise, residual, translate
from edgeverify_export.training.material import Example, draw, shaken
from edgeverify_export.training.targets import centred, pulled_together

BATCH = 64
_KEPT_SIDE = 84
"""The lessons are kept in memory at this size."""
_KEPT_FACE = Face((MEAN_FACE + 0.5) * _KEPT_SIDE / SFACE_CROP.width - 0.5)


def _network() -> nn.Sequential:
    stages = Conv(3, 24, 2, 5), Conv(24, 48, 2), residual(48), Conv(48, 96, 2), residual(96)
    return nn.Sequential(*stages, Conv(96, 48, size=1), nn.Conv2d(48, 128, (7, 6)))


def _invented_face(examples: list[Example], random: np.random.Generator) -> Image:
    first, second = (SFACE_CROP.cut(each.image, each.face.points) for each in (draw(examples, random) for _ in "ab"))
    return invented_face(first, second, random)


def _lessons(examples: list[Example], teacher: Network, count: int, random: np.random.Generator) -> tuple[Array, Array]:
    """The real faces, then `count` invented ones, with the unit embeddings to be learnt."""
    crops = np.empty((len(examples) + count, _KEPT_SIDE, _KEPT_SIDE, 3), np.uint8)
    targets = np.empty((len(crops), 128), np.float32)
    for index in trange(len(crops), desc="lessons", mininterval=10):
        real = examples[index] if index < len(examples) else None
        crop = SFACE_CROP.cut(real.image, real.face.points) if real else _invented_face(examples, random)
        crops[index] = cv2.resize(crop, (_KEPT_SIDE, _KEPT_SIDE), interpolation=cv2.INTER_AREA)
        targets[index] = teacher(image=crop[None])[0][0]
    return crops, centred(pulled_together(targets, [example.identity for example in examples]))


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
