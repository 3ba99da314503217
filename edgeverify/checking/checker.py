"""Attempts as a store knows them: against its people, under its lock-outs, and logged."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from edgeverify.base.arrays import Image
from edgeverify.base.decision import Decision, Liveness, Outcome, Stopwatch
from edgeverify.base.errors import UnknownPersonError
from edgeverify.base.names import clean_name, without_secrets
from edgeverify.capture.camera import Camera
from edgeverify.capture.files import is_video
from edgeverify.capture.frames import Frame, FrameSource
from edgeverify.capture.photos import as_image
from edgeverify.capture.video import Recording
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.gallery import Galleries
from edgeverify.checking.lockout import Visit
from edgeverify.face.advice import Hint
from edgeverify.store import log
from edgeverify.store.lockouts import Lockouts
from edgeverify.store.people import Store

_SAME_VISIT = 30
"""Seconds within which a card that follows an unfinished walk-up belongs to the same visit."""


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """An attempt that the service makes."""

    trigger: str
    door: bool
    announce: Callable[[Decision], Decision]
    """Has the last word, before any wait for the disk."""


class _LockedOutError(Exception):
    def __init__(self, seconds: int) -> None:
        self.seconds = seconds


@dataclass
class _Run:
    """An attempt, and what is known of it however it ends."""

    name: str | None
    source: str
    watch: Stopwatch
    attempt: Attempt | None = None
    bundle_digest: str | None = None


class Checker:
    def __init__(self, store: Store, galleries: Galleries, lockouts: Lockouts) -> None:
        self._store, self._galleries, self._lockouts = store, galleries, lockouts
        self._unfinished: tuple[str | None, float] = None, 0.0
        """Who last matched in walk-up, but was not seen to be live, and when."""

    def on_picture(self, name: str | None, picture: Image | Path, policy: Policy) -> Decision:
        """A photo, an array or a video file. With no name, everyone is tried."""
        source = without_secrets(str(picture)) if isinstance(picture, Path) else "array"
        run = _Run(None if name is None else clean_name(name), source, Stopwatch())

        def decide() -> Decision:
            attempt = self._begin(run, policy)
            if isinstance(picture, Path) and is_video(picture):
                with closing(Recording(picture).frames()) as frames:
                    return attempt.on_frames(frames, lambda: self._galleries.claimed(run.name), from_file=True)
            with run.watch.stage("capture"):
                photo = as_image(picture)[0]
            return attempt.on_photo(photo)

        return self._logged(run, decide)

    def on_camera(
        self,
        name: str | None,
        camera: FrameSource,
        policy: Policy,
        deadline: float,
        *,
        hint: Hint | None = None,
        occasion: Occasion | None = None,
    ) -> Decision:
        """Under the lock-out."""
        run = _Run(None if name is None else clean_name(name), camera.name, Stopwatch())
        recorded = isinstance(camera, Camera) and camera.plays_a_file
        visit = Visit(self._lockouts, run.name, walk_up=policy.walk_up, recorded=recorded)

        def decide() -> Decision:
            attempt = self._begin(run, policy, hint)
            _refuse_for(visit.wait())
            if occasion is None:  # The service outlives its attempts, and can count in memory.
                self._lockouts.require_writable()
            self._galleries.engine().load()
            with closing(camera.frames(deadline)) as frames:
                decision = attempt.on_frames(
                    _charging(frames, attempt, visit), lambda: self._galleries.claimed(run.name)
                )
            if not decision.accepted:
                _charge(attempt, visit)
            if decision.name:
                _refuse_for(visit.wait_for(decision.name))
            return decision

        try:
            decision = self._logged(run, decide, occasion)
        except BaseException:
            visit.failed()
            raise
        self._settle(visit, decision, policy)
        return decision

    def refuse(self, refusal: Decision, occasion: Occasion) -> Decision:
        """Announces and logs an attempt that never began."""
        return self._logged(_Run(refusal.name, refusal.source, Stopwatch()), lambda: refusal, occasion)

    def _begin(self, run: _Run, policy: Policy, hint: Hint | None = None) -> Attempt:
        gallery = self._galleries.claimed(run.name)
        run.attempt, run.bundle_digest = Attempt(gallery, policy, run.watch, hint), gallery.engine.bundle.digest
        return run.attempt

    def _settle(self, visit: Visit, decision: Decision, policy: Policy) -> None:
        (last_name, when), self._unfinished = self._unfinished, (None, 0.0)
        if decision.accepted and decision.name:
            visit.accepted(
                decision.name, after_walk_up=last_name == decision.name and time.monotonic() - when < _SAME_VISIT
            )
            return
        visit.failed()
        if policy.walk_up and visit.charged and decision.liveness is Liveness.FAILED:
            self._unfinished = decision.name, time.monotonic()

    def _logged(self, run: _Run, decide: Callable[[], Decision], occasion: Occasion | None = None) -> Decision:
        fault = None
        try:
            decision = decide()
        except _LockedOutError as lock:  # It says nothing of the face, or a locked door would still be an oracle.
            decision = Decision.locked(lock.seconds)
        except UnknownPersonError as error:
            decision = _with_evidence(run, Decision(outcome=Outcome.UNKNOWN_PERSON, reason=str(error)))
        except Exception as error:  # Every attempt is logged, however it ends.
            decision, fault = _with_evidence(run, Decision.error(error)), error
        decision = replace(
            decision, name=decision.name or run.name, source=run.source, latency_ms=run.watch.milliseconds()
        )
        door, trigger = False, None
        if occasion:
            decision, door, trigger = occasion.announce(decision), occasion.door, occasion.trigger
        # A check makes no store.
        if os.path.exists(self._store.database.path):  # noqa: PTH110 - Path's own raises on a closed folder.
            entry = log.attempt(decision, door=door, trigger=trigger, bundle_digest=run.bundle_digest)
            log.record(self._store.home, entry)
        if fault and not occasion:
            raise fault
        return decision


def _refuse_for(seconds: int) -> None:
    if seconds:
        raise _LockedOutError(seconds)


def _charge(attempt: Attempt, visit: Visit) -> None:
    if not visit.charged and attempt.evidence().looks:
        _refuse_for(visit.charge())


def _charging(frames: Iterator[Frame], attempt: Attempt, visit: Visit) -> Iterator[Frame]:
    """The frames. An attempt that asks for another after a look has not been accepted on that look, and is charged."""
    for frame in frames:
        yield frame
        _charge(attempt, visit)


def _with_evidence(run: _Run, ending: Decision) -> Decision:
    """This ending, with what the attempt had shown by then."""
    with suppress(Exception):  # What broke the attempt may break its verdict too.
        if run.attempt and run.attempt.evidence().looks:
            return replace(run.attempt.decision(), outcome=ending.outcome, reason=ending.reason)
    return ending
