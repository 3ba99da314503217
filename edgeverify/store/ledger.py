"""The table of records. Card numbers go in as keyed hashes, with the number sealed beside them."""

import json
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from edgeverify.base.errors import StoreError
from edgeverify.base.names import name_key
from edgeverify.store.records import Card, Record, Withdrawal, as_text, decode, digest

if TYPE_CHECKING:
    from edgeverify.store.vault import Vault


class Ledger:
    """Only what touches a card's number needs the key, so a person can be removed without it."""

    def __init__(self, run: Callable[..., list[Any]], vault: Callable[[], "Vault"]) -> None:
        self._run, self._vault = run, vault

    def tag(self, number: str) -> str:
        return self._vault().tag(number).hex()

    def concealed(self, record: Record) -> Record:
        """As the store holds it."""
        return replace(record, card=self.tag(record.card)) if isinstance(record, Card | Withdrawal) else record

    def revealed(self, record: Record) -> Record:
        """As it travels between stores."""
        return replace(record, card=self.number(record.card)) if isinstance(record, Card | Withdrawal) else record

    def number(self, tag: str) -> str:
        for (sealed,) in self._run("SELECT number FROM records WHERE card = ?", tag):
            if (number := self._vault().open(sealed, f"card {tag}")) is not None:
                return number.decode()
        raise StoreError("the store is damaged where it holds a card; restore it from a backup")

    def add(self, records: Iterable[Record]) -> None:
        """Records as they travel. Those that are here already change nothing."""
        for record in records:
            stored = self.concealed(record)
            key = None if isinstance(record, Withdrawal) else name_key(record.name)
            tag = stored.card if isinstance(stored, Card | Withdrawal) else None
            sealed = None
            if isinstance(record, Card | Withdrawal):
                sealed = self._vault().seal(record.card.encode(), f"card {tag}")
            insert = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?, ?)"
            self._run(insert, _id(stored), key, tag, sealed, as_text(stored))

    def has(self, record: Record) -> bool:
        """Of a record as it travels."""
        return bool(self._run("SELECT 1 FROM records WHERE id = ?", _id(self.concealed(record))))

    def delete(self, records: Iterable[Record]) -> None:
        """Records as the store holds them."""
        for record in records:
            self._run("DELETE FROM records WHERE id = ?", _id(record))

    def under(self, name: str) -> list[Record]:
        return self._select("key = ?", name_key(name))

    def about(self, tag: str) -> list[Record]:
        """A card's grants and withdrawals."""
        return self._select("card = ?", tag)

    def withdrawals(self) -> list[Record]:
        return self._select("key IS NULL")

    def names(self) -> list[str]:
        """Each name that has records, as its key."""
        return [key for (key,) in self._run("SELECT DISTINCT key FROM records WHERE key IS NOT NULL ORDER BY key")]

    def _select(self, condition: str, *values: str) -> list[Record]:
        rows = self._run(f"SELECT record FROM records WHERE {condition} ORDER BY id", *values)
        try:
            return [decode(json.loads(text)) for (text,) in rows]
        except (ValueError, KeyError, TypeError) as error:
            raise StoreError(f"the store holds a damaged record ({error}); restore it from a backup") from error


def _id(record: Record) -> str:
    return digest(as_text(record).encode())
