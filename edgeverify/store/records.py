"""The facts that stores share. A record never changes, so merging two stores is the union of their records.

Three kinds grant something, and each has a kind that revokes it by naming it. Revocations are kept for good.

| Grant | Revoked by | Which names |
|---|---|---|
| A person, who exists through their enrolments | `Removal` | the person |
| An `Enrolment` | `Replacement` | its series |
| A `Card` | `Withdrawal` | the card |

A further fact about a person follows the pattern of enrolments: a record that holds the new value, and a `Replacement`
for each value that its author knew of. Dates are only ever shown, and decide nothing.
"""

import hashlib
import json
import os
from dataclasses import asdict, dataclass
from typing import Any

from edgeverify.base.typed import from_json


@dataclass(frozen=True, kw_only=True)
class Enrolment:
    name: str
    person: str
    """An identity. Two stores that each enrol a name make two, which may or may not be one human."""
    series: str
    """Shared by an enrolment and all that is added to it."""
    generation: int = 0
    """How many replacements led to the series."""
    place: int = 0
    """How many samples the series already had."""
    samples: tuple[str, ...]
    """Their digests. Empty for someone who came in a bundle, as a template."""
    date: float


@dataclass(frozen=True, kw_only=True)
class Replacement:
    name: str
    series: str


@dataclass(frozen=True, kw_only=True)
class Removal:
    name: str
    person: str
    date: float


@dataclass(frozen=True, kw_only=True)
class Distinction:
    """The removal of either of these two people, who have one name, is not meant for the other."""

    name: str
    person: str
    other: str


@dataclass(frozen=True, kw_only=True)
class Card:
    name: str
    person: str
    card: str
    """Its number. Inside a store, a keyed hash of that."""
    despite: tuple[str, ...] = ()
    """The withdrawals of this card that were known when it was given, and that it deliberately undoes."""
    listed: float = 0.0
    """If it comes from format 1, the date of the list that it was on."""


@dataclass(frozen=True, kw_only=True)
class CardList:
    """Format 1 had no withdrawals, only a dated list of each person's cards, which supersedes their earlier lists."""

    name: str
    person: str
    listed: float


@dataclass(frozen=True, kw_only=True)
class Withdrawal:
    card: str
    identity: str


Record = Enrolment | Replacement | Removal | Distinction | Card | CardList | Withdrawal
_KINDS: dict[str, type[Record]] = {
    "enrolment": Enrolment,
    "replacement": Replacement,
    "removal": Removal,
    "distinction": Distinction,
    "card": Card,
    "card_list": CardList,
    "withdrawal": Withdrawal,
}
_NAMES = {kind: name for name, kind in _KINDS.items()}


def new_identity() -> str:
    return os.urandom(16).hex()


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def encode(record: Record) -> dict[str, Any]:
    return {"kind": _NAMES[type(record)]} | asdict(record)


def decode(entry: dict[str, Any]) -> Record:
    """Raises ValueError or KeyError unless it is a whole record."""
    return from_json(_KINDS[entry["kind"]], entry)


def as_text(record: Record) -> str:
    """Equal for equal records."""
    return json.dumps(encode(record), sort_keys=True, separators=(",", ":"))
