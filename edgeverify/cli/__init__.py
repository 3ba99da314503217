"""The command line. Only this package prints and exits; each command imports what it needs when it runs."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

import typer
import typer.main

from edgeverify import __version__
from edgeverify.base.decision import Outcome
from edgeverify.base.errors import NoFaceError, UnknownPersonError, UsageError, explain
from edgeverify.cli import bundles, cards, check, diagnostics, door, enroll, log, options, people, transfer, workstation
from edgeverify.cli.output import note, say, warnings_sent_to

USAGE, INTERRUPTED = 2, 130
_EXIT_CODES: dict[type, int] = {
    UsageError: USAGE,
    NoFaceError: Outcome.NO_FACE.exit_code,
    UnknownPersonError: Outcome.UNKNOWN_PERSON.exit_code,
}


_START, _PEOPLE, _DOOR, _BUNDLES, _TRYING = "Start here", "People", "The door", "Bundles and studies", "Trying it out"
app = typer.Typer()


def _show_version(context: typer.Context, wanted: bool) -> None:
    if wanted and not context.resilient_parsing:
        say(f"edgeverify {__version__}")
        raise typer.Exit


@app.callback(invoke_without_command=True)
def _before_any_command(
    context: typer.Context,
    home: options.Home = None,
    _version: Annotated[
        bool, typer.Option("--version", is_eager=True, callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Verify faces on a small board. Start with: edgeverify enroll, then: edgeverify check"""
    options.shared_home.set(home)
    if context.invoked_subcommand not in ("export", "study"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Only fitting uses its threads, which spin as they start.
    if context.invoked_subcommand is None:
        context.get_help()  # It prints the page itself.
        raise typer.Exit(USAGE)


def _add_group(name: str, task: str, summary: str, commands: dict[str, Callable[..., None]]) -> None:
    group = typer.Typer(help=summary)
    for verb, command in commands.items():
        group.command(verb)(command)
    app.add_typer(group, name=name, rich_help_panel=task)


app.command(rich_help_panel=_START)(enroll.enroll)
app.command(rich_help_panel=_START, add_help_option=False)(check.check)
app.command("list", rich_help_panel=_PEOPLE)(people.list_people)
app.command(rich_help_panel=_PEOPLE)(people.remove)
app.command(rich_help_panel=_DOOR)(door.serve)
app.command(rich_help_panel=_DOOR)(diagnostics.doctor)
app.command(rich_help_panel=_DOOR)(log.log)
app.command(rich_help_panel=_DOOR)(people.unlock)
app.command(rich_help_panel=_DOOR)(door.relay_off)
app.command(rich_help_panel=_BUNDLES)(workstation.export)
app.command(rich_help_panel=_BUNDLES)(workstation.evaluate)
app.command(rich_help_panel=_BUNDLES)(workstation.study)
app.command(rich_help_panel=_TRYING)(diagnostics.demo)
app.command(rich_help_panel=_TRYING)(diagnostics.bench)
_add_group("card", _PEOPLE, "Give or withdraw cards.", {"add": cards.add_card, "remove": cards.remove_card})
_add_group(
    "people",
    _PEOPLE,
    "Carry people between stores.",
    {"export": transfer.export_people, "import": transfer.import_people},
)
_add_group(
    "bundle", _BUNDLES, "Install or show the bundle.", {"install": bundles.install_bundle, "show": bundles.show_bundle}
)


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit code. Whatever goes wrong is one line, and never 0."""
    try:
        with warnings_sent_to(note):
            code = typer.main.get_command(app).main(arguments, "edgeverify", standalone_mode=False) or 0
        sys.stdout.flush()
        return code
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except typer.TyperException as error:
        where = context.command_path if (context := getattr(error, "ctx", None)) else "edgeverify"
        note(f"error: {error.format_message().rstrip('.?')}; see: {where} --help")
        return USAGE
    except SystemExit as stop:  # How typer ends shell completion, which must never pass for an accept.
        return 0 if stop.code == 0 and "check" not in arguments else Outcome.ERROR.exit_code
    except BrokenPipeError:  # Whoever read the output has gone.
        return Outcome.ERROR.exit_code
    except Exception as error:
        note(f"error: {explain(error)}")
        return _EXIT_CODES.get(type(error), Outcome.ERROR.exit_code)


def _open_missing_streams() -> None:
    """Or the first file that is opened, which may be the relay's, would get what is meant for them."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115 - It stays open until the exit.


def main() -> NoReturn:
    _open_missing_streams()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    code = run(sys.argv[1:])
    if "joblib" in sys.modules:  # Its workers are stopped by the interpreter's orderly exit.
        sys.exit(code)
    # Everything is saved and closed. Unloading the libraries takes time, and can crash under a stuck camera thread.
    with suppress(OSError):
        sys.stdout.flush()
        sys.stderr.flush()
    os._exit(code)
