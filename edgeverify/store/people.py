"""Who is enrolled, with their samples and templates, and the bundle that those belong to.

The records are the truth. The tables of people and cards only hold what the records amount to, so that a check is one
look-up; `apply` keeps them so.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from edgeverify.base.errors import StoreError, UnknownPersonError, UsageError
from edgeverify.base.names import name_key
from edgeverify.store.cards import Cards
from edgeverify.store.database import Database
from edgeverify.store.dossier import Dossier, basis_of, of_kind, samples_in
from edgeverify.store.ledger import Ledger
from edgeverify.store.records import Card, Enrolment, Record, Removal, Replacement, digest, new_identity

if TYPE_CHECKING:
    from edgeverify.bundle.archive import Bundle
    from edgeverify.store.vault import Vault

MAX_UNNAMED = 100
"""Past this many people, a threshold that holds the rate for all of them at once would be guesswork."""
_PEOPLE = "SELECT name, enrolled, samples, (SELECT count(*) FROM cards WHERE person = key), basis FROM people"
_TEMPLATES = "SELECT key, name, template FROM people WHERE NOT held"

Builder = Callable[[list[bytes]], bytes]
"""Makes a template of samples."""


@dataclass(frozen=True)
class Person:
    name: str
    enrolled: float
    samples: int
    """0 for someone who came in a bundle, as a template only."""
    cards: int
    basis: str
    """Equal only for the same samples."""


def _template_context(kind: str | None, key: str) -> str:
    """What a template is sealed to: its bundle's kind, and its person."""
    return f"template {kind} {key}"


class Store:
    def __init__(self, home: Path, key_file: Path | None = None) -> None:
        self.home, self.key_file = home, key_file or home / "key"
        self.database = Database(home, self.key_file)
        self.ledger = Ledger(self.database.run, self.vault)
        self.cards = Cards(self.database, self.ledger)
        self._vault: tuple[int, Vault] | None = None

    def vault(self) -> "Vault":
        """Raises if the key is missing or wrong. It is read again only if another store has taken this one's place."""
        from edgeverify.store.vault import Vault

        if self._vault and self._vault[0] == self.database.openings:
            return self._vault[1]
        if (check := self.database.one("SELECT sealed FROM key_check")) is None:
            return Vault.from_file(self.key_file, create=True)
        vault = self._vault[1] if self._vault and self._vault[1].fits(check) else Vault.checked(self.key_file, check)
        self._vault = self.database.openings, vault
        return vault

    def adopt_key(self) -> None:
        """Before anything is sealed, inside that transaction. From then on, no other key is taken for the store's."""
        if self.database.one("SELECT 1 FROM key_check") is None:
            self.database.run("INSERT INTO key_check VALUES (?)", self.vault().new_check())

    def _damaged(self, name: str) -> StoreError:
        return StoreError(f"{self.database.path} is damaged where it holds {name}; enrol them again with --replace")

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

    def people(self, *, held: bool = False) -> list[Person]:
        """The members; or else those who are held, as `Dossier` explains."""
        return [Person(*row) for row in self.database.run(f"{_PEOPLE} WHERE held = ? ORDER BY key", held)]

    def count_for_identification(self) -> int:
        """How many are enrolled. Raises if they are too many to try them all at once."""
        if (count := self.database.one("SELECT count(*) FROM people WHERE NOT held") or 0) > MAX_UNNAMED:
            raise UsageError(
                f"{count} people are enrolled, and at most {MAX_UNNAMED} can be tried at once; give a name"
            )
        return count

    def find(self, name: str) -> Person | None:
        rows = self.database.run(f"{_PEOPLE} WHERE key = ? AND NOT held", name_key(name))
        return Person(*rows[0]) if rows else None

    def require(self, name: str) -> Person:
        if (person := self.find(name)) is None:
            raise self.unknown(name)
        return person

    def unknown(self, name: str) -> UnknownPersonError:
        return UnknownPersonError(f"{name} is not enrolled in {self.home}; see: edgeverify list")

    def refuse_if_held(self, name: str) -> None:
        if self.database.one("SELECT held FROM people WHERE key = ?", name_key(name)):
            raise StoreError(f"someone is held under the name {name}; first settle that, as `edgeverify list` says")

    def dossier(self, name: str) -> Dossier:
        return Dossier(self.ledger.under(name))

    def removed(self, name: str) -> bool:
        """Whether anyone of this name ever was."""
        return bool(self.dossier(name).removed)

    def templates(self, name: str | None = None, *, lenient: bool = False) -> dict[str, bytes]:
        """Every member's in the order of enrolment, or one's, by name; if `lenient`, less any that are damaged.

        Each is sealed to its bundle's kind, so no other bundle can score it.
        """
        if name is None:
            return self._opened(self.database.run(f"{_TEMPLATES} ORDER BY enrolled, key"), lenient)
        return self._opened(self.database.run(f"{_TEMPLATES} AND key = ?", name_key(name)), lenient)

    def templates_around(self, person: Person, count: int) -> dict[str, bytes]:
        """Theirs, between up to this many that were enrolled before and as many after, less any that are damaged."""
        run, place = self.database.run, (person.enrolled, name_key(person.name), count)
        before = run(f"{_TEMPLATES} AND (enrolled, key) < (?, ?) ORDER BY enrolled DESC, key DESC LIMIT ?", *place)
        after = run(f"{_TEMPLATES} AND (enrolled, key) > (?, ?) ORDER BY enrolled, key LIMIT ?", *place)
        return (
            self._opened(before[::-1], lenient=True) | self.templates(person.name) | self._opened(after, lenient=True)
        )

    def _opened(self, rows: list[tuple[str, str, bytes]], lenient: bool) -> dict[str, bytes]:
        kind, templates = self.template_kind(), {}
        for key, member, sealed in rows:
            if template := self.vault().open(sealed, _template_context(kind, key)):
                templates[member] = template
            elif not lenient:
                raise self._damaged(member)
        return templates

    def template_under(self, name: str) -> bytes:
        """Of whoever has this name, even if they are held."""
        sealed = self.database.one("SELECT template FROM people WHERE key = ?", name_key(name))
        if template := self.vault().open(sealed, _template_context(self.template_kind(), name_key(name))):
            return template
        raise self._damaged(name)

    def set_template(self, name: str, template: bytes) -> None:
        sealed = self.vault().seal(template, _template_context(self.template_kind(), name_key(name)))
        self.database.run("UPDATE people SET template = ? WHERE key = ?", sealed, name_key(name))

    def samples(self, name: str, wanted: Iterable[str] | None = None) -> list[bytes]:
        """Those with these digests; by default, those that the template is made of."""
        by_digest = {digest(sample): sample for sample in self._all_samples(name).values() if sample}
        try:
            return [by_digest[each] for each in (samples_in(self.dossier(name).in_use) if wanted is None else wanted)]
        except KeyError:
            raise self._damaged(name) from None

    def _all_samples(self, name: str) -> dict[int, bytes | None]:
        """By row. One that is damaged is None."""
        rows = self.database.run("SELECT rowid, sealed FROM samples WHERE person = ?", name_key(name))
        return {row: self.vault().open(sealed, f"sample {name_key(name)}") for row, sealed in rows}

    def enrol(self, name: str, template: bytes, samples: Sequence[bytes], *, add: bool = False) -> None:
        """Enrol a person, or give a member these samples: in place of theirs, or with `add` beside them.

        `template` is of all the samples that they then have. Their cards stay.
        """
        with self.database.transaction():
            dossier, digests = self.dossier(name), tuple(map(digest, samples))
            new = Enrolment(
                name=name,
                person=new_identity(),
                series=new_identity(),
                samples=digests,
                date=time.time() if samples else 0,
            )
            self.refuse_if_held(name)
            if not dossier.members:  # Deliberate, so it undoes every removal that is known here.
                records, change = [*dossier.distinctions(name, new.person), new], "enrolled"
            elif add:
                place = len(samples_in(dossier.in_use))
                records = [replace(dossier.in_use[0], place=place, samples=digests, date=new.date)]
                change = "samples added"
            else:
                generation = 1 + max(each.generation for each in dossier.enrolments)
                records = [Replacement(name=name, series=each.series) for each in dossier.enrolments]
                records += [replace(new, person=person, generation=generation) for person in dossier.members]
                change = "samples replaced"
            self.adopt_key()
            self.apply(name, records, samples)
            self.set_template(name, template)
            self.database.note(name, change)

    def remove(self, name: str) -> str:
        """A member, or someone who is held. Returns the name as it was spelt."""
        if not self.database.exists():
            raise self.unknown(name)
        with self.database.revocation():
            if (spelling := self.database.one("SELECT name FROM people WHERE key = ?", name_key(name))) is None:
                raise self.unknown(name)
            people = self.dossier(name).people
            self.apply(name, [Removal(name=spelling, person=person, date=time.time()) for person in people])
            self.database.note(spelling, "removed")
        return spelling

    def apply(
        self, name: str, records: Iterable[Record], samples: Iterable[bytes] = (), build: Builder | None = None
    ) -> None:
        """Take in records under one name, with the samples that they mention. Call it inside a transaction.

        If the samples in use change, `build` makes the new template; without it, the caller must set one.
        """
        self.ledger.add(records)
        dossier, key, run = self.dossier(name), name_key(name), self.database.run
        self.ledger.delete(filter(dossier.revokes, dossier.records))
        if series := dossier.in_use:
            in_use, before = samples_in(series), self.database.one("SELECT basis FROM people WHERE key = ?", key)
            run("INSERT OR IGNORE INTO people (key, name, enrolled, template) VALUES (?, '', 0, x'')", key)
            update = "UPDATE people SET name = ?, enrolled = ?, samples = ?, basis = ?, held = ? WHERE key = ?"
            run(update, series[0].name, series[0].date, len(in_use), basis_of(in_use), not dossier.members, key)
            self._keep_samples(name, {each for enrolment in dossier.enrolments for each in enrolment.samples}, samples)
            if build and in_use and basis_of(in_use) != before:
                self.set_template(name, build(self.samples(name, in_use)))
        else:
            run("DELETE FROM people WHERE key = ?", key)
        for tag in {card.card for card in of_kind(Card, dossier.records)}:
            self.cards.settle(tag)

    def _keep_samples(self, name: str, wanted: set[str], offered: Iterable[bytes]) -> None:
        """Exactly the wanted ones, of those that are here and those offered."""
        key, run, missing = name_key(name), self.database.run, set(wanted)
        for row, sample in self._all_samples(name).items():
            if sample and digest(sample) in missing:
                missing.remove(digest(sample))
            else:
                run("DELETE FROM samples WHERE rowid = ?", row)
        for sample in offered:
            if digest(sample) in missing:
                missing.remove(digest(sample))
                run("INSERT INTO samples VALUES (?, ?)", key, self.vault().seal(sample, f"sample {key}"))
        size = self.database.one("SELECT total(length(sealed)) FROM samples WHERE person = ?", key)
        self.database.keep_room_for(int(size))

    def close(self) -> None:
        self.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
