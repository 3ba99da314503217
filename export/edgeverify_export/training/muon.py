"""The Muon optimiser (Jordan and others, 2024), for convolutions: PyTorch's own takes only plain matrices."""

from collections.abc import Iterable

import torch
from torch import nn

from edgeverify_export.training.layers import WEIGHT_DECAY, fast_precision

_MOMENTUM = 0.95
_POLYNOMIAL, _ITERATIONS = (3.4445, -4.7750, 2.0315), 5
_ADAMW_SIZE = 0.2
"""The usual root mean square of an AdamW update. Matching it lets the two share a learning rate."""


def orthogonalised(matrix: torch.Tensor) -> torch.Tensor:
    """With every singular value brought near 1, by Newton and Schulz's iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    linear, cubic, quintic = _POLYNOMIAL
    x = matrix / matrix.norm().clamp(1e-7)
    with fast_precision():
        for _ in range(_ITERATIONS):
            gram = x @ x.T
            x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic), x, beta=linear)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, with each kernel's update orthogonalised so that rare directions learn as fast as any."""

    def __init__(self, kernels: Iterable[nn.Parameter], rate: float) -> None:
        super().__init__(kernels, {"lr": rate})

    def step(self) -> None:
        for group in self.param_groups:
            for kernel in group["params"]:
                momentum = self.state[kernel].setdefault("momentum", torch.zeros_like(kernel))
                momentum.lerp_(kernel.grad, 1 - _MOMENTUM)
                update = orthogonalised(kernel.grad.lerp(momentum, _MOMENTUM).flatten(1))
                size = group["lr"] * _ADAMW_SIZE * max(update.shape) ** 0.5
                kernel.detach().mul_(1 - group["lr"] * WEIGHT_DECAY).sub_(update.reshape(kernel.shape), alpha=size)
