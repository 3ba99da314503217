"""The `classic` detector: for each 8×8 cell, whether a face is centred near it, with its size and roll."""

import cv2
import numpy as np
import torch
from torch import nn

from edgeverify.base.arrays import Array, Image
from edgeverify.face.register import MEAN_FACE, Face, Similarity, as_complex, as_points, warp
from edgeverify_export.data.degrade import degrade
from edgeverify_export.graphs.images import cell_positions, intensity
from edgeverify_export.graphs.tensor import Graph, stack
from edgeverify_export.training.layers import Conv, Head, Skip, as_batch, optimise, translate
from edgeverify_export.training.material import Example, draw

SIDE, STRIDE, BATCH = 128, 8, 32
_UNIT = 40
"""The face width, in pixels, at which the size output is 0."""
_CELLS = (np.arange(0, SIDE, STRIDE) + 1j * np.arange(0, SIDE, STRIDE)[:, None]).ravel()
_UNIT_FACE = (as_complex(MEAN_FACE) - Face(MEAN_FACE).centre) * _UNIT / Face(MEAN_FACE).width


def _network() -> nn.Sequential:
    up = nn.Upsample(scale_factor=2)
    coarse = Skip(Conv(48, 64, 2), Conv(64, 64), Conv(64, 48, relu=False), up)
    middle = Skip(Conv(32, 48, 2), Conv(48, 48), coarse, Conv(48, 32, relu=False), up)
    head = Head(32, 5, 1)
    nn.init.constant_(head.bias[:1], -4)
    return nn.Sequential(Conv(1, 16, 2, 5), Conv(16, 16, 2), Conv(16, 32, 2), Conv(32, 32), middle, Conv(32, 32), head)


def _background(scenes: list[Image], random: np.random.Generator) -> Image:
    scene = scenes[random.integers(len(scenes))]
    gain = np.exp(complex(random.uniform(-0.7, 1.2), random.normal(0, 0.2) + np.pi / 2 * random.integers(4)))
    centre = complex(*(random.uniform(0.25, 0.75, 2) * scene.shape[1::-1]))
    return warp(scene, Similarity(gain, centre - gain * SIDE / 2 * (1 + 1j)), SIDE, SIDE)


def _picture(examples: list[Example], scenes: list[Image], random: np.random.Generator) -> tuple[Image, list[Face]]:
    """Up to three photos pasted on a scene, at any scale and with some roll."""
    picture, faces = _background(scenes, random), list[Face]()
    for _ in range(random.choice(4, p=(0.12, 0.43, 0.25, 0.2))):
        example = draw(examples, random)
        width = np.exp(random.uniform(np.log(13), np.log(45 if faces else 135)))
        margin = min(0.35 * width, SIDE * 0.4)
        centre = complex(*random.uniform(margin, SIDE - margin, 2))
        if any(abs(centre - face.centre) < 0.8 * (width + face.width) for face in faces):
            continue
        gain = example.face.width / width * np.exp(1j * random.normal(0, 0.2))
        placement = Similarity(gain, example.face.centre - gain * centre)
        back = placement.inverse()
        face = Face(back(example.face.points))
        mask = np.zeros((SIDE, SIDE), np.uint8)
        if faces or random.random() < 0.3:  # The head alone, so that a photo's edge is no clue.
            axes = (width * random.uniform(1.15, 1.7), width * random.uniform(1.5, 2.1))
            cv2.ellipse(mask, ((centre.real, centre.imag), axes, np.angle(face.pose.gain, deg=True)), 255, -1)
        else:
            rows, columns = example.image.shape[:2]
            corners = back(np.array([(0, 0), (columns, 0), (columns, rows), (0, rows)]))
            cv2.fillConvexPoly(mask, corners.astype(np.int32), 255)
            faces += [Face(back(other.points)) for other in example.others]
        left, top, across, down = cv2.boundingRect(mask)
        area = np.s_[top : top + down, left : left + across]
        patch = warp(example.image, Similarity(gain, placement.shift + gain * complex(left, top)), across, down)
        picture[area] = cv2.copyTo(patch, mask[area], picture[area].copy())
        faces.append(face)
    if random.random() < 0.7:
        # Frames are shrunk before detection, which hides most of their blur and noise.
        picture = degrade(picture, faces[0] if faces else Face(MEAN_FACE), random, random.uniform(0.2, 1))
    if random.random() < 0.3:  # The padding to a multiple of 32.
        picture[SIDE - random.integers(1, 20) :, :] = 0
        picture[:, SIDE - random.integers(1, 20) :] = 0
    return picture, faces


def _targets(faces: list[Face]) -> Array:
    """For each cell: 1, 0 or −1 (face, background, don't care), then the centre's offset, log size and roll."""
    targets = np.zeros((len(_CELLS), 5), np.float32)
    for face in faces:
        offset = face.centre - _CELLS
        near = np.abs(offset) / max(6.0, 0.16 * face.width)
        targets[(near < 1.8) & (targets[:, 0] == 0), 0] = -1
        if face.width >= 12:
            targets[near < 1, 0] = 1
            targets[near < 1, 1:3] = as_points(offset[near < 1]) / face.width * 4
            targets[near < 1, 3:] = np.log(face.width / _UNIT) * 2, np.angle(face.pose.gain) * 2
    return targets


def train_detector(examples: list[Example], scenes: list[Image], steps: int, random: np.random.Generator) -> bytes:
    network = _network()

    def loss() -> torch.Tensor:
        pictures, faces = zip(*(_picture(examples, scenes, random) for _ in range(BATCH)), strict=True)
        grey = np.stack([cv2.transform(picture, np.full((1, 3), 1 / 3)) for picture in pictures])[..., None]
        output = network((as_batch(grey) + 10).log() - 4.5).flatten(2).transpose(1, 2)
        targets = torch.from_numpy(np.stack([_targets(each) for each in faces]))
        label, logit = targets[..., 0], output[..., 0]
        focal = nn.functional.binary_cross_entropy_with_logits(logit, label.clamp(0), reduction="none")
        focal = focal * (logit.sigmoid() - label).abs() ** 2 * (label >= 0)
        error = nn.functional.smooth_l1_loss(output[label > 0][:, 1:], targets[label > 0][:, 1:], beta=0.1)
        return focal.sum() / (label > 0).sum() + 2 * error

    optimise(network, loss, steps, 4e-3, "detector")

    graph = Graph()
    image = graph.input("image", (1, None, None, 3), np.uint8)
    grey = (intensity(image).transpose(0, 3, 1, 2) + 10).op("Log") - 4.5
    output = translate(network, grey).reshape(5, -1)
    logit, across, down, size, roll = (output.take(index, axis=0) for index in range(5))
    # Each point is gain × (its place in the unit face) + centre; as a matrix, over [cos, sin, across, down] × size.
    shapes = [_UNIT_FACE, 1j * _UNIT_FACE, np.full(5, _UNIT / 4 + 0j), np.full(5, 1j * _UNIT / 4)]
    pose = stack([(roll / 2).op("Cos"), (roll / 2).op("Sin"), across, down]) * (size / 2).op("Exp").unsqueeze(1)
    points = (pose @ as_points(np.array(shapes)).reshape(4, 10)).reshape(-1, 5, 2) + cell_positions(image, STRIDE)
    return graph.model(scores=logit.op("Sigmoid"), points=points)
