"""What format 1 of the store and the people file said, as records.

It told people apart by name and date alone. Identities are made from those dates, so that stores which shared a person
in format 1 still do after each has been migrated.
"""

from collections.abc import Iterable

from edgeverify.store.records import Card, CardList, Distinction, Enrolment, Record, Removal

_ENROLLED, _WHOEVER = "enrolled at ", "whoever was enrolled by then"


def person_records(
    name: str, enrolled: float, samples: Iterable[str], cards: Iterable[str], listed: float, after_removal: bool
) -> list[Record]:
    """`listed` is when their cards last changed. `after_removal` is whether the name had been removed before."""
    person = f"{_ENROLLED}{float(enrolled)!r}"
    records: list[Record] = [Enrolment(name=name, person=person, series=person, samples=tuple(samples), date=enrolled)]
    records += [Card(name=name, person=person, card=card, listed=listed) for card in cards]
    if listed:
        records.append(CardList(name=name, person=person, listed=listed))
    if after_removal:
        records.append(Distinction(name=name, person=person, other=_WHOEVER))
    return records


def removal(name: str, date: float) -> Removal:
    return Removal(name=name, person=_WHOEVER, date=date)


def covers(record: Removal, person: str) -> bool:
    """Whether this is a removal of format 1, and the person had been enrolled in that format by then."""
    if record.person != _WHOEVER or not person.startswith(_ENROLLED):
        return False
    return float(person.removeprefix(_ENROLLED)) <= record.date
