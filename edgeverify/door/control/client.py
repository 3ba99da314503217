"""Using a running service. A check through it loads neither numpy nor OpenCV."""

import json
import socket
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edgeverify.base.decision import Decision
from edgeverify.base.errors import CameraError, DoorError, UsageError
from edgeverify.base.settings import Settings
from edgeverify.base.typed import from_json
from edgeverify.door.control.protocol import SOCKET, Message, device_identity, encode, socket_address

if TYPE_CHECKING:
    from edgeverify.capture.frames import Frame, FrameSource

_GRACE = 2.0


class ServiceClient:
    """Speaks to the service of one store."""

    def __init__(self, home: Path, status: Message) -> None:
        self._home, self.status = home, status
        self.name = f"{status.get('camera')} (through the service)"

    @classmethod
    def running(cls, settings: Settings) -> "ServiceClient | None":
        """The service, if one runs, and has the camera that these settings mean."""
        # A camera named in config.toml is the door's, even if the service was started on another.
        asked = settings.sources.get("device") in ("--device", "EDGEVERIFY_DEVICE")
        if not (settings.home / SOCKET).exists():
            return None
        try:
            request = {"request": "status", "device": device_identity(settings.device) if asked else None}
            with closing(_events(settings.home, request, _GRACE)) as events:
                status = next(events)
        except ConnectionRefusedError:
            return None
        if not status.get("same_device"):
            return None
        if settings.sources.get("rotation") == "--rotation" and settings.rotation != status.get("rotation"):
            raise UsageError(
                "the service has this camera, and turns its frames as config.toml says; set rotation there"
            )
        return cls(settings.home, status)

    def check(self, name: str | None, settings: Settings, hint: Callable[[str], None]) -> Decision:
        request: dict[str, Any] = {"request": "check"} | ({} if name is None else {"name": name})
        request |= {"fmr": settings.fmr, "liveness": settings.liveness, "timeout": settings.timeout}
        with closing(_events(self._home, request, settings.timeout + _GRACE)) as events:
            while (event := next(events))["event"] != "result":
                if event["event"] == "hint":
                    hint(event["hint"])
        return from_json(Decision, event)

    def frames(self, deadline: float) -> Generator["Frame", None, None]:
        import numpy as np

        from edgeverify.capture.frames import Frame

        seconds = min(max(deadline - time.monotonic(), 0.1), 120)
        with closing(_events(self._home, {"request": "frames", "timeout": seconds}, seconds + _GRACE)) as events:
            while (event := next(events))["event"] == "frame":
                yield Frame(np.frombuffer(event["pixels"], np.uint8).reshape(event["shape"]), event["time"])
        if event["event"] != "end":
            raise CameraError(event["reason"])


def _events(home: Path, request: dict[str, Any], patience: float) -> Generator[Message, None, None]:
    """Never ends by itself: the caller stops at the event that it is waiting for."""
    try:
        with socket.socket(socket.AF_UNIX) as connection, socket_address(home) as address:
            connection.settimeout(patience)
            connection.connect(address)
            connection.sendall(encode(request))
            with connection.makefile("rb") as reader:
                while True:
                    event = json.loads(reader.readline())
                    yield event | {"pixels": reader.read(event["bytes"])} if "bytes" in event else event
    except ConnectionRefusedError:
        raise
    except (OSError, ValueError) as error:
        raise DoorError(
            f"the service at {home / SOCKET} stopped answering; see: systemctl status edgeverify"
        ) from error


@contextmanager
def open_camera(settings: Settings) -> Iterator["FrameSource"]:
    """The service's camera if it has it, and otherwise the camera itself."""
    if service := ServiceClient.running(settings):
        yield service
        return
    from edgeverify.capture.camera import Camera

    with Camera(settings.device, settings.rotation) as camera:
        yield camera
