"""The audit trail: attempts, faults and changes, as lines of JSON. It is bounded in size, and has no pictures."""

import getpass
import json
import logging
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path
from typing import Any

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.disk import locked, open_private
from edgeverify.base.typed import from_json

FILE_BYTES = 2 << 20
"""Each of the files has a current and a previous part of this size: 4,000 to 8,000 attempts."""
_FILES = ("openings", "refusals", "door-others", "changes", "faults", "accepts", "rejects", "others")
"""Kept apart, so that a flood of one kind can't push out another."""
_SYNCED = ("openings", "changes")
_LONGEST_TEXT = 500

logger = logging.getLogger(__name__)


class Kind(StrEnum):
    OPENING = "opening"
    REFUSAL = "refusal"
    """An attempt at the door that did not open it."""
    CHECK = "check"
    """An attempt that could never have opened it."""
    ATTEMPT = "attempt"
    """Any of those three, in a line that doesn't say which."""
    FAULT = "fault"
    CHANGE = "change"


@dataclass(frozen=True, kw_only=True)
class AttemptEntry:
    kind: Kind = Kind.ATTEMPT
    trigger: str | None = None
    bundle_digest: str | None = None
    decision: Decision

    @property
    def name(self) -> str | None:
        return self.decision.name

    @property
    def file(self) -> str:
        if self.kind is Kind.OPENING:
            return "openings"
        if self.kind is Kind.REFUSAL:  # Unknown cards and a locked door are much cheaper to flood than faces.
            return "door-others" if self.decision.threshold is None else "refusals"
        return {Outcome.ACCEPT: "accepts", Outcome.REJECT: "rejects"}.get(self.decision.outcome, "others")


@dataclass(frozen=True, kw_only=True)
class FaultEntry:
    kind: Kind = Kind.FAULT
    part: str
    reason: str | None
    """None when the part has recovered."""
    name = None
    file = "faults"


@dataclass(frozen=True, kw_only=True)
class ChangeEntry:
    kind: Kind = Kind.CHANGE
    name: str | None
    change: str
    by: str
    """The login name of whoever ran the program."""
    file = "changes"


Entry = AttemptEntry | FaultEntry | ChangeEntry


def attempt(decision: Decision, *, door: bool, trigger: str | None, bundle_digest: str | None) -> AttemptEntry:
    kind = Kind.CHECK
    if door:
        kind = Kind.OPENING if decision.accepted else Kind.REFUSAL
    short = replace(decision, source=decision.source[-_LONGEST_TEXT:], reason=decision.reason[:_LONGEST_TEXT])
    return AttemptEntry(kind=kind, trigger=trigger, bundle_digest=bundle_digest, decision=short)


def change(name: str | None, what: str) -> ChangeEntry:
    user = f"uid {os.getuid()}"
    with suppress(KeyError, OSError):
        user = os.environ.get("SUDO_USER") or getpass.getuser()
    return ChangeEntry(name=name, change=what, by=user)


def to_json(when: datetime, entry: Entry, timespec: str = "microseconds") -> dict[str, Any]:
    fields = asdict(entry)
    decision = fields.pop("decision", {})
    return {"time": when.isoformat(timespec=timespec)} | fields | decision


def record(home: Path, *entries: Entry) -> None:
    """Append these. A log that can't be written is reported, and keeps nobody out."""
    for file in dict.fromkeys(entry.file for entry in entries):
        lines = (to_json(datetime.now(UTC), entry) for entry in entries if entry.file == file)
        text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
        try:
            _append(home / f"{file}.log", text.encode(), sync=file in _SYNCED)
        except OSError as error:
            logger.warning(
                "%s.log can't be written: %s; this is not logged, so check the disk", home / file, error.strerror
            )


def _append(path: Path, text: bytes, sync: bool) -> None:
    with locked(path.parent):
        if path.exists() and path.stat().st_size + len(text) > FILE_BYTES:
            path.replace(path.with_suffix(".1.log"))
        with os.fdopen(open_private(path, os.O_RDWR | os.O_APPEND), "ab") as file:
            torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
            file.write(b"\n" + text if torn else text)
            file.flush()
            if sync:
                os.fsync(file.fileno())


def read(home: Path) -> Iterator[tuple[datetime, Entry]]:
    """Everything in the log, file by file: in order of time only within each."""
    for file in _FILES:
        for path in (home / f"{file}.1.log", home / f"{file}.log"):
            with suppress(FileNotFoundError), path.open("rb") as lines:
                yield from filter(None, map(_parse, lines))


def _parse(line: bytes) -> tuple[datetime, Entry] | None:
    try:
        fields: dict[str, Any] = json.loads(line)
        when = datetime.fromisoformat(fields["time"]).astimezone()
        if fields.get("kind") == Kind.FAULT:
            return when, from_json(FaultEntry, fields)
        if fields.get("kind") == Kind.CHANGE:
            return when, from_json(ChangeEntry, fields)
        return when, from_json(AttemptEntry, fields | {"decision": fields})
    except (ValueError, KeyError, TypeError):
        return None  # A line torn by a power cut or a full disk.
