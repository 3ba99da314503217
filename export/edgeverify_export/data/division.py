"""Dividing each person's pictures into those to enrol and those to probe with."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from edgeverify.enrolling.roster import Row
from edgeverify_export.data.people import by_person, is_attack, require_files

Rule = Callable[[list[Row]], list[Row]]
"""From one person's own pictures, those to enrol. With none, they are only ever an impostor."""

_BANCA_SESSIONS, _BANCA_ENROLMENT = {str(session) for session in range(1, 13)}, ("1", "5", "9")
_USUAL_COUNT = 3


@dataclass(frozen=True)
class Division:
    enrolment: dict[str, list[Row]]
    """By person."""
    probes: list[Row]


def divide(rows: Sequence[Row], enrols: Rule, probes: Callable[[Row], bool] = lambda _: True) -> Division:
    """Of the rows of one data set. Whatever is not enrolled, and passes `probes`, is a probe."""
    enrolment = {}
    for (_, person), photos in by_person(rows).items():
        if (own := [row for row in photos if not is_attack(row)]) and (chosen := enrols(own)):
            enrolment[person] = chosen
    enrolled = {row for chosen in enrolment.values() for row in chosen}
    return Division(enrolment, [row for row in rows if row not in enrolled and probes(row)])


def first(count: int, *, spare: int = 0) -> Rule:
    """The first pictures of everyone who has this many, and `spare` more."""
    return lambda photos: photos[:count] if len(photos) >= count + spare else []


def like_the_first(column: str) -> Rule:
    """The pictures that agree with the first one in this column."""
    return lambda photos: [row for row in photos if row.get(column) == photos[0].get(column)]


def usual_division(rows: Sequence[Row], count: int | None = None) -> Division:
    """Enrols each person's first `count` pictures; or else their first session; or else up to three."""

    def enrols(photos: list[Row]) -> list[Row]:
        photos = sorted(photos, key=lambda row: (len(row.get("session")), row.get("session")))
        if count is not None:
            return first(count, spare=1)(photos)
        if len({row.get("session") for row in photos}) > 1:
            return like_the_first("session")(photos)
        return photos[: min(_USUAL_COUNT, len(photos) - 1)]

    require_files(rows)
    banca = {row.get("session") for row in rows} >= _BANCA_SESSIONS
    return _without_copies(divide(rows, enrols, lambda row: not (banca and row.get("session") in _BANCA_ENROLMENT)))


def _without_copies(division: Division) -> Division:
    """A probe that is a copy of an enrolled file would flatter the result."""

    def content(row: Row) -> tuple[str, bytes]:
        return row.person, hashlib.sha256(row.path.read_bytes()).digest()

    enrolled = [row for rows in division.enrolment.values() for row in rows]
    sizes, contents = {row.path.stat().st_size for row in enrolled}, set(map(content, enrolled))
    probes = [row for row in division.probes if row.path.stat().st_size not in sizes or content(row) not in contents]
    return replace(division, probes=probes)
