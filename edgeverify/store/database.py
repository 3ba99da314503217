"""The SQLite file of a store: made whole or not at all, changed in transactions, and never replaced when damaged."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from edgeverify.base.disk import is_unfinished, locked, make_private_folder, write_atomically
from edgeverify.base.errors import DiskFullError, StoreError
from edgeverify.store import log
from edgeverify.store.migrations import APPLICATION, FIRST_SCHEMA, format_of, latest_format, migrate
from edgeverify.store.reserve import Reserve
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
_SPARE_ROWS, _SPARE_BYTES = 16, 16 << 10
"""Rows of zeros. Deleting one frees pages inside the file, so that a revocation never has to make it longer."""
_LEAST_FREE_PAGES = 8
_LARGEST_PERSON = "SELECT ifnull(max(size), 0) FROM (SELECT sum(length(sealed)) AS size FROM samples GROUP BY person)"
_UNWRITABLE = ("READONLY", "FULL", "CANTOPEN", "IOERR")


def _open(address: str) -> sqlite3.Connection:
    return sqlite3.connect(address, timeout=_WAIT, isolation_level=None, check_same_thread=False, uri=True)


def _kind(error: Exception) -> str:
    return getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_").partition("_")[0]


def _keep_spare_rows(run: Callable[..., list[Any]]) -> None:
    for _ in range(_SPARE_ROWS - run("SELECT count(*) FROM spare")[0][0]):
        run("INSERT INTO spare VALUES (zeroblob(?))", _SPARE_BYTES)


class Database:
    """Reads as empty until the first change makes the file. Follows the file if another is put in its place."""

    def __init__(self, home: Path, key_file: Path) -> None:
        self.home, self.path, self._key_file = home, home / FILE, key_file
        self._connection: sqlite3.Connection | None = None
        self._reserve = Reserve(home)
        self.openings = 0
        """How often the file has been opened. Between two openings, anything about it may have changed."""
        self._commits = 0
        self._last_stamp: tuple[int, ...] | None = None
        self._changes: list[log.ChangeEntry] = []
        self._room_needed = 0
        self._frozen: str | None = None
        """Why the file stays in an older format. The connection is then to a migrated copy, which takes no changes."""

    @property
    def _in_transaction(self) -> bool:
        return self._connection is not None and self._connection.in_transaction

    def exists(self) -> bool:
        with self._faults():
            # SQLite itself would go on reading a file that was renamed away, and can miss one copied over it.
            if self._connection and (self._in_transaction or self._stamp() == self._last_stamp):
                return True
            self.close()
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

    def _stamp(self) -> tuple[int, ...] | None:
        """Changes whenever the file does."""
        with suppress(FileNotFoundError):
            status = self.path.stat()
            return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        return None

    def _connect(self) -> sqlite3.Connection:
        self._last_stamp, self._frozen = self._stamp(), None
        self.openings += 1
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
        with suppress(sqlite3.Error):  # Any later change tries again.
            _keep_spare_rows(lambda statement, *values: connection.execute(statement, values).fetchall())
        self._reserve.keep(connection.execute(_LARGEST_PERSON).fetchone()[0])
        self._last_stamp = self._stamp()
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
            self._claim_folder()
            with locked(self.home), closing(_open(":memory:")) as empty:
                if not self.exists():
                    empty.executescript(FIRST_SCHEMA)
                    migrate(empty, self._key_file)
                    write_atomically(self.path, empty.serialize())
        self.exists()

    def _claim_folder(self) -> None:
        """A store closes its folder to everyone else, which must never happen to a folder that has other uses."""
        expected = {"config.toml", "lost+found", self._key_file.name}
        names = [path.name for path in self.home.iterdir()] if self.home.is_dir() else []
        others = sorted(name for name in names if name not in expected and not is_unfinished(name))
        if others and FILE not in others:  # With it, another process has just made this store.
            raise StoreError(
                f"{self.home} is not a store, and holds other files, such as {others[0]}; give a new or empty folder"
            )
        make_private_folder(self.home)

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
        if not self.exists() or self._in_transaction:
            yield
            return
        with self._begun(write, keep):
            yield
            if write:
                _keep_spare_rows(self.run)
        if write and keep:
            self._reserve.keep(self._room_needed)

    @contextmanager
    def revocation(self) -> Iterator[None]:
        """A transaction that takes something away. It works on a full disk too."""
        self._prepare_to_write()
        if self._in_transaction:
            yield
            return
        with self._reserve.lent(self.home / f"{FILE}-journal") as become_the_journal, self._begun(write=True):
            become_the_journal()
            while self.one("PRAGMA freelist_count") < _LEAST_FREE_PAGES and self.one("SELECT 1 FROM spare"):
                self.run("DELETE FROM spare WHERE rowid = (SELECT max(rowid) FROM spare)")
            yield

    def note(self, name: str | None, change: str) -> None:
        """Logs a change, if the transaction under way is committed."""
        self._changes.append(log.change(name, change))

    def keep_room_for(self, sample_bytes: int) -> None:
        """So that someone whose samples take this much can always be removed."""
        self._room_needed = max(self._room_needed, sample_bytes)

    def check_reserve(self) -> None:
        """A store that was put back from a backup may have come without it."""
        self._reserve.keep(self.one(_LARGEST_PERSON))

    @contextmanager
    def _begun(self, write: bool, keep: bool = True) -> Iterator[None]:
        self.run("BEGIN IMMEDIATE" if write else "BEGIN")
        try:
            yield
            if keep:
                self.run("COMMIT")
        finally:
            changes, self._changes = self._changes, []
            if self._in_transaction:
                self.run("ROLLBACK")
        if write and keep:
            self._commits += 1
            self._note_own_change()
            log.record(self.home, *changes)

    def _note_own_change(self) -> None:
        """So that it is not taken for another file's. A file that was renamed into place meanwhile still is."""
        before, now = self._last_stamp, self._stamp()
        if before and now and before[:2] == now[:2]:
            self._last_stamp = now

    def _prepare_to_write(self) -> None:
        if self._frozen and not self._in_transaction:
            self.close()  # What kept it from being migrated may be over.
        self.create()
        if self._frozen:
            raise StoreError(f"nothing was changed: {self.path} {self._frozen}")

    def version(self) -> tuple[object, int]:
        """The first changes whenever anything else changes the store, and the second whenever this object does."""
        theirs = self.one("PRAGMA data_version")
        return (self.openings, theirs), self._commits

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
            fault = DiskFullError if _kind(error) in ("FULL", "IOERR", "CANTOPEN") else StoreError
            raise fault(f"{self.path} {advice}") from error
