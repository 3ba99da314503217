"""The student: a depthwise network on a larger crop than `learned`, distilled from SFace to take its place."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from torch import nn

from edgeverify.base.arrays import Network
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.graphs.channels import EMBEDDING_SIZE, LEARNED_CROP, LEARNED_MARGIN
from edgeverify_export.training.exporting import embedder_to_onnx
from edgeverify_export.training.layers import Conv, adamw
from edgeverify_export.training.lessons import TAPS, Lessons
from edgeverify_export.training.losses import SIMILARITY_WEIGHT, embedding_loss
from edgeverify_export.training.muon import Muon
from edgeverify_export.training.targets import centred
from edgeverify_export.training.views import Mix, Views, draw_views

_WIDTHS = {"middle": 96, "last": 192}
"""Channels, at the places where the teacher is tapped."""
_MIX = Mix(size=128, real=0.25, poor=0.5)
_RATE = 5e-3
_TYPICAL_BATCHES = 12


class Block(nn.Sequential):
    """A depthwise convolution mixes neighbours, then two pointwise ones mix channels; the result is added."""

    def __init__(self, width: int, hidden: int) -> None:
        # Only the narrow layers are normalised, and only one is depthwise: both are slow to train on a processor.
        last = Conv(hidden, width, size=1, relu=False)
        nn.init.constant_(last.norm.weight, 0.2)
        super().__init__(Conv(width, width, relu=False, groups=width), nn.Conv2d(width, hidden, 1), nn.ReLU(True), last)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


class Student(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        middle, last = _WIDTHS.values()
        cells = LEARNED_CROP.height // TAPS["last"].stride, LEARNED_CROP.width // TAPS["last"].stride
        stem = Conv(3, 16, 2), Conv(16, 48, 2), Conv(48, middle, 2)
        self.middle = nn.Sequential(*stem, *(Block(middle, 288) for _ in range(4)))
        self.last = nn.Sequential(Conv(middle, last, 2), *(Block(last, 512) for _ in range(4)))
        self.head = nn.Sequential(
            Conv(last, 96, size=1, relu=False), nn.Flatten(), nn.Linear(96 * cells[0] * cells[1], EMBEDDING_SIZE)
        )
        # These turn its features into the teacher's. They serve only in training.
        self.hints = nn.ModuleDict({name: nn.Conv2d(_WIDTHS[name], tap.components, 1) for name, tap in TAPS.items()})

    def stages(self, image: torch.Tensor) -> Iterator[torch.Tensor]:
        """The features at each tap, then the embedding, for (faces, rows, columns, 3) of bytes."""
        x = image.float()
        x = x - x.mean((1, 2, 3), keepdim=True)
        x = (x / ((x * x).mean((1, 2, 3), keepdim=True).sqrt() + 1)).permute(0, 3, 1, 2)
        for stage in (self.middle, self.last, self.head):
            yield (x := stage(x))

    def forward(self, image: torch.Tensor) -> torch.Tensor:
        *_, embedding = self.stages(image)
        return embedding


@dataclass(frozen=True)
class StudentCourse:
    lessons: Lessons
    features: float = 1.0
    similarities: float = SIMILARITY_WEIGHT
    """The weights of these two losses, beside 1 for the output."""

    file, crop = "student.onnx", LEARNED_CROP

    @property
    def settings(self) -> str:
        return f"student --features {self.features:g} --similarities {self.similarities:g}"

    @cached_property
    def _targets(self) -> torch.Tensor:
        return torch.from_numpy(centred(self.lessons.targets))

    def network(self) -> Student:
        return Student()

    def optimisers(self, network: Student) -> list[torch.optim.Optimizer]:
        stages = nn.ModuleList([network.middle, network.last, network.head])
        mixing = [weight for weight in stages.parameters() if weight.ndim > 1 and weight.shape[1] > 1]
        others = [weight for weight in network.parameters() if all(weight is not each for each in mixing)]
        return [Muon(mixing, _RATE), adamw(others, _RATE)]

    def loss(self, network: Student, random: np.random.Generator) -> torch.Tensor:
        views = draw_views(self.lessons, self.crop, _MIX, random)
        *features, embeddings = network.stages(views.images)
        loss = embedding_loss(embeddings, self._targets[views.indices], self.similarities)
        if self.features and views.in_place.any():
            for (name, hint), own in zip(network.hints.items(), features, strict=True):
                loss = loss + self.features / len(TAPS) * self._feature_loss(name, hint(own), views)
        return loss

    def _feature_loss(self, tap: str, guesses: torch.Tensor, views: Views) -> torch.Tensor:
        margin = LEARNED_MARGIN // TAPS[tap].stride
        wanted = self.lessons.features(tap, views.indices[views.in_place])[:, :, margin:, margin:-margin]
        return nn.functional.mse_loss(guesses[views.in_place].float(), torch.from_numpy(wanted))

    def typical_batches(self) -> Iterator[torch.Tensor]:
        random = np.random.default_rng(0)
        return (draw_views(self.lessons, self.crop, _MIX, random).images for _ in range(_TYPICAL_BATCHES))

    def export(self, network: Student) -> bytes:
        torch.optim.swa_utils.update_bn(self.typical_batches(), network)  # Averaged weights have no statistics yet.
        del network.hints
        return embedder_to_onnx(network, self.crop)

    def load(self, exported: bytes) -> Network:
        return OnnxNetwork(exported)
