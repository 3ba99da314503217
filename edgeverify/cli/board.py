"""Checking faces, and seeing how fast and how well that goes."""

import time
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from click import Context, argument, command, option
from click.exceptions import Exit

from edgeverify.base.decision import STAGES, Decision, Outcome
from edgeverify.base.errors import UsageError
from edgeverify.base.settings import Settings
from edgeverify.cli import options
from edgeverify.cli.output import describe, note, say, say_json, say_table


def _show_help(context: Context, _: object, wanted: bool) -> None:
    if wanted:
        print(context.get_help())
        raise Exit(2)  # From check, only an accept exits 0, even if someone's name is "--help".


@command(add_help_option=False)
@options.name
@options.paths
@options.camera
@options.device
@options.rotation
@options.fmr
@options.timeout
@option("--liveness", metavar="off|turn", help="[default: turn for a camera, off for files]")
@options.as_json
@option("--threads", metavar="N", help="Threads for the largest network.  [default: all cores]")
@options.home
@option("--help", is_flag=True, is_eager=True, expose_value=False, callback=_show_help, help="Show this message.")
def check(
    name: str | None,
    paths: tuple[str, ...],
    camera: bool,
    device: str | None,
    liveness: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Answer accept or reject. Only an accept exits 0.

    With no NAME, everyone is tried. A PATH is a photo, a video or a folder of them.

    \b
    edgeverify check noor photo.jpg
    edgeverify check noor --camera
    edgeverify check --camera --liveness off --json

    Exits 0 accept, 1 reject, 2 wrong usage, 3 no face, 4 locked, 5 unknown person, 6 error.
    """
    began, code = time.monotonic(), None
    name, files = None if name is None else options.person_name(name), options.one_source(paths, camera, device)

    def decisions() -> Iterator[Decision]:
        try:
            settings = options.settings_from(device=device, liveness=liveness, **given)
            if files:
                yield from _check_files(settings, name, files, settings.liveness if liveness else "off")
            else:
                yield _check_camera(settings, name, began)
        except UsageError:
            raise
        except Exception as error:
            yield Decision.error(error, name, str(files[0]) if files else device or "camera")

    for decision in decisions():
        if as_json:
            say_json(decision.to_json())
        else:
            say(describe(decision))
        code = code or decision.outcome.exit_code
    raise Exit(Outcome.ERROR.exit_code if code is None else code)


def _check_files(settings: Settings, name: str | None, paths: list[Path], liveness: str) -> Iterator[Decision]:
    from edgeverify.capture.files import expand
    from edgeverify.verifier import Verifier

    with Verifier(settings) as verifier:
        for path in expand(paths):
            try:
                yield verifier.check(name, path, liveness=liveness)
            except Exception as error:  # One bad file must not hide the answers for the others.
                yield Decision.error(error, name, str(path))


def _check_camera(settings: Settings, name: str | None, began: float) -> Decision:
    from edgeverify.door.control.client import ServiceClient

    if name is None:
        from edgeverify.store.people import Store

        with Store(settings.home) as store:
            store.count_for_identification()
    if service := ServiceClient.running(settings):
        return service.check(name, settings, note)
    from edgeverify.capture.camera import Camera

    with Camera(settings.device, settings.rotation) as camera:  # It opens while the models load.
        from edgeverify.verifier import Verifier

        with Verifier(settings) as verifier:
            return verifier.check_camera(name, camera, deadline=began + settings.timeout, hint=note)


@command
@argument("path", metavar="[PHOTO]", required=False, type=options.PATH)
@option("--camera", is_flag=True, help="Time a frame from the camera, and its frame rate.")
@options.device
@options.as_json
@options.home
def bench(path: Path | None, camera: bool, device: str | None, as_json: bool, home: str | None) -> None:
    """Time each stage on this machine, for each thread count, as a table to paste into a report.

    It times a drawn face, unless it is given a PHOTO or the camera.

    \b
    edgeverify bench
    edgeverify bench --camera
    """
    from edgeverify.diagnostics.bench import run_bench
    from edgeverify.door.control.client import open_camera

    options.one_source([str(path)] if path else [], camera, device)
    settings = options.settings_from(home, device=device)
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


@command
@option("--output", "-o", metavar="FILE", type=options.PATH, help="The picture.  [default: demo.png]")
def demo(output: Path | None) -> None:
    """Enrol and check a few people of the ORL set, in a scratch store. Needs no camera and no download.

    \b
    edgeverify demo
    """
    from edgeverify.base.disk import unused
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
