"""What format 1 of the store and the people file said, as records.

It told people apart by name and date alone. Identities are made from those dates, so that stores which shared a person
in format 1 still do after each has been migrated.
"""

from collections.abc import Iterable

from edgeverify.store.records import Card, CardList, Distinction, Enrolment, Record, Removal

_ENROLLED, _REMOVED = "enrolled at ", "enrolled by "


def person_records(
    name: str, enrolled: float, samples: Iterable[str], cards: Iterable[str], listed: float, removed: float | None
) -> list[Record]:
    """`listed` is when their cards last changed, and `removed` when their name was last removed."""
    person = f"{_ENROLLED}{float(enrolled)!r}"
    records: list[Record] = [Enrolment(name=name, person=person, series=person, samples=tuple(samples), date=enrolled)]
    records += [Card(name=name, person=person, card=card, listed=listed) for card in cards]
    if listed:
        records.append(CardList(name=name, person=person, listed=listed))
    if removed is not None:
        records.append(Distinction(name=name, person=person, other=removal(name, removed).person))
    return records


def removal(name: str, removed: float) -> Removal:
    """Of whoever of this name had been enrolled by then."""
    return Removal(name=name, person=f"{_REMOVED}{float(removed)!r}", date=removed)


def is_dated(record: Removal) -> bool:
    return record.person.startswith(_REMOVED)


def covers(record: Removal, person: str) -> bool:
    """Whether a removal of format 1 names this person."""
    return person.startswith(_ENROLLED) and float(person.removeprefix(_ENROLLED)) <= record.date
