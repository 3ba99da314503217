"""The attempt log: lines of JSON, bounded in size, with no pictures."""

import json
import logging
import os
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.disk import locked, open_private
from edgeverify.base.typed import from_json
from edgeverify.store.database import FILE as STORE_FILE

FILE_BYTES = 2 << 20
"""Each kind of attempt has a current and a previous file of this size: 6,000 to 12,000 attempts."""
_LONGEST_TEXT = 500
# Kept apart, so that a flood of one kind can't push out another.
_KINDS = {Outcome.ACCEPT: "accepts", Outcome.REJECT: "rejects"}
_OTHERS = "others"

logger = logging.getLogger(__name__)


def record(home: Path, decision: Decision) -> None:
    """Append an attempt. A log that can't be written is reported, and keeps nobody out."""
    entry = {"time": datetime.now(UTC).isoformat(timespec="microseconds")} | decision.to_json()
    entry |= {"source": decision.source[-_LONGEST_TEXT:], "reason": decision.reason[:_LONGEST_TEXT]}
    line = json.dumps(entry, separators=(",", ":")).encode() + b"\n"
    path = home / f"{_KINDS.get(decision.outcome, _OTHERS)}.log"
    try:
        (home / STORE_FILE).stat()
        with locked(home):
            if path.exists() and path.stat().st_size + len(line) > FILE_BYTES:
                path.replace(path.with_suffix(".1.log"))
            with os.fdopen(open_private(path, os.O_RDWR | os.O_APPEND), "ab") as file:
                torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
                file.write(b"\n" + line if torn else line)
    except FileNotFoundError:
        pass  # There is no store yet, and a check makes none.
    except OSError as error:
        logger.warning("%s can't be written: %s; this attempt is not logged, so check the disk", path, error.strerror)


def attempts(home: Path) -> list[tuple[datetime, Decision]]:
    """Everything in the log, oldest first."""
    entries: list[tuple[datetime, Decision]] = []
    for kind in (*_KINDS.values(), _OTHERS):
        for path in (home / f"{kind}.1.log", home / f"{kind}.log"):
            with suppress(FileNotFoundError):
                entries += filter(None, map(_parse, path.read_bytes().splitlines()))
    return sorted(entries, key=lambda entry: entry[0])


def _parse(line: bytes) -> tuple[datetime, Decision] | None:
    try:
        entry: dict[str, Any] = json.loads(line)
        return datetime.fromisoformat(entry["time"]).astimezone(), from_json(Decision, entry)
    except (ValueError, KeyError, TypeError):
        return None  # A line torn by a power cut or a full disk.
