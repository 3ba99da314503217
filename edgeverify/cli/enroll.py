"""Enrolling people."""

import getpass
import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeverify.base.errors import InputError, NoFaceError, UsageError
from edgeverify.base.names import name_key
from edgeverify.capture.files import expand
from edgeverify.cli import options
from edgeverify.cli.output import counted, note, say

if TYPE_CHECKING:
    from edgeverify.enrolling.enrolment import EnrolmentResult
    from edgeverify.verifier import Verifier


def enroll(
    name: options.OptionalName = None,
    paths: options.Paths = None,
    camera: options.Camera = False,
    device: options.Device = None,
    rotation: options.Rotation = None,
    add: Annotated[bool, Option("--add", help="Add samples to someone already enrolled.")] = False,
    replace: Annotated[bool, Option("--replace", help="Start again for someone already enrolled.")] = False,
    force: Annotated[
        bool, Option("--force", help="With --add: take samples that a door would refuse, after a change of looks.")
    ] = False,
    people: Annotated[
        Path | None, options.path_option(metavar="DATA", help="A folder of one folder per person, or a CSV manifest.")
    ] = None,
    restore: Annotated[bool, Option("--restore", help="With --people: also enrol those removed earlier.")] = False,
    timeout: options.Timeout = None,
    liveness: Annotated[str | None, Option(hidden=True)] = None,
    models: options.Models = None,
    home: options.Home = None,
) -> None:
    """Enrol a person from the camera or from pictures, or everyone in a folder.

    NAME is your login name, unless it is given.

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
    files = expand(options.one_source(paths, camera, device))
    everyone = _read_roster(people) if people else {}
    reads = itertools.chain(files, *everyone.values())
    settings = options.settings_from(
        home, reads=reads, device=device, rotation=rotation, timeout=timeout, liveness=liveness, models=models
    )
    from edgeverify.door.control.client import open_camera
    from edgeverify.verifier import Verifier

    with Verifier(settings) as verifier:
        if people:
            _enrol_everyone(verifier, everyone, add, replace, force, restore)
            return
        assert name is not None
        if files:
            _report(verifier.enroll(name, files, add=add, replace=replace, force=force))
        else:
            with open_camera(settings) as source:
                _report(verifier.enroll_camera(name, source, add=add, replace=replace, force=force, hint=note))
    say(f"store: {settings.home}")


def _read_roster(data: Path) -> dict[str, list[Path]]:
    from edgeverify.enrolling.roster import pictures_by_person

    return pictures_by_person(data)


def _report(enrolment: "EnrolmentResult") -> None:
    for warning in enrolment.warnings:
        note(f"warning: {warning}")
    say(f"enrolled {enrolment.name} with {counted(enrolment.samples, 'sample')}")


def _enrol_everyone(
    verifier: "Verifier", everyone: dict[str, list[Path]], add: bool, replace: bool, force: bool, restore: bool
) -> None:
    from edgeverify.enrolling.enrolment import refuse_both

    refuse_both(add, replace)  # Once, and not as a failure of each person.
    failed, held = [], {name_key(person.name) for person in verifier.store.people(held=True)}
    for name, pictures in everyone.items():
        if (present := verifier.store.find(name)) and not (add or replace):
            say(f"kept {name}: already enrolled")
        elif name_key(name) in held:
            say(f"left out {name}: held; see: edgeverify list")
        elif not present and verifier.store.removed(name) and not restore:
            say(f"left out {name}: removed earlier; --restore enrols them again")
        else:
            try:
                adding = add and present is not None
                _report(verifier.enroll(name, pictures, add=adding, replace=replace, force=force and adding))
            except (InputError, NoFaceError, UsageError) as error:
                say(f"failed {name}: {error}")
                failed.append(name)
    say(f"store: {verifier.store.home}")
    if failed:
        raise InputError(f"{len(failed)} of {len(everyone)} could not be enrolled; mend that and run this again")
