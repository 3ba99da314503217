"""Writing files so that they are private, and whole or absent."""

import fcntl
import itertools
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path


def make_private(descriptor: int, folder: Path) -> None:
    """For the owner alone, under any umask. What root makes in someone's private folder is theirs."""
    os.fchmod(descriptor, 0o600)
    place = folder.stat()
    if os.geteuid() == 0 and place.st_uid != 0:
        os.fchown(descriptor, place.st_uid, place.st_gid)


def open_private(path: Path, flags: int) -> int:
    """A descriptor of the file, which is made if it is not there."""
    try:
        return os.open(path, flags | os.O_NOFOLLOW)
    except FileNotFoundError:
        descriptor = os.open(path, flags | os.O_NOFOLLOW | os.O_CREAT, 0o600)
        make_private(descriptor, path.parent)
        return descriptor


def is_unfinished(name: str) -> bool:
    """Whether this is a file that `write_atomically` is writing, or was when it crashed."""
    return name.startswith(".") and name.endswith(".part")


def write_atomically(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write a private file, which a crash leaves either as it was or whole."""
    temporary = path.parent / f".{os.urandom(6).hex()}.part"
    try:
        with os.fdopen(open_private(temporary, os.O_WRONLY), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        if temporary.exists():
            temporary.unlink()
    with _opened(path.parent) as folder:
        os.fsync(folder)


def make_private_folder(path: Path) -> None:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    path.chmod(0o700)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """One process at a time, for a moment."""
    with _opened(folder) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield


@contextmanager
def _opened(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "edgeverify"


def unused(path: Path) -> Path:
    """The path, numbered if need be, so that a default name never overwrites anything."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(each for each in itertools.chain([path], numbered) if not each.exists())
