"""The resident service: a warm camera and models, one attempt at a time, and the only thing that drives the door."""

import queue
import threading
import time
from collections.abc import Callable, Generator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field, replace

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.errors import CameraError, DoorError, EdgeVerifyError, StoreError, UsageError, explain
from edgeverify.capture.camera import Camera
from edgeverify.capture.frames import Frame
from edgeverify.checking.attempt import Policy
from edgeverify.door.control.listener import Caller, Listener
from edgeverify.door.control.protocol import Event, Request, device_identity
from edgeverify.door.inputs.readers import Reader
from edgeverify.door.inputs.walkup import WalkUp
from edgeverify.door.outputs.hooks import Hook
from edgeverify.door.outputs.lines import Relay
from edgeverify.door.outputs.systemd import Supervisor
from edgeverify.store import log
from edgeverify.verifier import Verifier

_MOST_WAITING, _MOST_WATCHERS = 16, 16
_TICK = 0.25
"""Seconds between glances at the doorway in walk-up mode."""
_CARD_REPEAT = 1.0
"""A card that rests on a reader is read again and again."""


@dataclass
class _Job:
    request: Request
    trigger: str
    """`card`, `socket` or `walk_up`."""
    caller: Caller | None = None
    asked: float = field(default_factory=time.monotonic)


class _Watched:
    """The camera, as one attempt sees it: `goes_on` is asked about each frame."""

    def __init__(self, camera: Camera, goes_on: Callable[[Frame], bool]) -> None:
        self.name, self._camera, self._goes_on = camera.name, camera, goes_on

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        with closing(self._camera.frames(deadline)) as frames:
            for frame in frames:
                if not self._goes_on(frame):
                    raise DoorError("the attempt gave way to another, or to a stop; try again")
                yield frame


class DoorService:
    def __init__(self, verifier: Verifier, emit: Callable[[Event], None]) -> None:
        self._verifier, self._settings, self._emit = verifier, verifier.settings, emit
        self._jobs: queue.Queue[_Job] = queue.Queue(_MOST_WAITING)
        self._watchers: list[Caller] = []
        self._telling, self._stopping = threading.Lock(), False
        self._supervisor = Supervisor()
        self._relay: Relay | None = None
        self._walk_up: WalkUp | None = None
        self._faults: dict[str, str | None] = {}
        self._last_card = "", 0.0
        self._on_accept = Hook(self._settings.on_accept, self._settings.hook_timeout)
        self._on_reject = Hook(self._settings.on_reject, self._settings.hook_timeout)

    def run(self) -> None:
        """Serve until `stop`."""
        settings, store = self._settings, self._verifier.store
        if store.bundle_digest() is None:
            raise StoreError(f"{store.home} has no bundle; run: edgeverify enroll, or edgeverify bundle install")
        with ExitStack() as held:
            listener = held.enter_context(closing(Listener(settings.home)))
            held.enter_context(closing(self._on_accept))
            held.enter_context(closing(self._on_reject))
            if settings.relay:
                self._relay = held.enter_context(
                    closing(Relay(settings.relay, settings.relay_active_low, settings.pulse))
                )
            self._camera = held.enter_context(Camera(settings.device, settings.rotation, resident=True))
            self._verifier.galleries.engine().load()
            if settings.reader:
                held.enter_context(closing(Reader(settings.reader, self._on_card, lambda f: self._report("reader", f))))
            listener.start(self._on_request)
            self._tell({"event": "ready"} | self._status())
            self._supervisor.tell("READY=1")
            while not self._stopping:
                self._step()
            self._supervisor.tell("STOPPING=1")

    def stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self._stopping = True

    def _step(self) -> None:
        self._supervisor.alive()
        self._report("camera", str(self._camera.fault or "") or None)
        if self._relay and self._relay.fault:
            raise DoorError(f"the relay could not be switched off: {self._relay.fault}; check it at once")
        try:
            job = self._jobs.get(timeout=_TICK)
        except queue.Empty:
            if self._settings.walk_up and self._someone_waits():
                self._attempt(_Job(Request(kind="open"), "walk_up"))
            return
        try:
            self._lend_camera(job) if job.request.kind == "frames" else self._attempt(job)
        finally:
            if job.caller:
                job.caller.close()

    def _on_request(self, request: Request, caller: Caller) -> None:
        if request.kind == "status":
            same = request.device in (None, device_identity(self._camera.spec))
            caller.send({"event": "status", "same_device": same} | self._status())
            caller.close()
        elif request.kind == "events":
            with self._telling:
                self._watchers.append(caller)
                if len(self._watchers) > _MOST_WATCHERS:
                    self._watchers.pop(0).close()
                caller.send({"event": "ready"} | self._status())
        elif device_identity(request.device) not in (None, device_identity(self._camera.spec)):
            raise UsageError("the service has another camera; leave the device out")
        else:
            try:
                self._jobs.put_nowait(_Job(request, "socket", caller))
            except queue.Full:
                raise DoorError("the service is busy; try again") from None

    def _on_card(self, card: str) -> None:
        (last, when), self._last_card = self._last_card, (card, time.monotonic())
        if card != last or time.monotonic() - when > _CARD_REPEAT:
            with suppress(queue.Full):
                self._jobs.put_nowait(_Job(Request(kind="open", card=card), "card"))

    def _someone_waits(self) -> bool:
        try:
            self._verifier.galleries.claimed(None)
            locator = self._verifier.galleries.engine().locator
            self._report("walk_up", None)
            if self._walk_up is None or self._walk_up.locator is not locator:
                self._walk_up = WalkUp(locator)
            with closing(self._camera.frames(time.monotonic() + 2 * _TICK)) as frames:
                frame = next(frames, None)
            return frame is not None and self._walk_up.see(frame)
        except CameraError:
            return False  # The camera's own fault is reported by each step.
        except EdgeVerifyError as error:
            self._report("walk_up", str(error))
            return False

    def _watched(self, job: _Job) -> _Watched:
        def goes_on(frame: Frame) -> bool:
            self._supervisor.alive()
            if self._walk_up:
                self._walk_up.follow(frame)
            return not self._stopping and (job.trigger != "walk_up" or self._jobs.empty())

        return _Watched(self._camera, goes_on)

    def _attempt(self, job: _Job) -> None:
        request, settings = job.request, self._settings
        door, deadline = request.kind == "open", job.asked + (request.timeout or settings.timeout)

        def tell(event: Event) -> None:
            self._tell(event | {"trigger": job.trigger, "door": door}, job.caller)

        def announce(decision: Decision) -> Decision:
            if door:
                decision = self._drive(decision, request.card)
            tell({"event": "result"} | decision.to_json())
            return decision

        try:
            name = request.name if request.card is None else self._verifier.store.card_holder(request.card)
            if time.monotonic() >= deadline:
                raise DoorError("the service was busy until the deadline; try again")
            refusal = _unknown_card() if request.card is not None and name is None else None
        except EdgeVerifyError as error:
            refusal = _unknown_card() if isinstance(error, UsageError) else Decision.error(error, request.name)
        if refusal is not None:
            log.record(settings.home, announce(replace(refusal, source=self._camera.name)))
            return
        liveness = request.liveness or settings.liveness
        policy = Policy(fmr=request.fmr or settings.fmr, liveness=liveness, walk_up=job.trigger == "walk_up")
        tell({"event": "attempt", "name": name})
        self._verifier.checker.on_camera(
            name,
            self._watched(job),
            policy,
            deadline,
            hint=lambda hint: tell({"event": "hint", "hint": hint}),
            announce=announce,
        )

    def _drive(self, decision: Decision, card: str | None) -> Decision:
        try:
            if decision.accepted and card is not None and self._verifier.store.card_holder(card) != decision.name:
                decision = replace(decision, outcome=Outcome.UNKNOWN_PERSON, reason="the card was withdrawn")
            if decision.accepted and self._relay:
                self._relay.pulse()
        except (EdgeVerifyError, OSError) as error:
            return replace(decision, outcome=Outcome.ERROR, reason=explain(error))
        if decision.accepted:
            self._on_accept.start(decision)
        elif decision.outcome not in (Outcome.NO_FACE, Outcome.ERROR):
            self._on_reject.start(decision)
        return decision

    def _lend_camera(self, job: _Job) -> None:
        """Send frames to `enroll`, `doctor` or `bench`. No attempt runs meanwhile."""
        assert job.caller
        try:
            with closing(
                self._watched(job).frames(job.asked + (job.request.timeout or self._settings.timeout))
            ) as frames:
                for frame in frames:
                    header = {
                        "event": "frame",
                        "time": frame.time,
                        "shape": frame.image.shape,
                        "bytes": frame.image.size,
                    }
                    job.caller.send(header, frame.image.tobytes())
                    if job.caller.gone:
                        return
            job.caller.send({"event": "end"})
        except EdgeVerifyError as error:
            job.caller.refuse(error)

    def _status(self) -> Event:
        faults = {part: fault for part, fault in self._faults.items() if fault}
        return {"store": str(self._settings.home), "camera": self._camera.name, "faults": faults}

    def _report(self, part: str, fault: str | None) -> None:
        """Only a change is told, so that an idle service writes nothing."""
        if bool(fault) != bool(self._faults.get(part)):
            self._faults = self._faults | {part: fault}
            self._tell({"event": "fault" if fault else "recovered", "part": part, "reason": fault})

    def _tell(self, event: Event, caller: Caller | None = None) -> None:
        with self._telling:
            for listener in filter(None, (caller, *self._watchers)):
                listener.send(event)
            self._watchers = [watcher for watcher in self._watchers if not watcher.gone]
            self._emit(event)


def _unknown_card() -> Decision:
    return Decision(outcome=Outcome.UNKNOWN_PERSON, reason="the card is not known; see: edgeverify card add")
