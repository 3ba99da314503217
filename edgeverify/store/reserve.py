"""Room that is kept on the disk, so that a person can be removed, or a card withdrawn, when it is full.

A change needs room for SQLite's journal. Deleting a file to make that room would not do: where root has filled the
disk, what others free goes to root's own reserve. So the journal is written over a file that is already there.
"""

import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from edgeverify.base.disk import open_private

_LEAST_BYTES, _BLOCK = 512 << 10, 64 << 10


class Reserve:
    def __init__(self, home: Path) -> None:
        self._path = home / "reserve"

    def keep(self, sample_bytes: int) -> None:
        """Make it large enough for removing someone whose samples take this much, as far as the disk allows."""
        wanted = _LEAST_BYTES + sample_bytes * 5 // 4
        with suppress(OSError), self._locked() as file:
            size = file.seek(0, os.SEEK_END)
            if size < wanted and os.fstat(file.fileno()).st_nlink == 1:
                _write_zeros(file, wanted - size)

    @contextmanager
    def lent(self, journal: Path) -> Iterator[Callable[[], None]]:
        """Goes around a transaction. Call what it gives once that has begun, and before it writes anything.

        By then SQLite has rolled back any journal that a crash left, which may be this very file.
        """
        if not os.access(self._path, os.W_OK):
            yield lambda: None
            return
        with self._locked() as file:

            def become_the_journal() -> None:
                with suppress(OSError):  # Failing that, SQLite makes a journal as usual.
                    _write_zeros(file, _BLOCK)  # SQLite takes a journal that starts with zeros for an empty one.
                    os.link(self._path, journal)

            try:
                yield become_the_journal
            finally:
                with suppress(OSError):
                    status = os.fstat(file.fileno())
                    if status.st_nlink == 1:  # SQLite is done with it, and it holds the rows that were deleted.
                        file.seek(0)
                        _write_zeros(file, status.st_size)

    @contextmanager
    def _locked(self) -> Iterator[BinaryIO]:
        with os.fdopen(open_private(self._path, os.O_RDWR), "r+b", buffering=0) as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield file


def _write_zeros(file: BinaryIO, count: int) -> None:
    while count > 0:
        count -= file.write(bytes(min(count, _BLOCK)))
    os.fsync(file.fileno())
