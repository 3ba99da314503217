"""Listing, removing and unlocking people."""

from datetime import datetime

from edgeverify.cli import options
from edgeverify.cli.output import note, report_doubts, say, say_json, say_table
from edgeverify.store import log


def list_people(as_json: options.Json = False, home: options.Home = None) -> None:
    """List who is enrolled.

    \b
    edgeverify list --json
    """
    with options.store_from(home) as store:
        people = store.people()
        report_doubts([person.name for person in store.people(held=True)], store.cards.shared())
        if people:
            store.vault()  # It raises if the key is missing or wrong.
    dates = [datetime.fromtimestamp(each.enrolled).astimezone() if each.enrolled else None for each in people]
    if as_json:
        for person, when in zip(people, dates, strict=True):
            enrolled = when and when.isoformat(timespec="seconds")
            say_json({"name": person.name, "samples": person.samples, "cards": person.cards, "enrolled": enrolled})
    elif people:
        rows = [
            [person.name, str(person.samples), str(person.cards), f"{when:%Y-%m-%d}" if when else "by a bundle"]
            for person, when in zip(people, dates, strict=True)
        ]
        say_table([["name", "samples", "cards", "enrolled"], *rows], right=(1, 2))
    else:
        note(f"nobody is enrolled in {store.home}; run: edgeverify enroll")


def remove(name: options.Name, home: options.Home = None) -> None:
    """Remove a person, with their samples, template and cards.

    \b
    edgeverify remove noor
    """
    with options.store_from(home) as store:
        say(f"removed {store.remove(options.person_name(name))} from {store.home}")


def unlock(name: options.OptionalName = None, home: options.Home = None) -> None:
    """End the lock-out of the door, and of a name or of everyone.

    \b
    edgeverify unlock noor
    """
    from edgeverify.checking import lockout
    from edgeverify.store.lockouts import Lockouts

    with options.store_from(home) as store:
        name = None if name is None else store.require(options.person_name(name)).name
        if store.database.exists():
            lockout.unlock(Lockouts(store.home), name)
            log.record(store.home, log.change(name, "lock-out ended"))
        say(f"ended the lock-out of {name or 'every name'}, and of the door as a whole, in {store.home}")
