"""An adapter for SFace: small changes of our own, taught to give a good picture's embedding from a poor one.

`convert_sface` folds them into the publisher's weights, so they cost nothing at run time.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import nn

from edgeverify.base.arrays import Network
from edgeverify.bundle.networks import LiteNetwork
from edgeverify_export.graphs.channels import SFACE_CROP
from edgeverify_export.networks.sface import Layer, convert_sface, sface_layers
from edgeverify_export.training.layers import adamw
from edgeverify_export.training.lessons import Lessons
from edgeverify_export.training.losses import SIMILARITY_WEIGHT, embedding_loss
from edgeverify_export.training.portraits import npz
from edgeverify_export.training.teacher import Frozen, SFace, as_array
from edgeverify_export.training.views import Mix, draw_views

RANK = 16
_MIX = Mix(size=16, real=1, poor=0.75)
_RATE = 5e-4


class QuickPrelu(torch.autograd.Function):
    """PReLU with a gradient made of vectorised operations. PyTorch's own would take half of each step."""

    @staticmethod
    def forward(context: Any, x: torch.Tensor, slope: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(x, slope)
        return nn.functional.prelu(x, slope)

    @staticmethod
    def backward(context: Any, gradient: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        x, slope = context.saved_tensors
        above = torch.ops.aten.threshold_backward(gradient, x, 0)
        below = gradient - above
        return above.addcmul_(below, slope[:, None, None]), below.mul_(x).sum((0, 2, 3))


class Adapted(Frozen):
    """A convolution whose parameters are changes to it, named as the adapter's file names them. They start as none."""

    def __init__(self, layer: Layer) -> None:
        super().__init__(layer)
        outputs, size, _, inputs = layer.kernel.shape
        self.bias, self.slope = nn.Parameter(torch.zeros(outputs)), nn.Parameter(torch.zeros(outputs))
        self.kernel = nn.Parameter(torch.zeros(layer.kernel.shape)) if layer.depthwise else None
        self.up = nn.Parameter(torch.zeros(outputs, RANK)) if size == 1 else None
        self.down = nn.Parameter(torch.randn(RANK, inputs) / inputs**0.5) if size == 1 else None

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kernel = self.given_kernel if self.kernel is None else self.given_kernel + self.kernel.permute(0, 3, 1, 2)
        if self.stride > 1:  # In bfloat16, a strided depthwise layer's gradient takes many times as long.
            with torch.autocast("cpu", enabled=False):
                y = self.convolve(x.float(), kernel, self.given_bias + self.bias).to(x.dtype)
        else:
            y = self.convolve(x, kernel, self.given_bias + self.bias)
        if self.up is not None and self.down is not None:  # A path of their own spares the whole kernel's gradient.
            y += (x.permute(0, 2, 3, 1) @ self.down.T @ self.up.T).permute(0, 3, 1, 2)
        return QuickPrelu.apply(y, (self.given_slope + self.slope).to(y.dtype))


def adapted_sface(original: bytes) -> SFace:
    *convolutions, dense = sface_layers(original)
    return SFace([*map(Adapted, convolutions), Frozen(dense)])


def adapter_file(network: SFace) -> bytes:
    return npz({name: as_array(change).astype(np.float16) for name, change in network.named_parameters()})


@dataclass(frozen=True)
class AdapterCourse:
    lessons: Lessons
    original: bytes
    similarities: float = SIMILARITY_WEIGHT
    """The weight of that loss, beside 1 for the output."""

    file, crop = "sface-adapter.npz", SFACE_CROP

    @property
    def settings(self) -> str:
        return f"adapter --similarities {self.similarities:g}"

    def network(self) -> SFace:
        return adapted_sface(self.original)

    def optimisers(self, network: SFace) -> list[torch.optim.Optimizer]:
        return [adamw(list(network.parameters()), _RATE)]

    def loss(self, network: SFace, random: np.random.Generator) -> torch.Tensor:
        views = draw_views(self.lessons, self.crop, _MIX, random)
        embeddings, targets = network(views.images), torch.from_numpy(self.lessons.targets[views.indices])
        return embedding_loss(embeddings, targets, self.similarities)

    def export(self, network: SFace) -> bytes:
        return adapter_file(network)

    def load(self, exported: bytes) -> Network:
        return LiteNetwork(convert_sface(self.original, exported))
