"""Giving up root for the store's owner.

The owner can edit the store's config.toml and its bundle, so root must act on neither. All that it keeps of its rights
is the files that were named on the command line.
"""

import importlib
import os
import pwd
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edgeverify.base.named_files import keep_readable, keep_writable

_LOADED_LATE = (
    "edgeverify.diagnostics.doctor",
    "edgeverify.diagnostics.bench",
    "edgeverify.door.assembly",
    "edgeverify.enrolling.merge",
    "edgeverify.enrolling.roster",
    "edgeverify_export.bundling.shipped",
    "ai_edge_litert.interpreter",
    "difflib",
    "email.parser",
    "encodings.cp437",
    "encodings.raw_unicode_escape",
    "encodings.utf_8_sig",
    "gpiod",
    "numpy.ma",
    "pi_heif",
    "PIL.ImageOps",
)


def is_someone_elses(home: Path) -> bool:
    """Whether this is root, and the store another user's."""
    return os.geteuid() == 0 and home.is_dir() and home.stat().st_uid != 0


def become_owner(home: Path, reads: Iterable[Path] = (), writes: Path | None = None) -> None:
    """For good: there is no way back."""
    place = home.stat()
    group, groups = place.st_gid, [place.st_gid]
    with suppress(KeyError):
        owner = pwd.getpwuid(place.st_uid)
        group, groups = owner.pw_gid, os.getgrouplist(owner.pw_name, owner.pw_gid)
    if writes:
        keep_writable(writes)
    keep_readable(reads)
    os.setgroups(groups)
    os.setgid(group)
    if not _can_read_the_program(place.st_uid):
        _load_the_program()
    os.setuid(place.st_uid)


def _can_read_the_program(user: int) -> bool:
    """Not if Python or edgeverify is installed in someone's private home."""
    os.seteuid(user)
    try:
        return all(os.access(path, os.R_OK, effective_ids=True) for path in (os.__file__, sys.prefix, __file__))
    finally:
        os.seteuid(0)


def _load_the_program() -> None:
    import PIL.Image

    PIL.Image.init()
    for name in _LOADED_LATE:
        with suppress(ModuleNotFoundError):
            importlib.import_module(name)
