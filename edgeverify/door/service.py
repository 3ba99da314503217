"""Running the queue of attempts: one at a time, on a camera and models that stay warm."""

import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from dataclasses import replace

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.errors import CameraError, DoorError, EdgeVerifyError, UnknownPersonError, explain
from edgeverify.capture.age import MAX_AGE
from edgeverify.capture.camera import Camera
from edgeverify.capture.frames import Frame
from edgeverify.checking.attempt import Policy
from edgeverify.checking.checker import Occasion
from edgeverify.door.access import Access
from edgeverify.door.control.listener import Caller
from edgeverify.door.control.protocol import Request
from edgeverify.door.events import Event, Events, Hinted, Result, Started, Trigger
from edgeverify.door.inputs.walkup import Doorway
from edgeverify.door.jobs import Job, Jobs
from edgeverify.door.lock import Lock
from edgeverify.door.outputs.systemd import Supervisor
from edgeverify.face.track import Tracker
from edgeverify.verifier import Verifier

_TICK = 0.25
"""Seconds between glances at the doorway in walk-up mode."""
_SETTLE_EVERY = 5.0
_STALEST = MAX_AGE + 1.0
"""Seconds after an attempt's last frame was captured, beyond which it opens nothing."""


class _Watched:
    """The camera, as one job sees it. `on_frame` can end the job, by raising."""

    def __init__(self, camera: Camera, on_frame: Callable[[Frame], None]) -> None:
        self.name, self._camera, self._on_frame = camera.name, camera, on_frame
        self.last_captured = 0.0

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        with closing(self._camera.frames(deadline)) as frames:
            for frame in frames:
                self._on_frame(frame)
                self.last_captured = frame.time
                yield frame


class DoorService:
    def __init__(self, verifier: Verifier, camera: Camera, lock: Lock | None, events: Events) -> None:
        self._verifier, self._settings, self._camera = verifier, verifier.settings, camera
        self._access, self._lock, self._events = Access(verifier.store), lock, events
        self._doorway, self._jobs = Doorway(camera, verifier.galleries, events), Jobs()
        self._supervisor, self._stopping = Supervisor(), False
        self._next_settling = 0.0

    def run(self) -> None:
        """Serve until `stop`, or until the lock fails."""
        self._supervisor.tell("READY=1")
        while not self._ending():
            self._supervisor.alive()
            if job := self._jobs.take(_TICK):
                self._do(job)
            elif self._settings.walk_up and self._doorway.someone_waits():
                self._do(Job(Request(kind="open"), Trigger.WALK_UP))
            elif time.monotonic() >= self._next_settling:
                self._settle_lockouts()
        self._supervisor.tell("STOPPING=1")
        self._settle_lockouts()

    def stop(self) -> None:
        """Safe to call from a signal handler or another thread."""
        self._stopping = True

    def on_request(self, request: Request, caller: Caller) -> None:
        self._jobs.add(Job(request, Trigger.SOCKET, [caller]))

    def on_card(self, card: str) -> None:
        with suppress(DoorError):
            self._jobs.add(Job(Request(kind="open", card=card), Trigger.CARD))

    def _ending(self) -> bool:
        return self._stopping or bool(self._lock and self._lock.fault)

    def _settle_lockouts(self) -> None:
        self._next_settling = time.monotonic() + _SETTLE_EVERY
        try:
            self._verifier.lockouts.settle()
            self._events.report("lockouts", None)
        except (EdgeVerifyError, OSError) as error:
            self._events.report("lockouts", explain(error))

    def _do(self, job: Job) -> None:
        timeout = job.request.timeout or self._settings.timeout
        # Someone at the door gets all their time, even after queueing behind one attempt. After longer, they have gone.
        deadline = (time.monotonic() if job.door else job.asked) + timeout
        camera = _Watched(self._camera, lambda frame: self._on_frame(job, frame))
        try:
            if job.request.kind == "frames":
                job.callers[0].send_frames(self._metered(camera.frames(deadline)))
            else:
                self._attempt(job, camera, deadline, expired=time.monotonic() - job.asked > timeout + _STALEST)
        finally:
            self._jobs.close_current()
            for caller in job.callers:
                caller.close()

    def _metered(self, frames: Generator[Frame, None, None]) -> Generator[Frame, None, None]:
        """For frames that leave this process, where the camera's exposure is out of reach."""
        tracker = None
        with closing(frames):
            for frame in frames:
                if frame.meter:
                    tracker = tracker or Tracker(self._verifier.galleries.engine().locator)
                    tracker.follow(frame)
                yield frame

    def _on_frame(self, job: Job, frame: Frame) -> None:
        self._supervisor.alive()
        self._doorway.follow(frame)
        if self._ending():
            raise DoorError("the service is stopping; try again")
        if self._jobs.should_yield(job):
            raise DoorError("it gave way to another request at the door; try again")
        if not job.door and job.callers[0].has_hung_up():
            raise DoorError("whoever asked for it has gone")

    def _attempt(self, job: Job, camera: _Watched, deadline: float, expired: bool) -> None:
        request, settings, trigger, door = job.request, self._settings, job.trigger, job.door

        def tell(event: Event) -> None:
            for caller in job.callers:
                caller.send(event.to_json())
            self._events.publish(event)

        def announce(decision: Decision) -> Decision:
            self._jobs.close_current()
            decision = self._drive(request, decision, camera.last_captured) if door else decision
            tell(Result(trigger=trigger, door=door, decision=decision))
            return decision

        occasion, checker = Occasion(trigger=trigger, door=door, announce=announce), self._verifier.checker
        try:
            name = self._access.claimant(request)
            if expired or time.monotonic() >= deadline:
                raise DoorError("the service was busy until the deadline; try again")
        except EdgeVerifyError as error:
            outcome = Outcome.UNKNOWN_PERSON if isinstance(error, UnknownPersonError) else Outcome.ERROR
            checker.refuse(replace(Decision.error(error, request.name, camera.name), outcome=outcome), occasion)
            return
        fmr, liveness = request.fmr or settings.fmr, request.liveness or settings.liveness
        tell(Started(trigger=trigger, door=door, name=name))
        checker.on_camera(
            name,
            camera,
            Policy(fmr=fmr, liveness=liveness, walk_up=trigger is Trigger.WALK_UP),
            deadline,
            hint=lambda hint: tell(Hinted(trigger=trigger, door=door, hint=hint)),
            occasion=occasion,
        )

    def _drive(self, request: Request, decision: Decision, captured: float) -> Decision:
        try:
            decision = self._access.confirm(request, decision)
            if decision.accepted and (age := time.monotonic() - captured) > _STALEST:
                raise CameraError(f"the face was last seen {age:.1f} s ago; check what else is loading the board")
            if decision.accepted and self._lock:
                self._lock.pulse()
        except (EdgeVerifyError, OSError) as error:
            return replace(decision, outcome=Outcome.ERROR, reason=explain(error))
        return decision
