"""Enrolling people, giving them cards, and carrying them between stores."""

import getpass
import os
import sys
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say, say_names
from edgeverify.errors import InputError, NoFaceError, UsageError
from edgeverify.names import name_key

if TYPE_CHECKING:
    from edgeverify.enrolment import Enrolment
    from edgeverify.verifier import Verifier

PassphraseFile = Annotated[Path | None, Option(help="A file whose first line is the passphrase.")]


def enroll(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="[default: your login name]")] = None,
    paths: Annotated[list[str] | None, Argument(metavar="[PATH]...", help="Photos, videos or folders.")] = None,
    camera: options.UseCamera = False,
    device: options.Device = None,
    rotation: options.Rotation = None,
    add: Annotated[bool, Option("--add", help="Add samples to someone already enrolled.")] = False,
    replace: Annotated[bool, Option("--replace", help="Start again for someone already enrolled.")] = False,
    people: Annotated[Path | None, Option(metavar="DATA", help="A folder of one folder per person, or a CSV.")] = None,
    restore: Annotated[bool, Option("--restore", help="With --people: also enrol those removed earlier.")] = False,
    timeout: options.Timeout = None,
    liveness: Annotated[str | None, Option(hidden=True)] = None,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Enrol a person from the camera or from pictures, or everyone in a folder.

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
    settings = options.settings_from(
        home, device=device, rotation=rotation, timeout=timeout, liveness=liveness, models=models
    )
    from edgeverify.door.client import open_camera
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
    from edgeverify.dataset import pictures_by_person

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


def add_card(
    name: str,
    card: Annotated[str | None, Argument(help="As the reader gives it; with none, it is asked for.")] = None,
    home: options.Home = None,
) -> None:
    """Give a person a card. It only says who to expect: the face must still match.

    \b
    edgeverify card add noor 0004518233
    """
    with options.store_from(home) as store:
        person = store.require(options.person_name(name))
        store.add_card(person.name, _read_secret("Present or type the card: ") if card is None else card)
        say(f"gave {person.name} a card in {store.home}")


def remove_card(
    first: Annotated[str, Argument(metavar="CARD|NAME", help="A card, or a name for all of that person's cards.")],
    card: Annotated[str | None, Argument(metavar="[CARD]", help="After a name: only this card of theirs.")] = None,
    home: options.Home = None,
) -> None:
    """Withdraw a card.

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


def export_people(file: Path, passphrase_file: PassphraseFile = None, home: options.Home = None) -> None:
    """Write everyone's samples and cards, and the removals, to a file protected by a passphrase.

    \b
    edgeverify people export members.evp

    The passphrase is asked for, or read from EDGEVERIFY_PASSPHRASE or standard input.
    """
    from edgeverify.store import transfer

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


def import_people(
    file: Path,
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
    from edgeverify.enrolment import template_of
    from edgeverify.store import transfer
    from edgeverify.verifier import Verifier

    with Verifier(options.settings_from(home, models=models)) as verifier:
        records = transfer.read_people(file, partial(_passphrase, passphrase_file, confirm=False))
        if not dry_run:
            verifier.ensure_bundle()

        def template(samples: list[bytes]) -> bytes:
            return template_of(verifier.galleries.engine(), samples)

        merge = transfer.import_people(verifier.store, records, None if dry_run else template, restore or [])
    say_names("added", merge.added)
    say_names("changed", merge.changed)
    say_names("removed", merge.removed)
    say_names("left out, removed earlier (--restore NAME brings one back)", merge.removed_earlier)
    say_names("kept, enrolled here after the file's removal", merge.enrolled_again)
    counts = f"{len(merge.added)} added, {len(merge.changed)} changed, {len(merge.removed)} removed"
    say(f"{counts} in {verifier.store.home}" + " (a dry run: nothing was changed)" * dry_run)
