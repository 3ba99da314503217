"""The rows of a data set, and who is in them."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError, UsageError, suggestion
from edgeverify.capture.files import is_video
from edgeverify.enrolling.roster import Row, read_dataset


def read_photos(source: Path, split: str | None = None) -> list[Row]:
    rows = [row for row in read_dataset(source) if not is_video(row.path)]
    splits = sorted({row.get("split") for row in rows} - {""})
    if split is not None and split.lower() not in splits:
        raise UsageError(f"{source} has no split {split!r}; {suggestion(split, splits) if splits else 'drop --split'}")
    if not rows:
        raise InputError(f"{source} holds only videos; give photos")
    return [row for row in rows if split is None or row.get("split") == split.lower()]


def require_files(rows: Sequence[Row]) -> None:
    if missing := [row.path for row in rows if not row.path.is_file()]:
        raise InputError(f"{missing[0]} is not there ({len(missing)} of {len(rows)} are missing); mend the manifest")


def number_people(rows: Sequence[Row]) -> Array:
    numbers: dict[tuple[str, str], int] = {}
    return np.array([numbers.setdefault(row.identity, len(numbers)) for row in rows], np.int64)


def by_person(rows: Sequence[Row]) -> dict[tuple[str, str], list[Row]]:
    people: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        people.setdefault(row.identity, []).append(row)
    return people


def training_rows(rows: Sequence[Row]) -> list[Row]:
    """A manifest's `world` rows where it has splits; otherwise all of it."""
    return [row for row in rows if row.get("split") == "world"] if any(row.get("split") for row in rows) else list(rows)


def is_attack(row: Row) -> bool:
    """Whether it is one of BANCA's impostor recordings."""
    return row.get("claimed") not in ("", row.person)
