"""The features of a list of pictures, and who is in them."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.extract import Chunk, Variant, digests, extract
from edgeverify_export.data.people import number_people
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.model.spaces import Space, View, embed_graph, fit_spaces, run_on


@dataclass(frozen=True, kw_only=True)
class Features:
    values: Array
    """(rows, copies, features)."""
    found: Array
    quality: Array


def features_of(
    extractor: Bundle, spaces: Mapping[View, Space], rows: Sequence[Row], variant: Variant, label: str
) -> Features:
    values, found, quality = [], [], []
    for chunk, output in run_on(embed_graph(spaces.values()), extract(extractor, rows, variant, label)):
        values.append(output)
        found.append(chunk.found)
        quality.append(chunk.quality)
    return Features(values=np.concatenate(values), found=np.concatenate(found), quality=np.concatenate(quality))


def train_spaces(extractor: Bundle, recipe: Recipe, rows: Sequence[Row], marked: bool = False) -> dict[View, Space]:
    """Fit the recipe's spaces on these pictures and their hard copies."""
    photos = Counter(row.identity for row in rows)
    # Copies of a single photo would make one person look more constant than people are.
    several = [row for row in rows if photos[row.identity] > 1]
    passes = [rows, *[several] * recipe.hard_copies]

    def chunks() -> Iterator[Chunk]:
        for hard, part in enumerate(passes):
            yield from extract(extractor, part, Variant(marked=marked, hard=hard), "training pictures")

    every = [row for part in passes for row in part]
    repeated = np.array([photos[row.identity] > 1 for row in every])
    sets = np.unique([row.dataset for row in every], return_inverse=True)[1]
    return fit_spaces(recipe, chunks, number_people(every), repeated, sets)


def require_apart(training: Sequence[Row], test: Sequence[Row]) -> None:
    """Nobody, and no picture, may be on both sides."""
    people = {(row.path.resolve().parent, row.person) for row in training} | {row.identity for row in training}
    for row in test:
        if row.identity in people or (row.path.resolve().parent, row.person) in people:
            raise InputError(f"{row.person} of {row.dataset} is in both the training and the test data; keep one")
    trained = dict(zip(digests(training), training, strict=True))
    for digest, row in zip(digests(test), test, strict=True):
        if digest in trained:
            raise InputError(f"{row.path} is the same picture as {trained[digest].path}, which is trained on; keep one")
