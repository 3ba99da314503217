"""The features of a list of pictures, and who is in them."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.conditions.doors import FITTING_DOORS, AnyDoor
from edgeverify_export.data.extract import Chunk, Variant, digests, extract
from edgeverify_export.data.people import number_people
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.model.spaces import Space, View, embed_graph, fit_spaces, run_on

_AT_EACH_DOOR = 48


@dataclass(frozen=True, kw_only=True)
class Features:
    values: Array
    """(rows, copies, features)."""
    found: Array
    enrollable: Array
    quality: Array


def features_of(
    extractor: Bundle, spaces: Mapping[View, Space], rows: Sequence[Row], variant: Variant, label: str
) -> Features:
    chunks = extract(extractor, rows, variant, label)
    parts = [(output, c.found, c.enrollable, c.quality) for c, output in run_on(embed_graph(spaces.values()), chunks)]
    values, found, enrollable, quality = map(np.concatenate, zip(*parts, strict=True))
    return Features(values=values, found=found, enrollable=enrollable, quality=quality)


def train_spaces(extractor: Bundle, recipe: Recipe, rows: Sequence[Row], marked: bool = False) -> dict[View, Space]:
    """Fit the recipe's spaces on these pictures and their hard copies."""
    photos = Counter(row.identity for row in rows)
    # Copies of a single photo would make one person look more constant than people are.
    several = [row for row in rows if photos[row.identity] > 1]
    passes = [(rows, Variant(marked=marked))]
    passes += [(several, Variant(marked=marked, hard=1 + copy)) for copy in range(recipe.hard_copies)]
    if at_doors := recipe.hard_copies and recipe.doors:
        passes.append((rows, Variant(marked=marked, door=AnyDoor())))

    def chunks() -> Iterator[Chunk]:
        for part, variant in passes:
            yield from extract(extractor, part, variant, "training pictures")

    every = [row for part, _ in passes for row in part]
    repeated = np.array([photos[row.identity] > 1 for row in every])
    looks = partial(_looks, extractor, rows) if at_doors else None
    return fit_spaces(recipe, chunks, number_people(every), repeated, looks)


def at_fitting_doors(
    extractor: Bundle, spaces: Mapping[View, Space], rows: Sequence[Row]
) -> Iterator[tuple[list[int], Features]]:
    """For each door, which few of the rows are shown at it, and their features there."""
    for door in FITTING_DOORS:
        places = random.Random(str(door)).sample(range(len(rows)), min(len(rows), _AT_EACH_DOOR))
        yield places, features_of(extractor, spaces, [rows[place] for place in places], Variant(door=door), str(door))


def _looks(extractor: Bundle, rows: Sequence[Row], space: Space) -> Array:
    """(doors, features): how far each moves the mean of some faces."""
    spaces, shifts = {("", ""): space}, []
    plain = features_of(extractor, spaces, rows, Variant(), "training pictures")
    for places, there in at_fitting_doors(extractor, spaces, rows):
        if (found := there.found & plain.found[places]).mean() > 0.5:
            shifts.append((there.values[found, 0] - plain.values[places][found, 0]).mean(0))
    return np.array(shifts or [np.zeros(space.size)])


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


def without_repeats(training: Sequence[Row], rows: Sequence[Row]) -> list[Row]:
    """Less those that repeat a training picture of their own set, as sets that were gathered from the web do."""
    trained = {(row.dataset, digest) for row, digest in zip(training, digests(training), strict=True)}
    return [row for row, digest in zip(rows, digests(rows), strict=True) if (row.dataset, digest) not in trained]
