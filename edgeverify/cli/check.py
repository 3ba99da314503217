"""Checking a face."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from typer import Context, Exit, Option

from edgeverify.base.decision import Decision, LivenessMode, Outcome
from edgeverify.base.errors import UsageError
from edgeverify.base.settings import Settings
from edgeverify.capture.files import expand
from edgeverify.cli import options
from edgeverify.cli.output import describe, note, say, say_json


def _show_help(context: Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        context.get_help()  # It prints the page itself.
        raise Exit(2)  # From check, only an accept exits 0, even if someone's name is "--help".


def check(
    name: options.OptionalName = None,
    paths: options.Paths = None,
    camera: options.Camera = False,
    device: options.Device = None,
    rotation: options.Rotation = None,
    fmr: options.Fmr = None,
    timeout: options.Timeout = None,
    liveness: Annotated[
        LivenessMode | None,
        Option(
            metavar="|".join(LivenessMode),
            parser=options.setting("liveness"),
            help="By default turn for a camera, and off for files.",
        ),
    ] = None,
    as_json: options.Json = False,
    threads: Annotated[
        int | None,
        Option(metavar="N", parser=options.setting("threads"), help="For the largest network; by default all cores."),
    ] = None,
    home: options.Home = None,
    _help: Annotated[bool, Option("--help", is_eager=True, callback=_show_help, help="Show this message.")] = False,
) -> None:
    """Answer accept or reject. Only an accept exits 0.

    With no NAME, everyone is tried.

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
            pictures = expand(files)
            settings = options.settings_from(
                home,
                reads=pictures,
                device=device,
                rotation=rotation,
                fmr=fmr,
                timeout=timeout,
                liveness=liveness,
                threads=threads,
            )
            if files:
                yield from _check_files(settings, name, pictures)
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


def _check_files(settings: Settings, name: str | None, paths: list[Path]) -> Iterator[Decision]:
    from edgeverify.verifier import Verifier

    with Verifier(settings) as verifier:
        for path in paths:
            try:
                yield verifier.check(name, path)
            except Exception as error:  # One bad file must not hide the answers for the others.
                yield Decision.error(error, name, str(path))


def _check_camera(settings: Settings, name: str | None, began: float) -> Decision:
    from edgeverify.door.control.client import ServiceClient

    if name is None:
        from edgeverify.store.people import Store

        with Store(settings.home, settings.key_file) as store:
            store.count_for_identification()
    if service := ServiceClient.running(settings):
        return service.check(name, settings, note)
    from edgeverify.capture.camera import Camera

    with Camera(settings.device, settings.rotation) as camera:  # It opens while the models load.
        from edgeverify.verifier import Verifier

        with Verifier(settings) as verifier:
            return verifier.check_camera(name, camera, deadline=began + settings.timeout, hint=note)
