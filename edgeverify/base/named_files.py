"""The files that a user names. Those named by root stay within reach after the program has given root up."""

import errno
import os
import resource
import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import InputError

_LENGTH = struct.Struct("<Q")
_kept_open: dict[Path, int] = {}
_writers: dict[Path, tuple[int, int]] = {}
"""For each file, the process that waits to write it, and the pipe to that process."""


def kept_or_opened(path: Path) -> BinaryIO:
    """The file, from its start."""
    if path not in _kept_open:
        return path.open("rb")
    os.lseek(_kept_open[path], 0, os.SEEK_SET)
    return os.fdopen(os.dup(_kept_open[path]), "rb")


def open_input(path: Path) -> BinaryIO:
    """The same for a regular file only, with a message for each fault."""
    try:
        if path not in _kept_open and not path.is_file():
            raise InputError(f"{path} is not a file; check the path")
        return kept_or_opened(path)
    except OSError as error:
        raise InputError(f"{path} can't be read: {error.strerror}; check its permissions") from error


def exists(path: Path) -> bool:
    return path in _kept_open or os.path.exists(path)  # noqa: PTH110 - Path's own raises in a closed folder.


def size_of(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size


def write_output(path: Path, chunks: Iterable[bytes]) -> None:
    """A private file, which is written whole or not at all."""
    if path not in _writers:
        write_atomically(path, chunks)
        return
    writer, pipe = _writers.pop(path)
    try:
        with suppress(BrokenPipeError), os.fdopen(pipe, "wb") as file:
            for chunk in filter(None, chunks):
                file.write(_LENGTH.pack(len(chunk)) + chunk)
            file.write(_LENGTH.pack(0))
    finally:
        failure = os.waitstatus_to_exitcode(os.waitpid(writer, 0)[1])
    if failure:
        raise OSError(failure, os.strerror(abs(failure)), str(path))


def keep_readable(paths: Iterable[Path]) -> None:
    """Opens them now, for `open_input`. One that can't be opened is reported when it is read."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    for path in paths:
        with suppress(OSError):
            if path.is_file():
                _kept_open[path] = os.open(path, os.O_RDONLY)


def keep_writable(path: Path) -> None:
    """Leaves a process behind that does one thing: it writes this file, with what `write_output` is given."""
    source, pipe = os.pipe()
    if writer := os.fork():
        os.close(source)
        _writers[path] = writer, pipe
        return
    failure = errno.EIO
    try:
        os.close(pipe)
        with os.fdopen(source, "rb") as file:
            if file.peek(1):
                write_atomically(path, _received(file))
        failure = 0
    except OSError as error:
        failure = error.errno or failure
    finally:
        os._exit(failure)


def _received(pipe: BinaryIO) -> Iterator[bytes]:
    """Raises if the sender stops before the end mark, so that no part of a file replaces a whole one."""
    while length := _LENGTH.unpack(pipe.read(_LENGTH.size))[0]:
        yield pipe.read(length)
