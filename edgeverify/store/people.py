"""Who is enrolled: their samples, templates and cards, who was removed, and the bundle that it all belongs to."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from edgeverify.base.errors import StoreError, UnknownPersonError, UsageError
from edgeverify.base.names import name_key
from edgeverify.store.database import Database

if TYPE_CHECKING:
    from edgeverify.bundle.archive import Bundle
    from edgeverify.store.vault import Vault

MAX_CARD_LENGTH = 128
MAX_UNNAMED = 100
"""Past this many people, a threshold that holds the rate for all of them at once would be guesswork."""
_PEOPLE = """SELECT name, enrolled, samples_changed, cards_changed,
    (SELECT count(*) FROM samples WHERE person = key), (SELECT count(*) FROM cards WHERE person = key) FROM people"""


@dataclass(frozen=True)
class Person:
    name: str
    enrolled: float
    samples_changed: float
    cards_changed: float
    samples: int
    """0 for someone who came in a bundle, as a template only."""
    cards: int


def now_or_after(*times: float) -> float:
    """The time, but later than all of these: a board without a clock must not date a change before its cause."""
    return max([time.time(), *(earlier + 0.001 for earlier in times)])


def clean_card(card: str) -> str:
    card = card.strip().upper()
    if not (0 < len(card) <= MAX_CARD_LENGTH and card.isprintable()):
        raise UsageError(f"a card is 1 to {MAX_CARD_LENGTH} printable characters; type it as the reader gives it")
    return card


class Store:
    def __init__(self, home: Path, key_file: Path | None = None) -> None:
        self.home, self.key_file = home, key_file or home / "key"
        self.database = Database(home, self.key_file)

    @cached_property
    def vault(self) -> "Vault":
        from edgeverify.store.vault import Vault

        if (check := self.database.one("SELECT sealed FROM key_check")) is None:
            return Vault.from_file(self.key_file, create=True)
        vault = Vault.from_file(self.key_file)
        if vault.open(check, "key") is None:
            raise StoreError(f"the key {self.key_file} is not this store's; put the right one back, or set key_file")
        return vault

    def check_key(self) -> None:
        """Raise if the key is missing or wrong."""
        self.vault  # noqa: B018

    def _open(self, sealed: bytes, context: str, name: str) -> bytes:
        if (data := self.vault.open(sealed, context)) is None:
            raise StoreError(f"{self.database.path} is damaged where it holds {name}; enrol them again with --replace")
        return data

    def bundle_digest(self) -> str | None:
        return self.database.one("SELECT digest FROM bundle")

    def template_kind(self) -> str | None:
        return self.database.one("SELECT template_kind FROM bundle")

    def bundle(self) -> "Bundle | None":
        from edgeverify.bundle.archive import unpack

        with self.database.transaction(write=False):
            if (row := self.database.one("SELECT rowid FROM bundle")) is None:
                return None
            with self.database.blob("bundle", "archive", row) as archive:
                return unpack(archive, f"the bundle in {self.database.path}")

    def set_bundle(self, bundle: "Bundle") -> None:
        self.database.run("DELETE FROM bundle")
        self.database.run("INSERT INTO bundle VALUES (?, ?, ?)", bundle.digest, bundle.template_kind, bundle.pack())

    def people(self) -> list[Person]:
        return [Person(*row) for row in self.database.run(f"{_PEOPLE} ORDER BY key")]

    def count_for_identification(self) -> int:
        """How many are enrolled. Raises if they are too many to try them all at once."""
        if (count := self.database.one("SELECT count(*) FROM people") or 0) > MAX_UNNAMED:
            raise UsageError(
                f"{count} people are enrolled, and at most {MAX_UNNAMED} can be tried at once; give a name"
            )
        return count

    def find(self, name: str) -> Person | None:
        rows = self.database.run(f"{_PEOPLE} WHERE key = ?", name_key(name))
        return Person(*rows[0]) if rows else None

    def require(self, name: str) -> Person:
        if (person := self.find(name)) is None:
            raise self.unknown(name)
        return person

    def unknown(self, name: str) -> UnknownPersonError:
        return UnknownPersonError(f"{name} is not enrolled in {self.home}; see: edgeverify list")

    def templates(self, name: str | None = None, *, lenient: bool = False) -> dict[str, bytes]:
        """Everyone's, or one person's, by name; if `lenient`, less any that are damaged.

        Each is sealed to its bundle's kind, so no other bundle can score it.
        """
        select, kind = "SELECT key, name, template FROM people", self.template_kind()
        rows = (
            self.database.run(select) if name is None else self.database.run(f"{select} WHERE key = ?", name_key(name))
        )
        if lenient:
            return {
                name: data for key, name, sealed in rows if (data := self.vault.open(sealed, f"template {kind} {key}"))
            }
        return {name: self._open(sealed, f"template {kind} {key}", name) for key, name, sealed in rows}

    def set_template(self, name: str, template: bytes) -> None:
        sealed = self.vault.seal(template, f"template {self.template_kind()} {name_key(name)}")
        self.database.run("UPDATE people SET template = ? WHERE key = ?", sealed, name_key(name))

    def samples(self, name: str) -> list[bytes]:
        rows = self.database.run("SELECT sealed FROM samples WHERE person = ? ORDER BY rowid", name_key(name))
        return [self._open(sealed, f"sample {name_key(name)}", name) for (sealed,) in rows]

    def put(self, name: str, template: bytes, samples: Sequence[bytes], *, enrolled: float, changed: float) -> None:
        """Add a person, or give them these samples in place of theirs. Their cards stay."""
        key, run = name_key(name), self.database.run
        with self.database.transaction():
            run(
                "INSERT INTO key_check SELECT ? WHERE NOT EXISTS (SELECT * FROM key_check)", self.vault.seal(b"", "key")
            )
            run("INSERT OR IGNORE INTO people VALUES (?, ?, 0, 0, 0, '')", key, name)
            run("UPDATE people SET enrolled = ?, samples_changed = ? WHERE key = ?", enrolled, changed, key)
            run("DELETE FROM samples WHERE person = ?", key)
            for sample in samples:
                run("INSERT INTO samples VALUES (?, ?)", key, self.vault.seal(sample, f"sample {key}"))
            self.set_template(name, template)

    def remove(self, name: str) -> Person:
        self.require(name)
        with self.database.transaction():
            person = self.require(name)
            self.record_removal(person.name, now_or_after(person.enrolled))
        return person

    def record_removal(self, name: str, when: float) -> None:
        """Keep the date, and delete whoever of that name was enrolled by then."""
        key = name_key(name)
        self.database.run("DELETE FROM people WHERE key = ? AND enrolled <= ?", key, when)
        self.database.run("REPLACE INTO removals VALUES (?, ?, ?)", key, name, max(when, self.removed(name)))

    def removed(self, name: str) -> float:
        """When this name was last removed; 0 if never."""
        return self.database.one("SELECT removed FROM removals WHERE key = ?", name_key(name)) or 0.0

    def removals(self) -> dict[str, float]:
        return dict(self.database.run("SELECT name, removed FROM removals ORDER BY key"))

    def cards(self, name: str) -> list[str]:
        rows = self.database.run("SELECT sealed FROM cards WHERE person = ?", name_key(name))
        return sorted(self._open(sealed, f"card {name_key(name)}", name).decode() for (sealed,) in rows)

    def card_holder(self, card: str) -> str | None:
        if self.database.one("SELECT 1 FROM cards") is None:
            return None
        tag = self.vault.tag(clean_card(card))
        return self.database.one("SELECT name FROM cards JOIN people ON person = key WHERE tag = ?", tag)

    def set_cards(self, name: str, cards: Sequence[str], changed: float | None = None) -> None:
        key, run = name_key(name), self.database.run
        changed = changed or now_or_after(self.require(name).cards_changed)
        run("DELETE FROM cards WHERE person = ?", key)
        for card in cards:
            run(
                "REPLACE INTO cards VALUES (?, ?, ?)",
                self.vault.tag(card),
                key,
                self.vault.seal(card.encode(), f"card {key}"),
            )
        run("UPDATE people SET cards_changed = ? WHERE key = ?", changed, key)

    def add_card(self, name: str, card: str) -> None:
        self.require(name)
        with self.database.transaction():
            if (holder := self.card_holder(card)) and name_key(holder) != name_key(name):
                raise UsageError(f"that card is {holder}'s; first run: edgeverify card remove CARD")
            self.set_cards(name, [*self.cards(name), clean_card(card)])

    def remove_card(self, card_or_name: str) -> str:
        """Remove one card, or all of one person's. Returns the holder."""
        with self.database.transaction(write=self.database.exists()):
            if holder := self.card_holder(card_or_name):
                self.set_cards(holder, [card for card in self.cards(holder) if card != clean_card(card_or_name)])
                return holder
            if person := self.find(card_or_name):
                self.set_cards(person.name, [])
                return person.name
        raise UnknownPersonError(f"that is neither a card nor a name in {self.home}; see: edgeverify list")

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
