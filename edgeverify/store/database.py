"""The SQLite file of a store: made whole or not at all, changed in transactions, and never replaced when damaged."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from edgeverify.base.disk import locked, make_private_folder, write_atomically
from edgeverify.base.errors import StoreError
from edgeverify.store.migrations import APPLICATION, FIRST_SCHEMA, format_of, latest_format, migrate
from edgeverify.store.tenancy import older_service_runs

FILE = "store.sqlite"
_WAIT = 60
# Unlike WAL, a rollback journal with secure_delete leaves no trace of a deleted row. With no spilling, a long change
# blocks readers only while it commits.
_PRAGMAS = (
    "foreign_keys = ON",
    "secure_delete = ON",
    "synchronous = EXTRA",
    "cache_spill = 16384",
    "trusted_schema = OFF",
)


_UNWRITABLE = ("READONLY", "FULL", "CANTOPEN", "IOERR")


def _open(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=_WAIT, isolation_level=None, check_same_thread=False, uri=True)


def _kind(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]


class Database:
    """Reads as empty until the first change makes the file."""

    def __init__(self, home: Path, key_file: Path) -> None:
        self.home, self.path, self._key_file = home, home / FILE, key_file
        self._connection: sqlite3.Connection | None = None
        self._commits = 0
        self._frozen: str | None = None
        """Why the file stays in an older format. The connection is then to a migrated copy, which takes no changes."""
        self._copied: object = None

    def exists(self) -> bool:
        with self._faults():
            if (
                self._connection
                and self._frozen
                and not self._connection.in_transaction
                and self._copied != self._stamp()
            ):
                self.close()
                self._commits += 1
            if self._connection:
                return True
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

    def _stamp(self) -> object:
        """Changes whenever the file does."""
        status = self.path.stat()
        return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _connect(self) -> sqlite3.Connection:
        self._copied, self._frozen = self._stamp(), None
        with ExitStack() as unless_used:
            connection = unless_used.enter_context(closing(_open(f"{self.path.as_uri()}?mode=rw")))
            if connection.execute("PRAGMA application_id").fetchone() != (APPLICATION,):
                raise sqlite3.DatabaseError("it is empty or not a store")
            if (version := format_of(connection)) > latest_format():
                raise StoreError(f"{self.path} has the newer format {version}; upgrade edgeverify here")
            for pragma in _PRAGMAS:
                connection.execute(f"PRAGMA {pragma}")
            if version < latest_format():
                self._frozen = self._upgrade(connection)
            if self._frozen:
                return self._migrated_copy(connection)
            unless_used.pop_all()
            return connection

    def _upgrade(self, connection: sqlite3.Connection) -> str | None:
        """Migrates the file, or says why it must stay as it is."""
        if older_service_runs(self.home):
            return "is in use by an older edgeverify's service; first run: sudo systemctl restart edgeverify"
        try:
            migrate(connection, self._key_file)
        except sqlite3.Error as error:
            if _kind(error) not in _UNWRITABLE:
                raise
            return "has an older format, and its disk is read-only or full; check the disk and the file's owner"
        return None

    def _migrated_copy(self, original: sqlite3.Connection) -> sqlite3.Connection:
        copy = _open("")  # SQLite keeps it in its cache, and past that in a private file that has no name.
        original.backup(copy)
        migrate(copy, self._key_file)
        copy.execute("PRAGMA query_only = ON")
        return copy

    def create(self) -> None:
        if self.exists():
            return
        with self._faults():
            make_private_folder(self.home)
            with locked(self.home), closing(_open(":memory:")) as empty:
                if not self.exists():
                    empty.executescript(FIRST_SCHEMA)
                    migrate(empty, self._key_file)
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
            self._prepare_to_write()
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

    def _prepare_to_write(self) -> None:
        if self._frozen and not (self._connection and self._connection.in_transaction):
            self.close()  # What kept it from being migrated may be over.
            self._commits += 1
        self.create()
        if self._frozen:
            raise StoreError(f"nothing was changed: {self.path} {self._frozen}")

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
            advice = {
                "FULL": "is on a full disk; nothing was changed, so free some space and try again",
                "READONLY": "is read-only; nothing was changed, so check the disk and the file's owner",
                "BUSY": f"has been in use by another process for {_WAIT} s; try again",
                "CANTOPEN": "can't be opened or written; check the disk, and run this as its owner or with sudo",
                "IOERR": "can't be read or written; nothing was changed, so check that the disk is sound and not full",
            }.get(_kind(error), f"is damaged ({error}); restore it from a backup, or move the folder away")
            raise StoreError(f"{self.path} {advice}") from error
