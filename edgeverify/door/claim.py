"""The note of which line the service drives, so that it can be switched off whatever has become of the settings."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import explain
from edgeverify.base.settings import Settings
from edgeverify.base.typed import from_json

FILE = "relay.json"

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Claim:
    relay: str
    active_low: bool

    @classmethod
    def of(cls, settings: Settings) -> "Claim | None":
        return cls(settings.relay, settings.relay_active_low) if settings.relay else None


def last_claim(home: Path) -> Claim | None:
    try:
        return from_json(Claim, json.loads((home / FILE).read_bytes()))
    except (OSError, ValueError):
        return None


def note_claim(home: Path, claim: Claim | None) -> None:
    """Before the line is ever switched on."""
    if claim == last_claim(home):
        return
    try:
        (home / FILE).unlink(missing_ok=True)  # First, so that a full disk leaves no note and not a wrong one.
        if claim:
            write_atomically(home / FILE, json.dumps(asdict(claim)).encode())
    except OSError as error:
        logger.warning("%s; until then, relay-off depends on config.toml", explain(error))
