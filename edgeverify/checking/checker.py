"""Attempts as a store knows them: against its people, under its lock-outs, and logged."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from edgeverify.base.arrays import Image
from edgeverify.base.decision import Decision, Outcome, Stopwatch
from edgeverify.base.errors import UnknownPersonError
from edgeverify.base.names import clean_name, without_secrets
from edgeverify.capture.files import is_video
from edgeverify.capture.frames import FrameSource
from edgeverify.capture.photos import as_image
from edgeverify.capture.video import Recording
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.gallery import Galleries
from edgeverify.face.advice import Hint
from edgeverify.store import log
from edgeverify.store.lockouts import DOOR, WALK_UP, Lockouts, counter_of
from edgeverify.store.people import Store

Announce = Callable[[Decision], Decision]


class Checker:
    def __init__(self, store: Store, galleries: Galleries, lockouts: Lockouts) -> None:
        self._store, self._galleries, self._lockouts = store, galleries, lockouts

    def on_picture(self, name: str | None, picture: Image | Path, policy: Policy) -> Decision:
        """A photo, an array or a video file. With no name, everyone is tried."""

        def run(name: str | None, watch: Stopwatch) -> Decision:
            attempt = Attempt(self._galleries.claimed(name), policy, watch)
            if isinstance(picture, Path) and is_video(picture):
                with closing(Recording(picture).frames()) as frames:
                    return attempt.on_frames(frames, lambda: self._galleries.claimed(name), from_file=True)
            with watch.stage("capture"):
                photo = as_image(picture)[0]
            return attempt.on_photo(photo)

        return self._logged(name, without_secrets(str(picture)) if isinstance(picture, Path) else "array", run)

    def on_camera(
        self,
        name: str | None,
        camera: FrameSource,
        policy: Policy,
        deadline: float,
        *,
        hint: Hint | None = None,
        announce: Announce | None = None,
    ) -> Decision:
        """Under the lock-out. `announce` has the last word, before any wait for the disk."""
        counters = [WALK_UP] if policy.walk_up else [DOOR, *([counter_of(name)] if name else [])]

        def run(name: str | None, watch: Stopwatch) -> Decision:
            gallery = self._galleries.claimed(name)
            if wait := self._lockouts.wait([DOOR, *counters]):
                return Decision.locked(wait)
            if announce is None:  # The service outlives its attempts, and can count in memory.
                self._lockouts.require_writable()
            gallery.engine.load()
            with closing(camera.frames(deadline)) as frames:
                attempt = Attempt(gallery, policy, watch, hint)
                decision = attempt.on_frames(frames, lambda: self._galleries.claimed(name))
            # Claiming nobody is no way round a lock on one name.
            wait = self._lockouts.wait([counter_of(decision.name)]) if decision.name else 0
            return replace(Decision.locked(wait), frames=decision.frames) if wait else decision

        decision = self._logged(name, camera.name, run, announce)
        if decision.accepted and decision.name:
            self._lockouts.clear([*counters, counter_of(decision.name)])
        elif decision.outcome is Outcome.REJECT:
            self._lockouts.fail(counters)
        return decision

    def _logged(
        self,
        name: str | None,
        source: str,
        run: Callable[[str | None, Stopwatch], Decision],
        announce: Announce | None = None,
    ) -> Decision:
        name, watch, fault = None if name is None else clean_name(name), Stopwatch(), None
        try:
            decision = run(name, watch)
        except UnknownPersonError as error:
            decision = Decision(outcome=Outcome.UNKNOWN_PERSON, reason=str(error))
        except Exception as error:  # Every attempt is logged, however it ends.
            decision, fault = Decision.error(error), error
        decision = replace(decision, name=decision.name or name, source=source, latency_ms=watch.milliseconds())
        if announce:
            decision = announce(decision)
        if self._store.database.path.exists():  # A check makes no store.
            log.record(self._store.home, log.attempt(decision, door=False, trigger=None, bundle_digest=None))
        if fault and not announce:
            raise fault
        return decision
