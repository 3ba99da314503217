"""Finding out what works, and how fast."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from edgeverify.base.decision import STAGES, Outcome
from edgeverify.base.disk import unused
from edgeverify.base.errors import StoreError
from edgeverify.base.names import without_secrets
from edgeverify.base.settings import PARSERS
from edgeverify.cli import options
from edgeverify.cli.output import note, say, say_json, say_table


def _shown(value: object) -> str:
    """A setting's value."""
    if isinstance(value, bool):
        return str(value).lower()
    if value in (None, ()):
        return "-"
    return without_secrets(" ".join(value) if isinstance(value, tuple) else str(value))


def doctor(
    snapshot: Annotated[
        Path | None, options.path_option(help="For what the camera sees; by default doctor.jpg.")
    ] = None,
    turn: Annotated[bool, Option("--turn", help="Also try the head turn.")] = False,
    device: options.Device = None,
    rotation: options.Rotation = None,
    timeout: options.Timeout = None,
    home: options.Home = None,
) -> None:
    """Check the bundle, store, false matches, permissions, camera and light, and say how to fix each fault.

    \b
    edgeverify doctor
    edgeverify doctor --turn
    """
    from edgeverify.diagnostics.doctor import examine

    snapshot = snapshot or unused(Path("doctor.jpg"))
    settings = options.settings_from(home, writes=snapshot, device=device, rotation=rotation, timeout=timeout)
    if settings.home.is_file():
        raise StoreError(f"{settings.home} is a file; give a folder as the store")
    rows = [[name, _shown(getattr(settings, name)), settings.sources.get(name, "default")] for name in PARSERS]
    say_table([["setting", "value", "from"], *rows])
    say()
    healthy = True
    for finding in examine(settings, snapshot, turn, note):
        say(f"{finding.level:<5}  {finding.part:<11}  {without_secrets(finding.text)}")
        healthy &= finding.level != "fault"
    raise Exit(0 if healthy else Outcome.ERROR.exit_code)


def bench(
    path: Annotated[Path | None, options.path_argument("PHOTO", "A picture of one face.")] = None,
    camera: Annotated[bool, Option("--camera", help="Time a frame from the camera, and its frame rate.")] = False,
    device: options.Device = None,
    as_json: options.Json = False,
    home: options.Home = None,
) -> None:
    """Time each stage on this machine, for each thread count, as a table to paste into a report.

    It times a drawn face, unless it is given a PHOTO or the camera.

    \b
    edgeverify bench
    edgeverify bench --camera
    """
    from edgeverify.diagnostics.bench import run_bench
    from edgeverify.door.control.client import open_camera

    options.one_source([str(path)] if path else [], camera, device)
    settings = options.settings_from(home, reads=[path] if path else [], device=device)
    with open_camera(settings) if camera or device else nullcontext() as source:
        result = run_bench(settings, path, source)
    if as_json:
        say_json(result)
        return
    for key, value in result["about"].items():
        say(f"- {key}: {value}")
    columns = list(result["runs"][0])
    say()
    say(f"| {' | '.join(column.replace('_', ' ') for column in columns)} |")
    say(f"|{'|'.join('-' * (len(column) + 1) + ':' for column in columns)}|")
    for run in result["runs"]:
        say(f"| {' | '.join(f'{run[column]:>{len(column)}g}' for column in columns)} |")


def demo(
    output: Annotated[
        Path | None, options.path_option("--output", "-o", help="The picture; by default demo.png.")
    ] = None,
) -> None:
    """Enrol and check a few people of the ORL set, in a scratch store. Needs no camera and no download.

    \b
    edgeverify demo
    """
    from edgeverify.diagnostics.demo import run_demo

    checks = run_demo(saved := output or unused(Path("demo.png")))
    people = len({each.claimed for each in checks})
    say(f"Enrolled {people} people from 5 photos each, with the built-in classic bundle.")
    say()
    stages = STAGES[1:]
    rows = [
        [
            each.claimed,
            each.shown,
            each.decision.outcome,
            *(f"{value:.2f}" if value is not None else "" for value in (each.decision.score, each.decision.threshold)),
            *(f"{each.decision.latency_ms[stage]:.1f}" for stage in stages),
        ]
        for each in checks
    ]
    say_table(
        [["claim", "photo of", "outcome", "score", "threshold", *(f"{s} ms" for s in stages)], *rows], range(3, 9)
    )
    say()
    for label, genuine in (("Genuine", True), ("Impostor", False)):
        tried = [each.decision.accepted for each in checks if (each.claimed == each.shown) == genuine]
        say(f"{label} attempts accepted: {sum(tried)} of {len(tried)}")
    say(f"Located and registered faces: {saved} (photos by AT&T Laboratories Cambridge)")
    say("Next, with your own face: edgeverify enroll, then edgeverify check --camera")
