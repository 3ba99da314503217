"""The command line. Only this package prints and exits; each command imports what it needs when it runs."""

import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

import typer

from edgeverify.cli import board, door, people, records, workstation
from edgeverify.cli.options import Home, shared_home
from edgeverify.cli.output import WarningPrinter, note
from edgeverify.decision import Outcome
from edgeverify.errors import NoFaceError, UnknownPersonError, UsageError, explain

USAGE, INTERRUPTED = 2, 130
_EXIT_CODES: dict[type, int] = {
    UsageError: USAGE,
    NoFaceError: Outcome.NO_FACE.exit_code,
    UnknownPersonError: Outcome.UNKNOWN_PERSON.exit_code,
}


def _group(help_text: str) -> typer.Typer:
    return typer.Typer(help=help_text, add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


app = _group("Verify faces on a small board. Start with: edgeverify enroll, then: edgeverify check")
bundle, card, transfer = (
    _group("Install or show the bundle."),
    _group("Give or withdraw cards."),
    _group("Carry people between stores."),
)

app.command()(people.enroll)
app.command(add_help_option=False)(board.check)
app.command("list")(records.list_people)
for command in (records.remove, records.unlock, records.log, door.serve, door.doctor, board.bench, board.demo):
    app.command()(command)
app.command("relay-off")(door.relay_off)
for task in (workstation.export, workstation.evaluate, workstation.study):
    app.command()(task)
bundle.command("install")(records.install_bundle)
bundle.command("show")(records.show_bundle)
card.command("add")(people.add_card)
card.command("remove")(people.remove_card)
transfer.command("export")(people.export_people)
transfer.command("import")(people.import_people)
app.add_typer(bundle, name="bundle")
app.add_typer(card, name="card")
app.add_typer(transfer, name="people")


@app.callback(invoke_without_command=True)
def _start(context: typer.Context, home: Home = None) -> None:
    shared_home.set(home)
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(USAGE)


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit code. Whatever goes wrong is one line, and never 0."""
    logger, printer = logging.getLogger("edgeverify"), WarningPrinter()
    logger.addHandler(printer)
    try:
        code = app(arguments, prog_name="edgeverify", standalone_mode=False) or 0
        sys.stdout.flush()
        return code
    except (KeyboardInterrupt, typer.Abort):
        return INTERRUPTED
    except typer.TyperException as error:
        where = getattr(getattr(error, "ctx", None), "command_path", "edgeverify")
        note(f"error: {error.format_message().rstrip('.')}; see: {where} --help")
        return USAGE
    except (BrokenPipeError, SystemExit):  # Whoever read the output has gone.
        return Outcome.ERROR.exit_code
    except Exception as error:
        note(f"error: {explain(error)}")
        return _EXIT_CODES.get(type(error), Outcome.ERROR.exit_code)
    finally:
        logger.removeHandler(printer)


def main() -> NoReturn:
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
