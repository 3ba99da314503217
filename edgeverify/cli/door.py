"""Running a door, and finding out why it doesn't."""

import os
import pwd
import signal
from contextlib import suppress
from pathlib import Path
from typing import Any

from click import command, option
from click.exceptions import Exit

from edgeverify.base.decision import Outcome
from edgeverify.base.errors import StoreError
from edgeverify.base.names import without_secrets
from edgeverify.base.settings import FROM_ENVIRONMENT, PARSERS, Settings
from edgeverify.cli import options
from edgeverify.cli.output import note, say, say_json, say_table


def _become_owner(settings: Settings) -> None:
    """The store's owner can edit its config.toml, so root must not run the commands in it."""
    if os.geteuid() == 0 and settings.home.is_dir() and (place := settings.home.stat()).st_uid != 0:
        groups = [place.st_gid]
        with suppress(KeyError):
            groups = os.getgrouplist(pwd.getpwuid(place.st_uid).pw_name, place.st_gid)
        os.setgroups(groups)
        os.setgid(place.st_gid)
        os.setuid(place.st_uid)


@command
@options.device
@options.rotation
@option("--reader", metavar="SPEC", help="stdin, /dev/input/NAME or /dev/ttyUSB0@9600.")
@option("--walk-up", is_flag=True, help="Start an attempt for each face that comes and stays.")
@options.home
def serve(walk_up: bool, **given: Any) -> None:
    """Run the door: keep the camera and models warm, and print events as JSON.

    \b
    edgeverify serve --reader stdin
    edgeverify serve --device pi --walk-up

    The rate, liveness, relay and commands of door attempts come from config.toml alone.
    """
    from edgeverify.door.service import DoorService
    from edgeverify.verifier import Verifier

    environment = set(FROM_ENVIRONMENT) - {"fmr", "liveness"}
    settings = options.settings_from(environment=environment, walk_up=walk_up or None, **given)
    _become_owner(settings)

    def emit(event: dict[str, Any]) -> None:
        with suppress(OSError):  # A full disk or a closed pipe under the events must not stop the door.
            say_json(event)

    with Verifier(settings) as verifier:
        service = DoorService(verifier, emit)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: service.stop())
        service.run()


@command("relay-off")
@options.home
def relay_off(home: str | None) -> None:
    """Switch the relay off. systemd runs this after the service stops, however it stopped.

    \b
    edgeverify relay-off
    """
    from edgeverify.door.outputs.lines import Relay

    settings = options.settings_from(home)
    _become_owner(settings)
    if settings.relay:
        Relay(settings.relay, settings.relay_active_low, settings.pulse).close()
    say(f"the relay {settings.relay} is off" if settings.relay else "no relay is set")


@command
@option("--snapshot", metavar="FILE", type=options.PATH, help="For what the camera sees.  [default: doctor.jpg]")
@option("--turn", is_flag=True, help="Also try the head turn.")
@options.device
@options.rotation
@options.timeout
@options.home
def doctor(snapshot: Path | None, turn: bool, **given: Any) -> None:
    """Check the bundle, store, permissions, camera, light and face size, and say how to fix each fault.

    \b
    edgeverify doctor
    edgeverify doctor --turn
    """
    from edgeverify.diagnostics.doctor import examine

    settings = options.settings_from(**given)
    if settings.home.is_file():
        raise StoreError(f"{settings.home} is a file; give a folder as the store")
    rows = [["setting", "value", "from"]]
    for name in PARSERS:
        value = getattr(settings, name)
        shown = (
            " ".join(value) if isinstance(value, tuple) else str(value).lower() if isinstance(value, bool) else value
        )
        rows.append(
            [name, "-" if shown in (None, "") else without_secrets(str(shown)), settings.sources.get(name, "default")]
        )
    say_table(rows)
    say()
    healthy = True
    for finding in examine(settings, snapshot, turn, note):
        say(f"{finding.level:<5}  {finding.part:<11}  {without_secrets(finding.text)}")
        healthy &= finding.level != "fault"
    raise Exit(0 if healthy else Outcome.ERROR.exit_code)
