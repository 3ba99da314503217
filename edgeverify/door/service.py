"""The queue of attempts: one at a time, on a camera and models that stay warm."""

import queue
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.errors import DoorError, EdgeVerifyError, UnknownPersonError, explain
from edgeverify.capture.camera import Camera
from edgeverify.capture.frames import Frame
from edgeverify.checking.attempt import Policy
from edgeverify.door.access import Access
from edgeverify.door.control.listener import Caller
from edgeverify.door.control.protocol import Request
from edgeverify.door.events import Event, Events, Hinted, Result, Started, Trigger
from edgeverify.door.inputs.walkup import Doorway
from edgeverify.door.lock import Lock
from edgeverify.door.outputs.systemd import Supervisor
from edgeverify.store import log
from edgeverify.verifier import Verifier

_MOST_WAITING = 16
_TICK = 0.25
"""Seconds between glances at the doorway in walk-up mode."""


@dataclass
class _Job:
    request: Request
    trigger: Trigger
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
    def __init__(self, verifier: Verifier, camera: Camera, lock: Lock | None, events: Events) -> None:
        self._verifier, self._settings, self._camera = verifier, verifier.settings, camera
        self._access, self._lock, self._events = Access(verifier.store), lock, events
        self._doorway = Doorway(camera, verifier.galleries, events)
        self._jobs: queue.Queue[_Job] = queue.Queue(_MOST_WAITING)
        self._supervisor, self._stopping = Supervisor(), False

    def run(self) -> None:
        """Serve until `stop`, or until the lock fails."""
        self._supervisor.tell("READY=1")
        while not self._ending():
            self._step()
        self._supervisor.tell("STOPPING=1")

    def stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self._stopping = True

    def on_request(self, request: Request, caller: Caller) -> None:
        try:
            self._jobs.put_nowait(_Job(request, Trigger.SOCKET, caller))
        except queue.Full:
            raise DoorError("the service is busy; try again") from None

    def on_card(self, card: str) -> None:
        with suppress(queue.Full):
            self._jobs.put_nowait(_Job(Request(kind="open", card=card), Trigger.CARD))

    def _ending(self) -> bool:
        return self._stopping or bool(self._lock and self._lock.fault)

    def _step(self) -> None:
        self._supervisor.alive()
        self._events.report("camera", str(self._camera.fault or ""))
        try:
            job = self._jobs.get(timeout=_TICK)
        except queue.Empty:
            if self._settings.walk_up and self._doorway.someone_waits():
                self._attempt(_Job(Request(kind="open"), Trigger.WALK_UP))
            return
        try:
            if job.caller and job.request.kind == "frames":
                job.caller.send_frames(self._watched(job).frames(self._deadline(job)))
            else:
                self._attempt(job)
        finally:
            if job.caller:
                job.caller.close()

    def _deadline(self, job: _Job) -> float:
        return job.asked + (job.request.timeout or self._settings.timeout)

    def _watched(self, job: _Job) -> _Watched:
        def goes_on(frame: Frame) -> bool:
            self._supervisor.alive()
            self._doorway.follow(frame)
            return not self._ending() and (job.trigger is not Trigger.WALK_UP or self._jobs.empty())

        return _Watched(self._camera, goes_on)

    def _attempt(self, job: _Job) -> None:
        request, settings, trigger = job.request, self._settings, job.trigger
        door, deadline = request.kind == "open", self._deadline(job)

        def tell(event: Event) -> None:
            if job.caller:
                job.caller.send(event.to_json())
            self._events.publish(event)

        def announce(decision: Decision) -> Decision:
            decision = self._drive(request, decision) if door else decision
            tell(Result(trigger=trigger, door=door, decision=decision))
            return decision

        try:
            name = self._access.claimant(request)
            if time.monotonic() >= deadline:
                raise DoorError("the service was busy until the deadline; try again")
        except EdgeVerifyError as error:
            refusal = Decision.error(error, request.name, self._camera.name)
            if isinstance(error, UnknownPersonError):
                refusal = replace(refusal, outcome=Outcome.UNKNOWN_PERSON)
            log.record(settings.home, log.attempt(announce(refusal), door=door, trigger=trigger, bundle_digest=None))
            return
        fmr, liveness = request.fmr or settings.fmr, request.liveness or settings.liveness
        tell(Started(trigger=trigger, door=door, name=name))
        self._verifier.checker.on_camera(
            name,
            self._watched(job),
            Policy(fmr=fmr, liveness=liveness, walk_up=trigger is Trigger.WALK_UP),
            deadline,
            hint=lambda hint: tell(Hinted(trigger=trigger, door=door, hint=hint)),
            announce=announce,
        )

    def _drive(self, request: Request, decision: Decision) -> Decision:
        try:
            decision = self._access.confirm(request, decision)
            if decision.accepted and self._lock:
                self._lock.pulse()
        except (EdgeVerifyError, OSError) as error:
            return replace(decision, outcome=Outcome.ERROR, reason=explain(error))
        return decision
