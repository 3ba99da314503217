"""Who may enter now."""

from dataclasses import replace

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.errors import UnknownPersonError, UsageError
from edgeverify.door.control.protocol import Request
from edgeverify.store.people import Store


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store

    def claimant(self, request: Request) -> str | None:
        """Whom to expect; None for anyone who is enrolled."""
        if request.card is None:
            return request.name
        if holder := self._holder(request.card):
            return holder
        raise UnknownPersonError("the card is not known; see: edgeverify card add")

    def confirm(self, request: Request, decision: Decision) -> Decision:
        """The last word before the lock opens: a card may have been withdrawn while its attempt ran."""
        if decision.accepted and request.card is not None and self._holder(request.card) != decision.name:
            return replace(decision, outcome=Outcome.UNKNOWN_PERSON, reason="the card was withdrawn")
        return decision

    def _holder(self, card: str) -> str | None:
        try:
            return self._store.cards.holder(card)
        except UsageError:  # What a reader garbled is nobody's card.
            return None
