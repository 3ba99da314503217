"""The public API: enrol people, and check faces against them."""

import os
import time
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import replace as changed
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgeverify.base.decision import Decision, Match, Outcome, Stopwatch
from edgeverify.base.errors import UnknownPersonError, UsageError
from edgeverify.base.names import clean_name, without_secrets
from edgeverify.base.settings import Settings, load_settings, parse_setting
from edgeverify.bundle.engine import Engine
from edgeverify.capture.files import is_video
from edgeverify.capture.frames import FrameSource
from edgeverify.capture.photos import as_image
from edgeverify.capture.video import Recording
from edgeverify.checking.attempt import Attempt, Hint, Policy
from edgeverify.checking.gallery import Galleries
from edgeverify.enrolling import enrolment
from edgeverify.enrolling.install import first_bundle, install
from edgeverify.enrolling.sampling import Candidates, Picture, candidates_from_frames, candidates_from_pictures
from edgeverify.face.quality import measure_quality
from edgeverify.face.register import Face
from edgeverify.store import log
from edgeverify.store.lockouts import DOOR, WALK_UP, Lockouts, counter_of
from edgeverify.store.people import Store

ENROLMENT_SECONDS = 30


class Verifier:
    """One store. Use it from one thread at a time; any number of processes can share the store."""

    def __init__(self, home: str | os.PathLike[str] | Settings | None = None, **options: Any) -> None:
        """`options` are settings by their names in config.toml, such as `fmr=1e-5`."""
        self.settings = home if isinstance(home, Settings) else load_settings(home=home, **options)
        self.store = Store(self.settings.home, self.settings.key_file)
        self.lockouts = Lockouts(self.settings.home)
        self.galleries = Galleries(self.store, self.settings.threads)

    def enroll(
        self, name: str, images: Picture | Iterable[Picture], *, add: bool = False, replace: bool = False
    ) -> enrolment.Enrolment:
        """Enrol from paths of photos, videos and folders, or from BGR arrays."""
        single = isinstance(images, str | os.PathLike) or (isinstance(images, np.ndarray) and images.ndim < 4)
        pictures: Any = [images] if single else images
        return self._enrol(name, lambda engine: candidates_from_pictures(engine, pictures), add, replace)

    def enroll_camera(
        self, name: str, camera: FrameSource, *, add: bool = False, replace: bool = False, hint: Hint | None = None
    ) -> enrolment.Enrolment:
        def collect(engine: Engine) -> Candidates:
            seconds = self.settings.timeout if "timeout" in self.settings.sources else ENROLMENT_SECONDS
            with closing(camera.frames(time.monotonic() + seconds)) as frames:
                return Candidates(candidates_from_frames(engine, frames, camera.name, hint))

        return self._enrol(name, collect, add, replace)

    def check(self, name: str | None, image: Picture, *, liveness: str = "off") -> Decision:
        """One logged attempt on a photo, an array or a video file. With no name, everyone is tried."""
        path = Path(image) if isinstance(image, str | os.PathLike) else None
        policy = Policy(fmr=self.settings.fmr, turn=parse_setting("liveness", liveness, "check") == "turn")

        def run(name: str | None, watch: Stopwatch) -> Decision:
            attempt = Attempt(self.galleries.claimed(name), policy, watch)
            if path and is_video(path):
                with closing(Recording(path).frames()) as frames:
                    return attempt.on_frames(frames, lambda: self.galleries.claimed(name))
            with watch.stage("capture"):
                photo = as_image(image)[0]
            return attempt.on_photo(photo)

        return self._logged(name, without_secrets(str(path or "array")), run)

    def check_camera(
        self,
        name: str | None,
        camera: FrameSource,
        *,
        policy: Policy | None = None,
        deadline: float | None = None,
        hint: Hint | None = None,
        announce: Callable[[Decision], Decision] | None = None,
    ) -> Decision:
        """One logged attempt under the lock-out. `announce` has the last word, before any wait for the disk."""
        rules = policy or Policy(fmr=self.settings.fmr, turn=self.settings.liveness == "turn")
        ends = deadline or time.monotonic() + self.settings.timeout
        counters = [WALK_UP] if rules.walk_up else [DOOR, *([counter_of(name)] if name else [])]

        def run(name: str | None, watch: Stopwatch) -> Decision:
            gallery = self.galleries.claimed(name)
            if wait := self.lockouts.wait([DOOR, *counters]):
                return Decision.locked(wait)
            if announce is None:  # The service outlives its attempts, and can count in memory.
                self.lockouts.require_writable()
            gallery.engine.load()
            with closing(camera.frames(ends)) as frames:
                decision = Attempt(gallery, rules, watch, hint).on_frames(frames, lambda: self.galleries.claimed(name))
            # Claiming nobody is no way round a lock on one name.
            wait = self.lockouts.wait([counter_of(decision.name)]) if decision.name else 0
            return changed(Decision.locked(wait), frames=decision.frames) if wait else decision

        decision = self._logged(name, camera.name, run, announce)
        if decision.accepted and decision.name:
            self.lockouts.clear([*counters, counter_of(decision.name)])
        elif decision.outcome is Outcome.REJECT:
            self.lockouts.fail(counters)
        return decision

    def compare(self, image: Picture) -> dict[str, Match]:
        """Each person's match as if they alone were claimed. Empty with no usable face. Not logged."""
        photo, gallery = as_image(image)[0], self.galleries.everyone()
        face = gallery.engine.locator.main_face(photo) if gallery.names else None
        if face is None or (quality := measure_quality(photo, face)).fault:
            return {}
        threshold = gallery.engine.bundle.threshold(self.settings.fmr)
        scores = gallery.score(photo, face, quality, Stopwatch()).tolist()
        return {name: Match(score=s, threshold=threshold) for name, s in zip(gallery.names, scores, strict=True)}

    def locate(self, image: Picture) -> Face | None:
        """The main face, in the pixels of the upright picture."""
        photo, scale = as_image(image)
        face = self.galleries.engine().locator.main_face(photo)
        return Face((face.points + 0.5) * scale - 0.5) if face else None

    def ensure_bundle(self) -> None:
        """In a store with no bundle, install `neural`; or, where that can't be built, `classic` with a warning."""
        if self.store.bundle_digest() is None:
            bundle = first_bundle(self.settings.models)
            with self.store.database.transaction():
                if self.store.bundle_digest() is None:  # Unless another process was quicker.
                    install(self.store, bundle, self.settings.threads)

    def _enrol(
        self, name: str, collect: Callable[[Engine], Candidates], add: bool, replace: bool
    ) -> enrolment.Enrolment:
        if add and replace:
            raise UsageError("--add and --replace contradict each other; give one")
        name = clean_name(name)
        enrolment.person_to_change(self.store, name, add, replace)
        self.ensure_bundle()
        candidates = collect(self.galleries.engine())
        with self.galleries.changing(name) as others:
            person = enrolment.person_to_change(self.store, name, add, replace)
            name = person.name if person else name
            known = self.store.templates(name)[name] if person and add else None
            prepared = enrolment.prepare(others.engine, name, candidates, known)
            return enrolment.save(self.store, others, name, prepared, person, add)

    def _logged(
        self,
        name: str | None,
        source: str,
        run: Callable[[str | None, Stopwatch], Decision],
        announce: Callable[[Decision], Decision] | None = None,
    ) -> Decision:
        name, watch, fault = None if name is None else clean_name(name), Stopwatch(), None
        try:
            decision = run(name, watch)
        except UnknownPersonError as error:
            decision = Decision(outcome=Outcome.UNKNOWN_PERSON, reason=str(error))
        except Exception as error:  # Every attempt is logged, however it ends.
            decision, fault = Decision.error(error), error
        decision = changed(decision, name=decision.name or name, source=source, latency_ms=watch.milliseconds())
        decision = announce(decision) if announce else decision
        log.record(self.store.home, decision)
        if fault and not announce:
            raise fault
        return decision

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
