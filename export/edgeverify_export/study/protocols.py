"""Who trains, who tunes and who tests, and with which pictures."""

import csv
import io
import itertools
import os
import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from edgeverify.base.errors import InputError
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.division import Division, divide
from edgeverify_export.data.people import by_person, is_attack

GROUPS = ("g1", "g2")
PLAIN = "plain"
"""For data with no sessions: each person's first pictures enrol, and the rest are probes."""
_CONTROLLED, _DEGRADED, _ADVERSE = (2, 3, 4), (6, 7, 8), (10, 11, 12)
BANCA = {
    "Mc": ((1,), _CONTROLLED),
    "Md": ((5,), _DEGRADED),
    "Ma": ((9,), _ADVERSE),
    "Ud": ((1,), _DEGRADED),
    "Ua": ((1,), _ADVERSE),
    "P": ((1,), _CONTROLLED + _DEGRADED + _ADVERSE),
    "G": ((1, 5, 9), _CONTROLLED + _DEGRADED + _ADVERSE),
}
"""The sessions that enrol, and those that probe."""
MATCHED = ("Mc", "Md", "Ma", "G")
MOST_CLIENTS = 150
"""In a group. Trials grow with its square."""
_LEAST_CLIENTS, _MOST_ENROLLED = 3, 5


def _session(row: Row) -> int:
    return int(row.get("session")) if row.get("session").isdecimal() else 0


def parts_of(protocol: str, rows: Sequence[Row]) -> tuple[Division, Division] | str:
    """Both groups, or the reason why the data can't support the protocol."""
    if protocol != PLAIN:
        enrolling, probing = BANCA[protocol]
        if (sessions := set(map(_session, rows))) <= {0}:
            return "these protocols need BANCA's sessions 1 to 12 in a manifest's session column"
        # Each of the protocol's conditions must be there, though not each of its sessions.
        needed = [(session,) for session in enrolling] + [probing[i : i + 3] for i in range(0, len(probing), 3)]
        if absent := [choices for choices in needed if not sessions.intersection(choices)]:
            return f"it needs session {' or '.join(map(str, absent[0]))} in the manifest's session column"
    first, second = (_part(protocol, [row for row in rows if row.get("group") == group]) for group in GROUPS)
    for part in (first, second):
        if len({row.person for row in part.probes if not is_attack(row)} & set(part.enrolment)) < _LEAST_CLIENTS:
            return f"each group needs {_LEAST_CLIENTS} people who have both pictures to enrol and others to probe with"
    return first, second


def _part(protocol: str, rows: Sequence[Row]) -> Division:
    people = sorted(by_person(rows).values(), key=lambda photos: len(photos) < 2)
    rows = [row for photos in people[:MOST_CLIENTS] for row in photos]
    if protocol == PLAIN:
        return divide(rows, lambda photos: photos[: min(_MOST_ENROLLED, len(photos) // 2)])
    enrolling, probing = BANCA[protocol]
    # A condition's first session holds impostor recordings too.
    attacked = {*probing, *((session - 1) // 4 * 4 + 1 for session in probing)}

    def enrols(photos: list[Row]) -> list[Row]:
        # In turn from each session, so that the first few pictures, a client-specific template's, span them all.
        sessions = [[row for row in photos if _session(row) == session] for session in enrolling]
        return [row for turn in itertools.zip_longest(*sessions) for row in turn if row]

    return divide(rows, enrols, lambda row: _session(row) in (attacked if is_attack(row) else probing))


def assign_people(rows: list[Row], needs_world: bool) -> list[Row]:
    """The rows, with a seeded `split` and `group` wherever the data gives none. The same list if it gives all."""
    for (_, person), photos in by_person(rows).items():
        places = {"world" if row.get("split") == "world" else row.get("group") for row in photos}
        if len(places) > 1:
            raise InputError(
                f"{person} is in {' and '.join(sorted(p or 'no group' for p in places))}; keep them in one"
            )
        if not places <= {"world", "", *GROUPS}:
            raise InputError(f"{person} is in the group {places.pop()!r}; the groups must be g1 and g2")
    needs_world = needs_world and all(row.get("split") != "world" for row in rows)
    unplaced = [row for row in rows if needs_world or not (row.get("split") == "world" or row.get("group"))]
    if not unplaced:
        return rows
    people = by_person(unplaced)
    order = list(people)
    random.Random(0).shuffle(order)
    order.sort(key=lambda person: min(len(people[person]), 2))  # So that each part gets its share of useful people.
    places_in_turn = ("world", *GROUPS) if needs_world else GROUPS
    place = {person: places_in_turn[index % len(places_in_turn)] for index, person in enumerate(order)}

    def placed(row: Row) -> Row:
        if (where := place.get(row.identity)) is None:
            return row
        split = "world" if where == "world" else row.get("split") or "dev"
        return replace(row, columns=row.columns | {"split": split, "group": "" if where == "world" else where})

    return [placed(row) for row in rows]


def manifest_of(rows: Sequence[Row], folder: Path) -> bytes:
    """The rows as a manifest to be saved in this folder."""
    columns = list(dict.fromkeys(["path", "person", *(column for row in rows for column in row.columns)]))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_inert, columns))
    for row in rows:
        path = os.path.join(".", os.path.relpath(row.path.resolve(), folder.resolve()))  # noqa: PTH118
        cells = row.columns | {"path": path, "person": row.person}
        writer.writerow(_inert(cells.get(column, "")) for column in columns)
    return text.getvalue().encode("utf-8-sig", "replace")


def _inert(cell: str) -> str:
    """A cell that a spreadsheet won't run as a formula."""
    is_number = cell.removeprefix("-").replace(",", "", 1).replace(".", "", 1).isdecimal()
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) and not is_number else cell
