"""What the records under one name amount to. It depends only on which records there are, never on their order."""

from collections.abc import Collection, Iterable
from typing import TypeVar

from edgeverify.store import format1
from edgeverify.store.records import (
    Card,
    CardList,
    Distinction,
    Enrolment,
    Record,
    Removal,
    Replacement,
    Withdrawal,
    digest,
)

MAX_SAMPLES = 100

Kind = TypeVar("Kind", bound=Record)


def of_kind(kind: type[Kind], records: Iterable[Record]) -> list[Kind]:
    return [record for record in records if isinstance(record, kind)]


class Dossier:
    """A person is *removed* if a removal names them.

    They are *held* if someone else of their name was removed, and nothing says that it was someone else indeed: one
    member who was enrolled at two doors separately looks just like that. The held keep their samples, and never enter.
    """

    def __init__(self, records: Iterable[Record]) -> None:
        self.records = set(records)
        self._removals = of_kind(Removal, self.records)
        self.removed = {each.person for each in self._removals}
        self._replaced = {each.series for each in of_kind(Replacement, self.records)}
        self._distinct = {frozenset((each.person, each.other)) for each in of_kind(Distinction, self.records)}
        self.enrolments = [each for each in of_kind(Enrolment, self.records) if not self.revokes(each)]
        self.people = {each.person for each in self.enrolments}
        """Usually one identity. Within a store, several are one human: a merge lets no other face in beside them."""
        self.held = set(filter(self._is_doubted, self.people))
        self.members = self.people - self.held

    def is_removed(self, person: str) -> bool:
        return person in self.removed or any(format1.covers(removal, person) for removal in self._removals)

    def _is_doubted(self, person: str) -> bool:
        return any(frozenset((person, other)) not in self._distinct for other in self.removed)

    def revokes(self, record: Record) -> bool:
        """Whether this grant is void for good, so that it can be deleted."""
        if isinstance(record, Enrolment) and record.series in self._replaced:
            return True
        return isinstance(record, Enrolment | Card | CardList) and self.is_removed(record.person)

    def series_of(self, people: Collection[str]) -> list[Enrolment]:
        """The enrolments that make these people's template, in order.

        Two stores may each have replaced the samples, with faces that must never be averaged. One series is used,
        and every store picks the same, of those that were replaced most often.
        """
        own = [each for each in self.enrolments if each.person in people]
        if not own:
            return []
        chosen = max(own, key=lambda each: (bool(each.samples), each.generation, each.series)).series
        series = [each for each in own if each.series == chosen]
        return sorted(series, key=lambda each: (each.place, len(each.samples), each.samples, each.date))

    @property
    def in_use(self) -> list[Enrolment]:
        return self.series_of(self.members or self.held)

    @property
    def has_rivals(self) -> bool:
        """Whether a member's samples were replaced at two stores."""
        return len({each.series for each in self.enrolments if each.generation and each.person in self.members}) > 1

    def holds(self, card: Card) -> bool:
        """Whether this is a member's card, withdrawals aside."""
        lists = [each.listed for each in of_kind(CardList, self.records) if each.person in self.members]
        return card.person in self.members and not 0 < card.listed < max(lists, default=0)

    def distinctions(self, name: str, person: str) -> list[Record]:
        """The records that say: this person is here on purpose, despite every removal that is known."""
        return [Distinction(name=name, person=person, other=other) for other in sorted(self.removed)]


def samples_in(series: Iterable[Enrolment]) -> list[str]:
    return list(dict.fromkeys(sample for enrolment in series for sample in enrolment.samples))[:MAX_SAMPLES]


def basis_of(samples: Iterable[str]) -> str:
    """Changes whenever a template has to be built again."""
    return digest(" ".join(samples).encode())


def is_withdrawn(card: Card, withdrawals: Iterable[Withdrawal]) -> bool:
    """A withdrawal wins over every grant of that card but one that was made knowing of it."""
    return any(withdrawal.identity not in card.despite for withdrawal in withdrawals)
