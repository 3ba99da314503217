"""The store's tables: those of format 1, and the step from each format to the next.

A new store is made in format 1 and then migrated, so that new and old stores can never differ.
"""

import sqlite3
from collections.abc import Callable
from pathlib import Path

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

Step = Callable[[sqlite3.Connection, Path], None]
"""Is given the database, inside a transaction, and the path of its key."""
STEPS: list[Step] = []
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
