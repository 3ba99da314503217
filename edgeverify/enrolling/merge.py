"""Merging another store's records into this one.

The merge is a union, so it gives the same result in any order and however often. The one thing that it refuses is
another face under a name that is in use.
"""

import itertools
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from edgeverify.base.errors import DiskFullError
from edgeverify.base.names import name_key
from edgeverify.base.settings import DEFAULT_FMR
from edgeverify.bundle.engine import Engine, stack_templates
from edgeverify.enrolling.templates import template_of
from edgeverify.face.sample import Sample
from edgeverify.store.dossier import Dossier, of_kind, samples_in
from edgeverify.store.people import Person, Store
from edgeverify.store.people_file import Part
from edgeverify.store.records import Card, Distinction, Enrolment, Record, Removal, Replacement, Withdrawal, digest

_SAMPLES_COMPARED = 9
_SURELY_ANOTHER = 1.5
"""Standard deviations of a stranger's score. Two namesakes who score below this are noted as two people, so that
removing one doesn't hold the other. A higher score that is still no match may be one person in two kinds of light."""


@dataclass
class Merge:
    """Whom an import touched, by name."""

    added: list[str] = field(default_factory=list)
    new_samples: list[str] = field(default_factory=list)
    cards_given: list[str] = field(default_factory=list)
    cards_withdrawn: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    held: list[str] = field(default_factory=list)
    """Members until now, whose name was removed at a store that did not know this enrolment of it."""
    removed_earlier: list[str] = field(default_factory=list)
    """Members according to the file, but removed since, and so left out."""
    clashes: list[str] = field(default_factory=list)
    """The file has another face under these members' names, and it was refused."""
    namesakes: list[str] = field(default_factory=list)
    """Still members, though someone else of their name was removed."""
    rivals: list[str] = field(default_factory=list)
    """Their samples were replaced at two stores, and only one set is used."""
    shared_cards: list[list[str]] = field(default_factory=list)

    @property
    def changed(self) -> list[str]:
        return sorted({*self.new_samples, *self.cards_given, *self.cards_withdrawn}, key=name_key)


def merge_people(
    store: Store, engine: Engine, parts: Iterator[Part], restore: Collection[str] = (), *, dry_run: bool = False
) -> Merge:
    """All or nothing; but on a full disk, the removals and withdrawals still count. `restore` undoes removals."""
    if dry_run and not store.database.exists():
        with tempfile.TemporaryDirectory() as scratch, Store(Path(scratch)) as empty:  # A dry run makes no store.
            empty.database.create()
            return merge_people(empty, engine, parts, restore, dry_run=True)
    revocations: list[Part] = []

    def remembered() -> Iterator[Part]:
        for part in parts:
            if records := [each for each in part.records if isinstance(each, Removal | Withdrawal | Distinction)]:
                revocations.append(Part(part.name, list[Record](records)))
            yield part

    try:
        with store.database.transaction(keep=not dry_run):
            return _Merger(store, engine, restore, dry_run).run(remembered())
    except DiskFullError as error:
        if dry_run:
            raise
        for _ in remembered():
            pass
        for part in filter(partial(_is_news, store), revocations):
            with store.database.revocation():
                _Merger(store, engine).run(iter([part]))
        raise DiskFullError(
            f"the disk of {store.home} is full or failing, so only the file's removals and withdrawals were merged; "
            "free some space, and import it again"
        ) from error


def _is_news(store: Store, part: Part) -> bool:
    return not all(store.ledger.has(record) for record in part.records)


class _Merger:
    def __init__(self, store: Store, engine: Engine, restore: Collection[str] = (), dry_run: bool = False) -> None:
        self._store, self._engine, self._restore = store, engine, set(map(name_key, restore))
        self._build = (lambda _: b"unused") if dry_run else partial(template_of, engine)
        self._merge = Merge()

    def run(self, parts: Iterator[Part]) -> Merge:
        store = self._store
        store.adopt_key()
        people, cards = {name_key(each.name): each for each in store.people()}, store.cards.holders()
        for part in parts:
            if part.name is not None:
                self._merge_name(part.name, part)
            for withdrawal in of_kind(Withdrawal, part.records):
                if not store.ledger.has(withdrawal):
                    store.cards.apply(withdrawal)
        self._compare(people, cards)
        return self._merge

    def _merge_name(self, name: str, part: Part) -> None:
        store, merge = self._store, self._merge
        here, theirs = store.dossier(name), Dossier(part.records)
        records = self._unless_another_face(name, part, here)
        if name_key(name) in self._restore:
            records += _restoration(theirs, self._together(here, records))
        merged = self._together(here, records)
        if theirs.members and not merged.members and not here.members and name not in merge.clashes:
            merge.removed_earlier.append(name)
        if merged.members & here.members and merged.removed - here.removed:
            merge.namesakes.append(name)
        if merged.has_rivals and not here.has_rivals:
            merge.rivals.append(name)
        if any(not merged.revokes(record) for record in merged.records - here.records):
            store.apply(name, records, part.samples, self._build)

    def _together(self, here: Dossier, records: list[Record]) -> Dossier:
        return Dossier([*here.records, *map(self._store.ledger.concealed, records)])

    def _unless_another_face(self, name: str, part: Part, here: Dossier) -> list[Record]:
        """The part's records. If the name was enrolled here and there with two faces, only those that grant nothing."""
        merged = self._together(here, part.records)
        ours, theirs = here.people & merged.people, Dossier(part.records).people & merged.people
        if not ours or not theirs or ours & theirs:
            return list(part.records)
        score = self._likeness(name, part, merged.series_of(theirs))
        if score >= self._engine.bundle.threshold(DEFAULT_FMR):
            return list(part.records)
        if theirs & merged.members:
            self._merge.clashes.append(name)
        kept: list[Record] = [each for each in part.records if isinstance(each, Removal | Replacement | Distinction)]
        if score < _SURELY_ANOTHER:
            kept += [Distinction(name=name, person=one, other=other) for one, other in itertools.product(ours, theirs)]
        return kept

    def _likeness(self, name: str, part: Part, series: list[Enrolment]) -> float:
        """The median score of these enrolments' samples against the template here. NaN if there are none."""
        offered = {digest(sample): sample for sample in part.samples}
        samples = [Sample(offered[each]) for each in samples_in(series)[:_SAMPLES_COMPARED] if each in offered]
        if not samples:
            return float("nan")
        features, quality = self._engine.describe(samples)
        scores = self._engine.score(features[:, 0], quality, stack_templates([self._store.template_under(name)]))
        return float(np.quantile(scores, 0.5, method="lower"))

    def _compare(self, people: dict[str, Person], cards: dict[str, str]) -> None:
        """Reports and logs how the store differs from this earlier state of it."""
        store, merge = self._store, self._merge
        now, held = {name_key(each.name): each for each in store.people()}, store.people(held=True)
        stayed, cards_now = {key: now[key].name for key in now if key in people}, store.cards.holders()
        merge.added = [person.name for key, person in now.items() if key not in people]
        merge.held = [person.name for person in held if name_key(person.name) in people]
        merge.removed = [each.name for key, each in people.items() if key not in now and each.name not in merge.held]
        merge.new_samples = [name for key, name in stayed.items() if now[key].basis != people[key].basis]
        before, after = ({(tag, name_key(name)) for tag, name in each.items()} for each in (cards, cards_now))
        merge.cards_given = sorted({stayed[key] for _, key in after - before if key in stayed})
        merge.cards_withdrawn = sorted({stayed[key] for _, key in before - after if key in stayed})
        merge.shared_cards = store.cards.shared()
        changes = {
            "enrolled": merge.added,
            "samples changed": merge.new_samples,
            "card given": merge.cards_given,
            "card withdrawn": merge.cards_withdrawn,
            "removed": merge.removed,
            "held": merge.held,
        }
        for change, names in changes.items():
            for name in names:
                store.database.note(name, f"{change}, by an import")


def _restoration(theirs: Dossier, merged: Dossier) -> list[Record]:
    """What makes a member again of whoever is held; or, if nobody is, of the file's person."""
    if merged.members or not (series := merged.in_use or theirs.series_of(theirs.members)):
        return []
    name, old = series[0].name, series[0].person
    person = old
    while merged.is_removed(person):  # The same at every store, so two that restore someone agree on who it is.
        person = digest(f"{person} restored".encode())
    records = merged.distinctions(name, person)
    if person != old:
        records += [replace(each, person=person, series=digest(f"{person} {each.series}".encode())) for each in series]
        records += [replace(card, person=person) for card in of_kind(Card, theirs.records) if theirs.holds(card)]
    return records
