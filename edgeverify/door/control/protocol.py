"""What passes over the service's socket: one line of JSON as the request, then lines of JSON as events."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import UsageError, suggestion
from edgeverify.base.names import clean_name
from edgeverify.base.settings import parse_setting

SOCKET = "door.sock"
MAX_REQUEST_BYTES = 8192
Message = dict[str, Any]

# A request that can open the door carries no setting: those are config.toml's alone.
_FIELDS = {
    "open": ("name", "card"),
    "check": ("name", "device", "fmr", "liveness", "timeout"),
    "frames": ("device", "timeout"),
    "events": (),
    "status": ("device",),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    kind: str
    name: str | None = None
    card: str | None = None
    device: str | None = None
    fmr: float | None = None
    liveness: LivenessMode | None = None
    timeout: float | None = None


def encode(message: Message) -> bytes:
    return json.dumps(message).encode() + b"\n"


def parse_request(line: bytes) -> Request:
    if len(line) > MAX_REQUEST_BYTES:
        raise UsageError(f"the request is longer than {MAX_REQUEST_BYTES} bytes; send one short line of JSON")
    try:
        message = json.loads(line)
        kind = message.pop("request")
        allowed = _FIELDS[kind]
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        raise UsageError(f'the request is not a JSON object whose "request" is one of: {", ".join(_FIELDS)}') from None
    fields = {}
    for key, value in message.items():
        if key not in allowed:
            raise UsageError(f"a request to {kind} can't carry {key!r}; {suggestion(key, allowed or ['request'])}")
        if key not in ("name", "card"):
            fields[key] = None if value is None else parse_setting(key, value, "the request")
        elif isinstance(value, str):
            fields[key] = clean_name(value) if key == "name" else value
        else:
            raise UsageError(f"the request's {key} is not text; quote it, or leave it out")
    if "name" in fields and "card" in fields:
        raise UsageError("the request has both a name and a card; send one")
    return Request(kind=kind, **fields)


@contextmanager
def socket_address(home: Path) -> Iterator[str]:
    """A name for the store's socket that fits the kernel's limit, however deep the store lies."""
    if len(os.fsencode(home / SOCKET)) < 100:
        yield str(home / SOCKET)
        return
    folder = os.open(home, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET}"
    finally:
        os.close(folder)


def device_identity(spec: str | None) -> str | None:
    """Equal for two names of one camera."""
    if spec is None or spec == "pi" or "://" in spec:
        return spec
    return os.path.realpath(f"/dev/video{spec}" if spec.isdecimal() else spec)
