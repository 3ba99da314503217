"""How far a batch of embeddings, (faces, values), is from the teacher's unit ones."""

import torch
from torch import nn


def output_loss(embeddings: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    return 1 - nn.functional.cosine_similarity(embeddings.float(), targets).mean()


def similarity_loss(embeddings: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    """Each pair of faces should be as alike as the teacher finds them, and no more for being poor in the same way."""
    with torch.autocast("cpu", enabled=False):
        units = nn.functional.normalize(embeddings.float())
        return nn.functional.mse_loss(units @ units.T, targets @ targets.T)
