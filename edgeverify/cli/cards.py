"""Giving and withdrawing cards."""

from typing import Annotated

from typer import Argument

from edgeverify.base.errors import UnknownPersonError, UsageError
from edgeverify.base.names import name_key
from edgeverify.cli import options
from edgeverify.cli.output import counted, read_secret, say

Card = Annotated[str | None, Argument(metavar="CARD", help="As the reader gives it.")]


def add_card(name: options.Name, card: Card = None, home: options.Home = None) -> None:
    """Give a person a card. It only says who to expect: the face must still match.

    With no CARD, it is asked for.

    \b
    edgeverify card add noor 0004518233
    """
    with options.store_from(home) as store:
        person = store.require(options.person_name(name))
        store.cards.give(person.name, read_secret("Present or type the card: ") if card is None else card)
        say(f"gave {person.name} a card in {store.home}")


def remove_card(
    first: Annotated[str, Argument(metavar="CARD|NAME", help="A card, or its holder.")],
    card: Card = None,
    home: options.Home = None,
) -> None:
    """Withdraw a card; given a name, all of that person's cards, or only the one that follows.

    \b
    edgeverify card remove 0004518233
    edgeverify card remove noor
    """
    with options.store_from(home) as store:
        holders = store.cards.given_to(first if card is None else card)
        if card is not None and name_key(store.require(first).name) not in map(name_key, holders):
            raise UsageError(f"that is not a card of {first}; check the number")
        if holders:
            store.cards.withdraw([first if card is None else card])
        elif person := store.find(first):
            holders = [person.name]
            store.cards.withdraw(store.cards.of(person.name))
        elif any(map(str.isdigit, first)) and store.database.exists():
            with store.database.revocation():
                store.adopt_key()
                store.cards.withdraw([first])
            raise UnknownPersonError(
                f"nobody in {store.home} has that card, so check the number; it is withdrawn all the same, in case "
                "another store gave it"
            )
        else:
            raise UnknownPersonError(f"that is neither a card nor a name in {store.home}; see: edgeverify list")
        for holder in holders:
            left = person.cards if (person := store.find(holder)) else 0
            say(f"{holder} now has {counted(left, 'card')} in {store.home}")
