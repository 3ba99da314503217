"""Running a door."""

import json
import signal
import sys
from contextlib import closing, suppress
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Option

from edgeverify.base.settings import FROM_ENVIRONMENT
from edgeverify.cli import options
from edgeverify.cli.output import say, warnings_sent_to

if TYPE_CHECKING:
    from edgeverify.door.events import Event


def _write_line(descriptor: int, line: str) -> None:
    # Not through sys.stdout or sys.stderr: if nobody reads, this thread would hold their lock, and stop the exit.
    with suppress(OSError), open(descriptor, "wb", closefd=False) as output:
        output.write(line.encode(errors="backslashreplace") + b"\n")


def _print_event(event: "Event") -> None:
    _write_line(sys.stdout.fileno(), json.dumps(event.to_json()))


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
    from edgeverify.door.events import Sink
    from edgeverify.verifier import Verifier

    environment = set(FROM_ENVIRONMENT) - {"fmr", "liveness"}
    settings = options.settings_from(
        home, environment, device=device, rotation=rotation, reader=reader, walk_up=walk_up or None
    )
    with (
        closing(Sink(partial(_write_line, sys.stderr.fileno()))) as warnings,
        warnings_sent_to(warnings.put),
        Verifier(settings) as verifier,
        assembled(verifier, _print_event) as service,
    ):
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            signal.signal(number, lambda *_: service.stop())
        service.run()


def relay_off(home: options.Home = None) -> None:
    """Switch the relay off. systemd runs this after the service stops, however it stopped.

    It uses the line that the service last claimed, so a mistake in config.toml can't keep the door open.

    \b
    edgeverify relay-off
    """
    from edgeverify.door.claim import Claim, last_claim
    from edgeverify.door.outputs.lines import open_line

    claim = last_claim(options.find_store(home)) or Claim.of(options.settings_from(home))
    if claim:
        open_line(claim.relay, claim.active_low).close()
    say(f"the relay {claim.relay} is off" if claim else "no relay is set")
