"""Cards: who holds which, giving them and withdrawing them."""

from collections.abc import Iterable

from edgeverify.base.errors import UnknownPersonError, UsageError
from edgeverify.base.names import name_key
from edgeverify.store.database import Database
from edgeverify.store.dossier import Dossier, is_withdrawn, of_kind
from edgeverify.store.ledger import Ledger
from edgeverify.store.records import Card, Withdrawal, new_identity

MAX_CARD_LENGTH = 128


def clean_card(card: str) -> str:
    card = card.strip().upper()
    if not (0 < len(card) <= MAX_CARD_LENGTH and card.isprintable()):
        raise UsageError(f"a card is 1 to {MAX_CARD_LENGTH} printable characters; type it as the reader gives it")
    return card


class Cards:
    def __init__(self, database: Database, ledger: Ledger) -> None:
        self._database, self._ledger = database, ledger

    def holder(self, card: str) -> str | None:
        if self._database.one("SELECT 1 FROM cards") is None:
            return None
        tag = self._ledger.tag(clean_card(card))
        return self._database.one("SELECT name FROM cards JOIN people ON person = key WHERE tag = ?", tag)

    def given_to(self, card: str) -> list[str]:
        """Whose it is, even if it opens for none of them: because they are several, or held."""
        if self._database.one("SELECT 1 FROM records WHERE card IS NOT NULL") is None:
            return []
        tag = self._ledger.tag(clean_card(card))
        return self._claimants(tag) or sorted({each.name for each in of_kind(Card, self._ledger.about(tag))})

    def of(self, name: str) -> list[str]:
        """The numbers of a member's cards."""
        dossier = Dossier(self._ledger.under(name))
        return sorted(
            {self._ledger.number(card.card) for card in filter(dossier.holds, of_kind(Card, dossier.records))}
        )

    def holders(self) -> dict[str, str]:
        """By each card's keyed hash."""
        return dict(self._database.run("SELECT tag, name FROM cards JOIN people ON person = key"))

    def shared(self) -> list[list[str]]:
        """The names that each card was given to, where two stores gave it to different members."""
        rows = self._database.run(
            "SELECT card FROM records WHERE card IS NOT NULL GROUP BY card HAVING count(DISTINCT key) > 1"
        )
        return [names for (tag,) in rows if len(names := self._claimants(tag)) > 1]

    def give(self, name: str, card: str) -> None:
        """To a member. It deliberately undoes the withdrawals of that card that are known here."""
        number = clean_card(card)
        with self._database.transaction():
            tag, members = self._ledger.tag(number), Dossier(self._ledger.under(name)).members
            if not members:
                raise UnknownPersonError(f"{name} is not enrolled; see: edgeverify list")
            if others := [other for other in self._claimants(tag) if name_key(other) != name_key(name)]:
                raise UsageError(f"that card is {others[0]}'s; first run: edgeverify card remove CARD")
            despite = sorted(each.identity for each in of_kind(Withdrawal, self._ledger.about(tag)))
            self._ledger.add([Card(name=name, person=min(members), card=number, despite=tuple(despite))])
            self.settle(tag)
            self._database.note(name, "card given")

    def withdraw(self, cards: Iterable[str]) -> None:
        with self._database.revocation():
            for number in map(clean_card, cards):
                for name in self.given_to(number):
                    self._database.note(name, "card withdrawn")
                self.apply(Withdrawal(card=number, identity=new_identity()))

    def apply(self, withdrawal: Withdrawal) -> None:
        """Call it inside a transaction."""
        self._ledger.add([withdrawal])
        self.settle(self._ledger.tag(withdrawal.card))

    def settle(self, tag: str) -> None:
        """Work out from its records whose card this is. One that two members were given is neither's."""
        records = self._ledger.about(tag)
        withdrawals = of_kind(Withdrawal, records)
        self._ledger.delete(card for card in of_kind(Card, records) if is_withdrawn(card, withdrawals))
        self._database.run("DELETE FROM cards WHERE tag = ?", tag)
        if len(names := self._claimants(tag)) == 1:
            self._database.run("INSERT INTO cards VALUES (?, ?)", tag, name_key(names[0]))

    def _claimants(self, tag: str) -> list[str]:
        cards = [
            each
            for each in of_kind(Card, self._ledger.about(tag))
            if Dossier(self._ledger.under(each.name)).holds(each)
        ]
        return sorted({name_key(card.name): card.name for card in cards}.values())
