"""Carrying people between stores."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Option

from edgeverify.base.errors import InputError, UsageError
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, read_secret, say, say_names

PeopleFile = Annotated[Path, options.path_argument("FILE", "The people file.")]
PassphraseFile = Annotated[Path | None, options.path_option(help="Its first line is the passphrase.")]


def _passphrase(file: Path | None, *, confirm: bool) -> str:
    if file:
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
            return text.readline(4096).rstrip("\n")
    if passphrase := os.environ.get("EDGEVERIFY_PASSPHRASE"):
        return passphrase
    passphrase = read_secret("Passphrase: ")
    if confirm and sys.stdin.isatty() and passphrase != read_secret("Again: "):
        raise UsageError("the two passphrases differ; try again")
    return passphrase


def export_people(file: PeopleFile, passphrase_file: PassphraseFile = None, home: options.Home = None) -> None:
    """Write everyone's samples and cards, and the removals, to a file protected by a passphrase.

    \b
    edgeverify people export members.evp

    The passphrase is asked for, or read from EDGEVERIFY_PASSPHRASE or standard input.
    """
    from edgeverify.store import people_file

    if file.exists() and not people_file.is_people_file(file):
        raise InputError(f"{file} exists and is not a people file; choose another name")
    with options.store_from(home) as store:
        if not store.database.exists():
            raise InputError(f"there is no store in {store.home}; enrol someone first, or give --home")
        written, left_out = people_file.export_people(store, file, _passphrase(passphrase_file, confirm=True))
        if left_out:
            note(f"warning: left out {', '.join(left_out)}, who came as templates and have no samples")
        people, removals = counted(len(written), "person", "people"), counted(len(store.removals()), "removal")
        say(f"wrote {people} and {removals} to {file}")


def import_people(
    file: PeopleFile,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would change, and change nothing.")] = False,
    restore: Annotated[list[str] | None, Option(metavar="NAME", help="Bring back someone removed earlier.")] = None,
    passphrase_file: PassphraseFile = None,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Merge a people file into this store, under whichever bundle it has.

    \b
    edgeverify people import members.evp --dry-run
    """
    from edgeverify.enrolling.templates import template_of
    from edgeverify.store import people_file
    from edgeverify.verifier import Verifier

    with Verifier(options.settings_from(home, models=models)) as verifier:
        records = people_file.read_people(file, partial(_passphrase, passphrase_file, confirm=False))
        if not dry_run:
            verifier.enroller.ensure_bundle()

        def template(samples: list[bytes]) -> bytes:
            return template_of(verifier.galleries.engine(), samples)

        merge = people_file.import_people(verifier.store, records, None if dry_run else template, restore or ())
    say_names("added", merge.added)
    say_names("changed", merge.changed)
    say_names("removed", merge.removed)
    say_names("left out, removed earlier (--restore NAME brings one back)", merge.removed_earlier)
    say_names("kept, enrolled here after the file's removal", merge.enrolled_again)
    counts = f"{len(merge.added)} added, {len(merge.changed)} changed, {len(merge.removed)} removed"
    remark = " (a dry run: nothing was changed)" if dry_run else ""
    say(f"{counts} in {verifier.store.home}{remark}")
