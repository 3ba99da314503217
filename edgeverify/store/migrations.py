"""The store's tables: those of format 1, and the step from each format to the next.

A new store is made in format 1 and then migrated, so that new and old stores can never differ.
"""

import sqlite3
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeverify.store import format1
from edgeverify.store.dossier import basis_of
from edgeverify.store.ledger import Ledger
from edgeverify.store.records import digest

if TYPE_CHECKING:
    from edgeverify.store.vault import Vault

APPLICATION = 0x45564653
FIRST_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = 1;
CREATE TABLE bundle (digest TEXT NOT NULL, template_kind TEXT NOT NULL, archive BLOB NOT NULL);
CREATE TABLE key_check (sealed BLOB NOT NULL);
CREATE TABLE people (
    key TEXT PRIMARY KEY, name TEXT NOT NULL,
    enrolled REAL NOT NULL, samples_changed REAL NOT NULL, cards_changed REAL NOT NULL, template BLOB NOT NULL
);
CREATE TABLE samples (person TEXT NOT NULL REFERENCES people ON DELETE CASCADE, sealed BLOB NOT NULL);
CREATE INDEX samples_by_person ON samples (person);
CREATE TABLE cards (
    tag BLOB PRIMARY KEY, person TEXT NOT NULL REFERENCES people ON DELETE CASCADE, sealed BLOB NOT NULL
);
CREATE INDEX cards_by_person ON cards (person);
CREATE TABLE removals (key TEXT PRIMARY KEY, name TEXT NOT NULL, removed REAL NOT NULL);
"""

_TO_FORMAT_2 = """
CREATE TABLE records (id TEXT PRIMARY KEY, key TEXT, card TEXT, number BLOB, record TEXT NOT NULL);
CREATE INDEX records_by_key ON records (key);
CREATE INDEX records_by_card ON records (card) WHERE card IS NOT NULL;
CREATE TABLE spare (pages BLOB NOT NULL);
DROP TABLE removals;
DROP TABLE cards;
CREATE TABLE cards (tag TEXT PRIMARY KEY, person TEXT NOT NULL REFERENCES people ON DELETE CASCADE);
CREATE INDEX cards_by_person ON cards (person);
ALTER TABLE people DROP COLUMN samples_changed;
ALTER TABLE people DROP COLUMN cards_changed;
ALTER TABLE people ADD COLUMN samples INTEGER NOT NULL DEFAULT 0;
ALTER TABLE people ADD COLUMN basis TEXT NOT NULL DEFAULT '';
ALTER TABLE people ADD COLUMN held INTEGER NOT NULL DEFAULT 0;
CREATE INDEX people_by_date ON people (enrolled, key)
"""


def _to_format_2(connection: sqlite3.Connection, key_file: Path) -> None:
    """People, cards and removals become records. No sample or template is written again, so it needs little room."""

    def run(statement: str, *values: Any) -> list[Any]:
        return connection.execute(statement, values).fetchall()

    @cache
    def vault() -> "Vault":
        from edgeverify.store.vault import Vault

        return Vault.checked(key_file, run("SELECT sealed FROM key_check")[0][0])

    people = run("SELECT key, name, enrolled, cards_changed FROM people")
    removed = {key: format1.removal(name, when) for key, name, when in run("SELECT * FROM removals")}
    cards: dict[str, list[str]] = {}
    for key, sealed in run("SELECT person, sealed FROM cards"):
        if number := vault().open(sealed, f"card {key}"):
            cards.setdefault(key, []).append(number.decode())
    for statement in _TO_FORMAT_2.split(";"):  # Not as a script, which would end the transaction.
        run(statement)
    ledger = Ledger(run, vault)
    ledger.add(removed.values())
    for key, name, enrolled, listed in people:
        rows = run("SELECT sealed FROM samples WHERE person = ? ORDER BY rowid", key)
        # A sample that doesn't open gets a digest that nothing matches, and so is still reported as damaged.
        samples = [digest(vault().open(sealed, f"sample {key}") or sealed) for (sealed,) in rows]
        ledger.add(format1.person_records(name, enrolled, samples, cards.get(key, ()), listed, key in removed))
        run("UPDATE people SET samples = ?, basis = ? WHERE key = ?", len(samples), basis_of(samples), key)
        for card in cards.get(key, ()):
            run("INSERT INTO cards VALUES (?, ?)", ledger.tag(card), key)


Step = Callable[[sqlite3.Connection, Path], None]
"""Is given the database, inside a transaction, and the path of its key."""
STEPS: list[Step] = [_to_format_2]
"""The first leads from format 1 to 2, and so on."""


def latest_format() -> int:
    return 1 + len(STEPS)


def format_of(connection: sqlite3.Connection) -> int:
    return connection.execute("PRAGMA user_version").fetchone()[0]


def migrate(connection: sqlite3.Connection, key_file: Path) -> None:
    """All the steps that remain, or none."""
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        # Read under the lock: another process may have been quicker.
        for version, step in enumerate(STEPS[format_of(connection) - 1 :], format_of(connection) + 1):
            step(connection, key_file)
            connection.execute(f"PRAGMA user_version = {version}")
