"""Running a door."""

import json
import os
import pwd
import signal
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeverify.base.settings import FROM_ENVIRONMENT, Settings
from edgeverify.cli import options
from edgeverify.cli.output import say

if TYPE_CHECKING:
    from edgeverify.door.events import Event


def _become_owner(settings: Settings) -> None:
    """The store's owner can edit its config.toml, so root must not run the commands in it."""
    if os.geteuid() == 0 and settings.home.is_dir() and (place := settings.home.stat()).st_uid != 0:
        groups = [place.st_gid]
        with suppress(KeyError):
            groups = os.getgrouplist(pwd.getpwuid(place.st_uid).pw_name, place.st_gid)
        os.setgroups(groups)
        os.setgid(place.st_gid)
        os.setuid(place.st_uid)


def _print_event(event: "Event") -> None:
    # Not through sys.stdout: if nobody reads, this thread would hold its lock, and the program could never exit.
    with suppress(OSError), open(sys.stdout.fileno(), "wb", closefd=False) as output:
        output.write(json.dumps(event.to_json()).encode() + b"\n")


def serve(
    device: options.Device = None,
    rotation: options.Rotation = None,
    reader: Annotated[str | None, Option(metavar="SPEC", help="stdin, /dev/input/NAME or /dev/ttyUSB0@9600.")] = None,
    walk_up: Annotated[bool, Option("--walk-up", help="Start an attempt for each face that comes and stays.")] = False,
    home: options.Home = None,
) -> None:
    """Run the door: keep the camera and models warm, and print events as JSON.

    \b
    edgeverify serve --reader stdin
    edgeverify serve --device pi --walk-up

    The rate, liveness, relay and commands of door attempts come from config.toml alone.
    """
    from edgeverify.door.assembly import assembled
    from edgeverify.verifier import Verifier

    environment = set(FROM_ENVIRONMENT) - {"fmr", "liveness"}
    settings = options.settings_from(
        home, environment, device=device, rotation=rotation, reader=reader, walk_up=walk_up or None
    )
    _become_owner(settings)

    with Verifier(settings) as verifier, assembled(verifier, _print_event) as service:
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: service.stop())
        service.run()


def relay_off(home: options.Home = None) -> None:
    """Switch the relay off. systemd runs this after the service stops, however it stopped.

    \b
    edgeverify relay-off
    """
    from edgeverify.door.outputs.lines import open_line

    settings = options.settings_from(home)
    _become_owner(settings)
    if settings.relay:
        open_line(settings.relay, settings.relay_active_low).close()
    say(f"the relay {settings.relay} is off" if settings.relay else "no relay is set")
