"""The SQLite file of a store: made whole or not at all, changed in transactions, and never replaced when damaged."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from edgeverify.base.disk import locked, make_private_folder, write_atomically
from edgeverify.base.errors import StoreError

FORMAT = 1
FILE = "store.sqlite"
_APPLICATION = 0x45564653
_WAIT = 60
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION};
PRAGMA user_version = {FORMAT};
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
# Unlike WAL, a rollback journal with secure_delete leaves no trace of a deleted row. With no spilling, a long change
# blocks readers only while it commits.
_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = EXTRA",
    "cache_spill = 16384",
    "trusted_schema = OFF",
)


class Database:
    """Reads as empty until the first change makes the file."""

    def __init__(self, home: Path) -> None:
        self.home, self.path = home, home / FILE
        self._connection: sqlite3.Connection | None = None
        self._commits = 0

    def exists(self) -> bool:
        if self._connection:
            return True
        with self._faults():
            traces = [path for path in (self.home / "key", self.home / "lockouts") if path.exists()]
            if self.path.exists():
                self._connection = self._connect()
            elif traces:
                raise StoreError(
                    f"{self.path} is missing, though {traces[0]} is there; restore it, or move the folder away"
                )
            elif self.home.is_file():
                raise StoreError(f"{self.home} is a file; give a folder as the store")
        return self._connection is not None

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            f"{self.path.as_uri()}?mode=rw", timeout=_WAIT, isolation_level=None, check_same_thread=False, uri=True
        )
        try:
            application, version = connection.execute(
                "SELECT * FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if application != _APPLICATION:
                raise sqlite3.DatabaseError("it is empty or not a store")
            if version > FORMAT:
                raise StoreError(f"{self.path} has the newer format {version}; upgrade edgeverify here")
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
        except BaseException:
            connection.close()
            raise
        return connection

    def create(self) -> None:
        if self.exists():
            return
        with self._faults():
            make_private_folder(self.home)
            with locked(self.home), closing(sqlite3.connect(":memory:")) as empty:
                if not self.exists():
                    empty.executescript(_SCHEMA)
                    write_atomically(self.path, empty.serialize())
        self.exists()

    def run(self, statement: str, *values: Any) -> list[Any]:
        if not self.exists():
            return []
        assert self._connection
        with self._faults():
            return self._connection.execute(statement, values).fetchall()

    def one(self, statement: str, *values: Any) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(statement, *values)
        return rows[0][0] if rows else None

    @contextmanager
    def blob(self, table: str, column: str, row: int) -> Iterator[Any]:
        """A large value as a file to read. Selecting it would copy it twice more."""
        assert self._connection
        with self._faults(), self._connection.blobopen(table, column, row, readonly=True) as blob:
            yield SimpleNamespace(read=blob.read, seek=blob.seek, tell=blob.tell, seekable=lambda: True)

    @contextmanager
    def transaction(self, *, write: bool = True, keep: bool = True) -> Iterator[None]:
        """All or nothing, and one consistent view. Inside another, it is part of that one."""
        if write:
            self.create()
        if not self.exists() or (self._connection and self._connection.in_transaction):
            yield
            return
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            if keep:
                self.run("COMMIT")
                if write:
                    self._commits += 1
        finally:
            if self._connection and self._connection.in_transaction:
                self.run("ROLLBACK")

    def version(self) -> tuple[int | None, int]:
        """Changes whenever another process, and whenever this one, commits."""
        return self.one("PRAGMA data_version"), self._commits

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except PermissionError as error:
            raise StoreError(f"{self.home} is closed to this user; run this as its owner, or with sudo") from error
        except OSError as error:
            raise StoreError(f"{self.home} can't be written: {error.strerror}; check the disk") from error
        except (sqlite3.Error, UnicodeDecodeError) as error:
            kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]
            advice = {
                "FULL": "is on a full disk; nothing was changed, so free some space and try again",
                "READONLY": "is read-only; nothing was changed, so check the disk and the file's owner",
                "BUSY": f"has been in use by another process for {_WAIT} s; try again",
                "CANTOPEN": "can't be opened or written; check the disk, and run this as its owner or with sudo",
                "IOERR": "can't be read or written; nothing was changed, so check that the disk is sound and not full",
            }.get(kind, f"is damaged ({error}); restore it from a backup, or move the folder away")
            raise StoreError(f"{self.path} {advice}") from error
