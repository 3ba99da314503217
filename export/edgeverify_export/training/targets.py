"""From a teacher's embeddings to what a network is taught."""

from collections.abc import Hashable, Iterable

import numpy as np

from edgeverify.base.arrays import Array

_PULL = 2
"""The weight of a person's mean embedding, beside 1 for the photo's own."""


def unit(vectors: Array) -> Array:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def pulled_together(embeddings: Array, identities: Iterable[Hashable]) -> Array:
    """Each unit embedding plus a multiple of its person's mean. Rows beyond the identities get nothing added."""
    targets = unit(embeddings)
    people: dict[Hashable, list[int]] = {}
    for index, identity in enumerate(identities):
        people.setdefault(identity, []).append(index)
    for photos in people.values():
        targets[photos] += _PULL * targets[photos].mean(0)
    return targets


def centred(embeddings: Array) -> Array:
    """Unit embeddings without what all faces have in common."""
    return unit(unit(embeddings) - embeddings.mean(0) / np.linalg.norm(embeddings, axis=1).mean())
