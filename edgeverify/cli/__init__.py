"""The command line. Only this package prints and exits; each command imports what it needs when it runs."""

import logging
import os
import sys
from contextlib import suppress
from typing import NoReturn

import click

from edgeverify.base.decision import Outcome
from edgeverify.base.errors import NoFaceError, UnknownPersonError, UsageError, explain
from edgeverify.cli import board, door, options, people, records, workstation
from edgeverify.cli.output import WarningPrinter, note

USAGE, INTERRUPTED = 2, 130
_EXIT_CODES: dict[type, int] = {
    UsageError: USAGE,
    NoFaceError: Outcome.NO_FACE.exit_code,
    UnknownPersonError: Outcome.UNKNOWN_PERSON.exit_code,
}


@click.group(invoke_without_command=True)
@options.home
@click.pass_context
def app(context: click.Context, home: str | None) -> None:
    """Verify faces on a small board. Start with: edgeverify enroll, then: edgeverify check"""
    options.shared_home.set(home)
    if context.invoked_subcommand not in ("export", "study"):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # Only fitting uses its threads, which spin as they start.
    if context.invoked_subcommand is None:
        print(context.get_help())
        context.exit(USAGE)


def _group(name: str, help_text: str, *commands: click.Command) -> click.Group:
    return click.Group(name, commands, help=help_text, no_args_is_help=False)


for command in (
    *(people.enroll, board.check, records.list_people, records.remove, records.unlock, records.log),
    *(door.serve, door.doctor, door.relay_off, board.bench, board.demo),
    *(workstation.export, workstation.evaluate, workstation.study),
    _group("bundle", "Install or show the bundle.", records.install_bundle, records.show_bundle),
    _group("card", "Give or withdraw cards.", people.add_card, people.remove_card),
    _group("people", "Carry people between stores.", people.export_people, people.import_people),
):
    command.short_help = (command.help or "").splitlines()[0]  # Or it would be cut off at the margin.
    app.add_command(command)


def run(arguments: list[str]) -> int:
    """Run one command, and return its exit code. Whatever goes wrong is one line, and never 0."""
    logger, printer = logging.getLogger("edgeverify"), WarningPrinter()
    logger.addHandler(printer)
    try:
        code = app.main(arguments, "edgeverify", standalone_mode=False) or 0
        sys.stdout.flush()
        return code
    except (KeyboardInterrupt, click.Abort):
        return INTERRUPTED
    except click.UsageError as error:
        where = error.ctx.command_path if error.ctx else "edgeverify"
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
