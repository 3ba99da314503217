"""Carrying people between stores."""

import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeverify.base.errors import InputError, UsageError
from edgeverify.base.names import name_key
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, read_secret, report_doubts, say, say_names
from edgeverify.store.people import Store

if TYPE_CHECKING:
    from edgeverify.enrolling.merge import Merge

PeopleFile = Annotated[Path, options.path_argument("FILE", "The people file.")]
PassphraseFile = Annotated[Path | None, options.path_option(help="Its first line is the passphrase.")]


def _first_line(file: Path | None) -> str | None:
    if file is None:
        return None
    with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
        return text.readline(4096).rstrip("\n")


def _passphrase(given: str | None, *, confirm: bool) -> str:
    if given is not None:
        return given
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
    given, settings = _first_line(passphrase_file), options.settings_from(home, writes=file)
    with Store(settings.home, settings.key_file) as store:
        if not store.database.exists():
            raise InputError(f"there is no store in {store.home}; enrol someone first, or give --home")
        people_file.write_people(store, file, _passphrase(given, confirm=True))
        people = store.people()
        if left_out := [person.name for person in people if not person.samples]:
            note(f"warning: left out {', '.join(left_out)}, who came as templates and have no samples")
        say(f"wrote {counted(len(people) - len(left_out), 'person', 'people')}, and every removal, to {file}")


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
    from edgeverify.enrolling.merge import merge_people
    from edgeverify.store.people_file import read_people
    from edgeverify.verifier import Verifier

    given = _first_line(passphrase_file)
    with Verifier(options.settings_from(home, reads=[file], models=models)) as verifier:
        parts = read_people(file, partial(_passphrase, given, confirm=False))
        if not dry_run:
            verifier.enroller.ensure_bundle()
        merge = merge_people(verifier.store, verifier.galleries.engine(), parts, restore or (), dry_run=dry_run)
        members = {name_key(name) for name in [*merge.added, *(person.name for person in verifier.store.people())]}
    _report(merge)
    for name in (name for name in restore or () if name_key(name) not in members):
        note(f"warning: {name} was not restored: the file has nobody of that name, and nobody is held under it")
    counts = f"{len(merge.added)} added, {len(merge.changed)} changed, {len(merge.removed) + len(merge.held)} removed"
    remark = " (a dry run: nothing was changed)" if dry_run else ""
    say(f"{counts} in {verifier.store.home}{remark}")
    if merge.clashes:
        raise InputError(
            f"{file} has another face under the name of {', '.join(merge.clashes)}, as far as a door could tell, and "
            "only that was refused; at one of the two stores, remove them, and enrol them under another name"
        )


def _report(merge: "Merge") -> None:
    say_names("added", merge.added)
    say_names("changed", merge.changed)
    say_names("  new samples", merge.new_samples)
    say_names("  a card given", merge.cards_given)
    say_names("  a card withdrawn", merge.cards_withdrawn)
    say_names("removed", merge.removed + merge.held)
    say_names("left out, removed earlier (--restore NAME brings one back)", merge.removed_earlier)
    for name in merge.namesakes:
        note(f"warning: another {name} was removed, who had been enrolled separately; the one here stays")
    for name in merge.rivals:
        note(f"warning: the samples of {name} were replaced at two stores, and one set is used; --replace settles it")
    report_doubts(merge.held, merge.shared_cards)
