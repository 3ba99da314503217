"""SFace in PyTorch, with frozen weights: the teacher of our networks, and what an adapter is added to."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import nn

from edgeverify.base.arrays import Array
from edgeverify_export.networks.sface import MID_GREY, Layer
from edgeverify_export.training.layers import as_batch


class Frozen(nn.Module):
    """One layer. Its weights are not ours, so they are in no `state_dict`, and so in no checkpoint."""

    def __init__(self, layer: Layer) -> None:
        super().__init__()
        self.stride, self.groups = layer.stride, len(layer.kernel) if layer.depthwise else 1
        self.padding = 0 if layer.slope is None else layer.kernel.shape[1] // 2
        self.register_buffer("given_kernel", as_batch(layer.kernel), persistent=False)
        self.register_buffer("given_bias", torch.tensor(layer.bias), persistent=False)
        slope = None if layer.slope is None else torch.tensor(layer.slope)
        self.register_buffer("given_slope", slope, persistent=False)

    def convolve(self, x: torch.Tensor, kernel: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        return nn.functional.conv2d(x, kernel, bias, self.stride, self.padding, groups=self.groups)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.convolve(x, self.given_kernel, self.given_bias)
        return x if self.given_slope is None else nn.functional.prelu(x, self.given_slope)


class SFace(nn.ModuleList):
    def stages(self, images: torch.Tensor) -> Iterator[torch.Tensor]:
        """Each layer's output, for (faces, 112, 112, 3) of BGR bytes."""
        x = images.permute(0, 3, 1, 2).float() - MID_GREY
        for layer in self:
            yield (x := layer(x))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        *_, embedding = self.stages(images)
        return embedding.flatten(1).float()


def as_array(tensor: torch.Tensor) -> Array:
    return np.asarray(tensor.detach().float())
