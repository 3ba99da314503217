"""Printing and asking. Whatever a name or a path holds, it stays one line of plain text."""

import getpass
import json
import logging
import sys
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from edgeverify.base.decision import Decision, Liveness
from edgeverify.base.names import printable, without_secrets


def say(line: str = "") -> None:
    """A result, on standard output."""
    print(printable(line), flush=True)


def note(line: str) -> None:
    """A hint, a warning or an error, on standard error."""
    with suppress(OSError):
        print(printable(without_secrets(line)), file=sys.stderr, flush=True)


def read_secret(prompt: str) -> str:
    """A line of standard input, which a terminal doesn't show."""
    return getpass.getpass(prompt) if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")


def say_json(value: Any) -> None:
    print(json.dumps(value, allow_nan=False), flush=True)


def say_names(label: str, names: Sequence[str]) -> None:
    if names:
        say(f"{label}: {', '.join(names)}")


def report_doubts(held: Sequence[str], shared_cards: Iterable[Sequence[str]]) -> None:
    """What a merge could not settle, and has therefore shut."""
    for name in held:
        note(
            f"warning: {name} is held, and can't enter: that name was removed at a store that had enrolled it "
            "separately. If that was someone else, import again with --restore NAME; if not, remove them here too"
        )
    for names in shared_cards:
        both = " and ".join(names)
        note(f"warning: {both} were given the same card, so it opens for neither; withdraw it, then give it again")


def counted(number: int, noun: str, plural: str | None = None) -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _width(text: str) -> int:
    return sum(0 if unicodedata.combining(each) else 1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def say_table(rows: Iterable[Sequence[str]], right: Iterable[int] = ()) -> None:
    """In columns; those whose indices are in `right` are set flush right."""
    table, right = [[printable(cell) for cell in row] for row in rows], set(right)
    widths = [max(map(_width, column)) for column in zip(*table, strict=True)]
    for row in table:
        gaps = [" " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)]
        print("  ".join(gaps[i] + cell if i in right else cell + gaps[i] for i, cell in enumerate(row)).rstrip())


def describe(decision: Decision) -> str:
    details = [] if decision.score is None else [f"score {decision.score:.2f}, threshold {decision.threshold:.2f}"]
    if details:
        details += [
            f"liveness {Liveness(decision.liveness).replace('_', ' ')}",
            f"{decision.latency_ms['total']:.0f} ms",
        ]
    who = " ".join(filter(None, (decision.name, decision.source and f"[{decision.source}]")))
    return f"{decision.outcome} {who}: {decision.reason}" + (f" ({'; '.join(details)})" if details else "")


class _Warnings(logging.Handler):
    def __init__(self, show: Callable[[str], None]) -> None:
        super().__init__()
        self._show = show

    def emit(self, record: logging.LogRecord) -> None:
        self._show(printable(without_secrets(f"warning: {record.getMessage()}")))


@contextmanager
def warnings_sent_to(show: Callable[[str], None]) -> Iterator[None]:
    """The library's warnings, each as one line."""
    logger = logging.getLogger("edgeverify")
    before, logger.handlers = logger.handlers, [_Warnings(show)]
    try:
        yield
    finally:
        logger.handlers = before
