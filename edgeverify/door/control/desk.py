"""Answering the socket's requests, or passing them to the queue of attempts."""

import threading
from collections.abc import Callable
from pathlib import Path

from edgeverify.base.errors import UsageError
from edgeverify.capture.camera import Camera
from edgeverify.door.control.listener import Caller
from edgeverify.door.control.protocol import Request, device_identity
from edgeverify.door.events import Event, Events, Ready, Sink

_MOST_WATCHERS = 16


class Desk:
    def __init__(self, home: Path, camera: Camera, events: Events, submit: Callable[[Request, Caller], None]) -> None:
        self._home, self._camera, self._events, self._submit = home, camera, events, submit
        self._watchers: dict[Caller, Sink[Event]] = {}
        self._watching = threading.Lock()

    def status(self) -> Ready:
        return Ready(store=str(self._home), camera=self._camera.name, faults=self._events.faults())

    def answer(self, request: Request, caller: Caller) -> None:
        same_device = device_identity(request.device) in (None, device_identity(self._camera.spec))
        if request.kind == "status":
            caller.send(
                self.status().to_json()
                | {"event": "status", "same_device": same_device, "rotation": self._camera.rotation}
            )
            caller.close()
        elif request.kind == "events":
            self._add_watcher(caller)
        elif same_device:
            self._submit(request, caller)
        else:
            raise UsageError("the service has another camera; leave the device out")

    def _add_watcher(self, caller: Caller) -> None:
        """Those who have gone make room; failing that, the one who came first."""
        with self._watching:
            staying = [watcher for watcher in self._watchers if not watcher.gone][-(_MOST_WATCHERS - 1) :]
            for watcher in self._watchers.keys() - staying:
                self._events.unsubscribe(self._watchers.pop(watcher))
                watcher.close()
            self._watchers[caller] = self._events.subscribe(lambda event: caller.send(event.to_json()), self.status())
