"""Enrolling people, giving them cards, and carrying them between stores."""

import getpass
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from click import argument, command, option

from edgeverify.base.errors import InputError, NoFaceError, UsageError
from edgeverify.base.names import name_key
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_names

if TYPE_CHECKING:
    from edgeverify.enrolling.enrolment import Enrolment
    from edgeverify.verifier import Verifier

_passphrase_file = option(
    "--passphrase-file", metavar="FILE", type=options.PATH, help="Its first line is the passphrase."
)


@command
@options.name
@options.paths
@options.camera
@options.device
@options.rotation
@option("--add", is_flag=True, help="Add samples to someone already enrolled.")
@option("--replace", is_flag=True, help="Start again for someone already enrolled.")
@option("--people", metavar="DATA", type=options.PATH, help="A folder of one folder per person, or a CSV manifest.")
@option("--restore", is_flag=True, help="With --people: also enrol those removed earlier.")
@options.timeout
@option("--liveness", hidden=True)
@options.models
@options.home
def enroll(
    name: str | None,
    paths: tuple[str, ...],
    camera: bool,
    device: str | None,
    add: bool,
    replace: bool,
    people: Path | None,
    restore: bool,
    **given: Any,
) -> None:
    """Enrol a person from the camera or from pictures, or everyone in a folder.

    NAME is your login name, unless it is given. A PATH is a photo, a video or a folder of them.

    \b
    edgeverify enroll
    edgeverify enroll noor photos/noor/
    edgeverify enroll noor --camera --add
    edgeverify enroll --people members/
    """
    if people and (name is not None or camera or device):
        raise UsageError("--people takes its names and pictures from DATA; leave out NAME, PATH and the camera")
    if not people:
        name = options.person_name(os.environ.get("SUDO_USER") or getpass.getuser() if name is None else name)
    files = options.one_source(paths, camera, device)
    settings = options.settings_from(device=device, **given)
    from edgeverify.door.control.client import open_camera
    from edgeverify.verifier import Verifier

    with Verifier(settings) as verifier:
        if people:
            _enrol_everyone(verifier, people, add, replace, restore)
            return
        assert name is not None
        if files:
            _report(verifier.enroll(name, files, add=add, replace=replace))
        else:
            with open_camera(settings) as source:
                _report(verifier.enroll_camera(name, source, add=add, replace=replace, hint=note))
    say(f"store: {settings.home}")


def _report(enrolment: "Enrolment") -> None:
    for warning in enrolment.warnings:
        note(f"warning: {warning}")
    say(f"enrolled {enrolment.name} with {counted(enrolment.samples, 'sample')}")


def _enrol_everyone(verifier: "Verifier", data: Path, add: bool, replace: bool, restore: bool) -> None:
    from edgeverify.enrolling.roster import pictures_by_person

    if add and replace:
        raise UsageError("--add and --replace contradict each other; give one")
    everyone, failed = pictures_by_person(data), []
    for name, pictures in everyone.items():
        if (present := verifier.store.find(name)) and not (add or replace):
            say(f"kept {name}: already enrolled")
        elif not present and verifier.store.removed(name) and not restore:
            say(f"left out {name}: removed earlier; --restore enrols them again")
        else:
            try:
                _report(verifier.enroll(name, pictures, add=add, replace=replace))
            except (InputError, NoFaceError, UsageError) as error:
                say(f"failed {name}: {error}")
                failed.append(name)
    say(f"store: {verifier.store.home}")
    if failed:
        raise InputError(f"{len(failed)} of {len(everyone)} could not be enrolled; mend that and run this again")


def _read_secret(prompt: str) -> str:
    return getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


@command("add")
@argument("name")
@argument("card", required=False)
@options.home
def add_card(name: str, card: str | None, home: str | None) -> None:
    """Give a person a card. It only says who to expect: the face must still match.

    CARD is as the reader gives it; with none, it is asked for.

    \b
    edgeverify card add noor 0004518233
    """
    with options.store_from(home) as store:
        person = store.require(options.person_name(name))
        store.add_card(person.name, _read_secret("Present or type the card: ") if card is None else card)
        say(f"gave {person.name} a card in {store.home}")


@command("remove")
@argument("first", metavar="CARD|NAME")
@argument("card", required=False)
@options.home
def remove_card(first: str, card: str | None, home: str | None) -> None:
    """Withdraw a card; given a name, all of that person's cards, or only the one that follows.

    \b
    edgeverify card remove 0004518233
    edgeverify card remove noor
    """
    with options.store_from(home) as store:
        if card is not None and name_key(store.card_holder(card) or "") != name_key(store.require(first).name):
            raise UsageError(f"that is not a card of {first}; check the number")
        holder = store.remove_card(first if card is None else card)
        say(f"{holder} now has {counted(len(store.cards(holder)), 'card')} in {store.home}")


def _passphrase(file: Path | None, *, confirm: bool) -> str:
    if file:
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as text:
            return text.readline(4096).rstrip("\n")
    if passphrase := os.environ.get("EDGEVERIFY_PASSPHRASE"):
        return passphrase
    passphrase = _read_secret("Passphrase: ")
    if confirm and sys.stdin.isatty() and passphrase != _read_secret("Again: "):
        raise UsageError("the two passphrases differ; try again")
    return passphrase


@command("export")
@argument("file", type=options.PATH)
@_passphrase_file
@options.home
def export_people(file: Path, passphrase_file: Path | None, home: str | None) -> None:
    """Write everyone's samples and cards, and the removals, to a file protected by a passphrase.

    \b
    edgeverify people export members.evp

    The passphrase is asked for, or read from EDGEVERIFY_PASSPHRASE or standard input.
    """
    from edgeverify.store import people_file as transfer

    if file.exists() and not transfer.is_people_file(file):
        raise InputError(f"{file} exists and is not a people file; choose another name")
    with options.store_from(home) as store:
        if not store.database.exists():
            raise InputError(f"there is no store in {store.home}; enrol someone first, or give --home")
        written, left_out = transfer.export_people(store, file, _passphrase(passphrase_file, confirm=True))
        if left_out:
            note(f"warning: left out {', '.join(left_out)}, who came as templates and have no samples")
        people, removals = counted(len(written), "person", "people"), counted(len(store.removals()), "removal")
        say(f"wrote {people} and {removals} to {file}")


@command("import")
@argument("file", type=options.PATH)
@option("--dry-run", is_flag=True, help="Say what would change, and change nothing.")
@option("--restore", metavar="NAME", multiple=True, help="Bring back someone removed earlier.")
@_passphrase_file
@options.models
@options.home
def import_people(
    file: Path, dry_run: bool, restore: tuple[str, ...], passphrase_file: Path | None, **given: Any
) -> None:
    """Merge a people file into this store, under whichever bundle it has.

    \b
    edgeverify people import members.evp --dry-run
    """
    from edgeverify.enrolling.templates import template_of
    from edgeverify.store import people_file as transfer
    from edgeverify.verifier import Verifier

    with Verifier(options.settings_from(**given)) as verifier:
        records = transfer.read_people(file, partial(_passphrase, passphrase_file, confirm=False))
        if not dry_run:
            verifier.enroller.ensure_bundle()

        def template(samples: list[bytes]) -> bytes:
            return template_of(verifier.galleries.engine(), samples)

        merge = transfer.import_people(verifier.store, records, None if dry_run else template, restore)
    say_names("added", merge.added)
    say_names("changed", merge.changed)
    say_names("removed", merge.removed)
    say_names("left out, removed earlier (--restore NAME brings one back)", merge.removed_earlier)
    say_names("kept, enrolled here after the file's removal", merge.enrolled_again)
    counts = f"{len(merge.added)} added, {len(merge.changed)} changed, {len(merge.removed)} removed"
    say(f"{counts} in {verifier.store.home}" + " (a dry run: nothing was changed)" * dry_run)
