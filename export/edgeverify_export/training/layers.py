"""The few layers that our networks are made of, their training loop, and their translation to ONNX."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import nn
from tqdm import trange

from edgeverify.base.arrays import Array
from edgeverify_export.graphs.tensor import Tensor

WEIGHT_DECAY = 0.05
_LONGEST_GRADIENT = 5


class Conv(nn.Module):
    """Convolution, batch norm and ReLU."""

    def __init__(
        self, inputs: int, outputs: int, stride: int = 1, size: int = 3, relu: bool = True, groups: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, size // 2, groups=groups, bias=False)
        self.norm, self.relu = nn.BatchNorm2d(outputs), relu

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.norm(self.conv(x))
        return x.relu_() if self.relu else x


class Skip(nn.Sequential):
    """Adds its layers' result to their input."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return (x + super().forward(x)).relu_()


class Head(nn.Conv2d):
    """The last layer, in full precision: bfloat16 is too coarse for a position."""

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        with torch.autocast("cpu", enabled=False):
            return super().forward(x.float())


def residual(width: int) -> Skip:
    return Skip(Conv(width, width), Conv(width, width, relu=False))


def as_batch(images: Array) -> torch.Tensor:
    """(n, rows, columns, channels) as floats, in the order that PyTorch indexes."""
    return torch.from_numpy(np.ascontiguousarray(images, np.float32)).permute(0, 3, 1, 2)


def as_standard_batch(greys: Array) -> torch.Tensor:
    """Grey crops, (n, rows, columns), as `graphs.images.standardised` gives them."""
    grey = as_batch(greys[..., None])
    return (grey - grey.mean((2, 3), True)) / (grey.std((2, 3), keepdim=True) + 1)


def fast_precision() -> torch.autocast:
    """bfloat16, where the processor has it."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def adamw(weights: list[nn.Parameter], rate: float) -> torch.optim.Optimizer:
    groups = [
        {"params": [weight for weight in weights if weight.ndim > 1], "weight_decay": WEIGHT_DECAY},
        {"params": [weight for weight in weights if weight.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(groups, rate, fused=True)


def descend(network: nn.Module, loss: Callable[[], torch.Tensor], optimisers: list[torch.optim.Optimizer]) -> float:
    """One step of training; gives the loss before it."""
    with fast_precision():
        value = loss()
    network.zero_grad()
    value.backward()
    nn.utils.clip_grad_norm_(network.parameters(), _LONGEST_GRADIENT)
    for optimiser in optimisers:
        optimiser.step()
    return value.item()


def optimise(network: nn.Module, loss: Callable[[], torch.Tensor], steps: int, rate: float, name: str) -> None:
    """AdamW with a warm start and a cosine decay; `loss` draws a batch each time."""
    network.to(memory_format=torch.channels_last).train()
    optimiser = adamw(list(network.parameters()), rate)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min(1, (step + 1) / (0.03 * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    )
    average = 0.0
    for step in (bar := trange(steps, desc=name, mininterval=10)):
        value = descend(network, loss, [optimiser])
        schedule.step()
        average += (value - average) / min(step + 1, 200)
        bar.set_postfix(loss=f"{average:.4f}", refresh=False)
    network.eval()


def translate(layer: nn.Module, x: Tensor) -> Tensor:
    """The same computation in ONNX, with float16 weights."""
    if isinstance(layer, nn.Sequential):
        y = x
        for child in layer:
            y = translate(child, y)
        return (x + y).op("Relu") if isinstance(layer, Skip) else y
    if isinstance(layer, Conv):
        y = translate(nn.utils.fuse_conv_bn_eval(layer.conv, layer.norm), x)
        return y.op("Relu") if layer.relu else y
    if isinstance(layer, nn.Conv2d) and layer.groups == 1:
        kernel, bias = layer.weight.detach().numpy().astype(np.float16), layer.bias.detach().numpy()
        return x.op("Conv", kernel, bias, strides=layer.stride, pads=layer.padding * 2)
    if isinstance(layer, nn.Upsample):
        return x.op("Resize", np.zeros(0), np.array([1.0, 1, 2, 2]), mode="nearest")
    raise TypeError(f"no translation for {layer}")
