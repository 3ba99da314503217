"""The mark of the one service that runs on a store, and of the format that it understands."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edgeverify.base.disk import open_private
from edgeverify.base.errors import DoorError
from edgeverify.store.migrations import latest_format

FILE = "door.lock"


@contextmanager
def serving(home: Path) -> Iterator[None]:
    """Claims the store for this process's service."""
    with os.fdopen(open_private(home / FILE, os.O_RDONLY), "rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise DoorError(f"a service already runs on {home}; stop it first") from None
        _mark(home, latest_format())
        try:
            yield
        finally:
            _mark(home, 0)


def _mark(home: Path, version: int) -> None:
    # The format is the file's length, which takes no space on a full disk. On a read-only one, nothing migrates.
    with suppress(OSError), os.fdopen(open_private(home / FILE, os.O_WRONLY), "wb") as file:
        file.truncate(version)


def older_service_runs(home: Path) -> bool:
    """Such a service would not understand the store if it were migrated."""
    try:
        with (home / FILE).open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        pass
    except BlockingIOError:
        return (home / FILE).stat().st_size < latest_format()
    return False
