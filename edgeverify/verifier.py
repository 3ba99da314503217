"""The public API: enrol people, and check faces against them."""

import os
import time
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any, Self

import numpy as np

from edgeverify.base.decision import Decision, Match, Stopwatch
from edgeverify.base.settings import Settings, load_settings, parse_setting
from edgeverify.bundle.engine import Engine
from edgeverify.capture.frames import FrameSource
from edgeverify.capture.photos import as_image
from edgeverify.checking.attempt import Policy
from edgeverify.checking.checker import Checker
from edgeverify.checking.gallery import Galleries
from edgeverify.enrolling.enrolment import Enroller, EnrolmentResult
from edgeverify.enrolling.sampling import Candidates, Picture, candidates_from_frames, candidates_from_pictures
from edgeverify.face.advice import Advice, Hint
from edgeverify.face.observe import observe_nearest
from edgeverify.face.register import Face
from edgeverify.store.installed import InstalledBundle
from edgeverify.store.lockouts import Lockouts
from edgeverify.store.people import Store

ENROLMENT_SECONDS = 30


class Verifier:
    """One store. Use it from one thread at a time; any number of processes can share the store."""

    def __init__(self, home: str | os.PathLike[str] | Settings | None = None, **options: Any) -> None:
        """`options` are settings by their names in config.toml, such as `fmr=1e-5`."""
        self.settings = (
            home.with_options(**options) if isinstance(home, Settings) else load_settings(home=home, **options)
        )
        self.store = Store(self.settings.home, self.settings.key_file)
        self.lockouts = Lockouts(self.settings.home)
        installed = InstalledBundle(self.store, self.settings.threads)
        self.galleries = Galleries(self.store, installed)
        self.enroller = Enroller(self.store, installed, self.settings, lambda name: self.galleries.claimed(name).scores)
        self.checker = Checker(self.store, self.galleries, self.lockouts)

    def enroll(
        self,
        name: str,
        images: Picture | Iterable[Picture],
        *,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
    ) -> EnrolmentResult:
        """Enrol from paths of photos, videos and folders, or from BGR arrays."""
        single = isinstance(images, str | os.PathLike) or (isinstance(images, np.ndarray) and images.ndim < 4)
        pictures: Any = [images] if single else images

        def collect(engine: Engine) -> Candidates:
            return candidates_from_pictures(engine, pictures)

        return self.enroller.enrol(name, collect, add=add, replace=replace, force=force)

    def enroll_camera(
        self,
        name: str,
        camera: FrameSource,
        *,
        add: bool = False,
        replace: bool = False,
        force: bool = False,
        hint: Hint | None = None,
    ) -> EnrolmentResult:
        """Enrol whoever is before the camera. `hint` is told what they should do."""

        def collect(engine: Engine) -> Candidates:
            seconds = self.settings.timeout if "timeout" in self.settings.sources else ENROLMENT_SECONDS
            with closing(camera.frames(time.monotonic() + seconds)) as frames:
                return Candidates(candidates_from_frames(engine, frames, camera.name, hint))

        return self.enroller.enrol(name, collect, add=add, replace=replace, force=force)

    def check(self, name: str | None, image: Picture, *, liveness: str | None = None) -> Decision:
        """One logged attempt on a photo, an array or a video file. With no name, everyone is tried."""
        mode = self.settings.liveness_of_files if liveness is None else parse_setting("liveness", liveness, "check")
        policy = Policy(fmr=self.settings.fmr, liveness=mode)
        return self.checker.on_picture(name, Path(image) if isinstance(image, str | os.PathLike) else image, policy)

    def check_camera(
        self, name: str | None, camera: FrameSource, *, hint: Hint | None = None, deadline: float | None = None
    ) -> Decision:
        """One logged attempt, with the liveness, timeout and lock-out of the settings."""
        policy = Policy(fmr=self.settings.fmr, liveness=self.settings.liveness)
        deadline = deadline or time.monotonic() + self.settings.timeout
        return self.checker.on_camera(name, camera, policy, deadline, hint=hint)

    def compare(self, image: Picture) -> dict[str, Match]:
        """Each person's match as if they alone were claimed. Empty with no usable face. Not logged."""
        photo, gallery = as_image(image)[0], self.galleries.everyone()
        if not gallery.names or isinstance(seen := observe_nearest(photo, gallery.engine.locator), Advice):
            return {}
        threshold = gallery.engine.bundle.threshold(self.settings.fmr)
        scores = gallery.score(seen, Stopwatch()).tolist()
        return {name: Match(score=s, threshold=threshold) for name, s in zip(gallery.names, scores, strict=True)}

    def locate(self, image: Picture) -> Face | None:
        """The main face, in the pixels of the upright picture."""
        photo, scale = as_image(image)
        face = self.galleries.engine().locator.main_face(photo)
        return Face((face.points + 0.5) * scale - 0.5) if face else None

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
