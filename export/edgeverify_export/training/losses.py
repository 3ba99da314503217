"""How far a batch of embeddings is from the teacher's."""

import torch
from torch import nn

SIMILARITY_WEIGHT = 10.0


def embedding_loss(embeddings: torch.Tensor, targets: torch.Tensor, similarities: float) -> torch.Tensor:
    """The cosine distance of (faces, values) to unit targets, plus this weight of the error in their similarities.

    Each pair of faces should be as alike as the teacher finds them, and no more for being poor in the same way.
    """
    with torch.autocast("cpu", enabled=False):
        units = nn.functional.normalize(embeddings.float())
        distance = 1 - (units * targets).sum(1).mean()
        return distance + similarities * nn.functional.mse_loss(units @ units.T, targets @ targets.T)
