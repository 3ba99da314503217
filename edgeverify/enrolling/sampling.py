"""Choosing enrolment samples from photos, videos and cameras."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import mode

import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.base.errors import InputError, NoFaceError
from edgeverify.base.named_files import exists
from edgeverify.bundle.engine import Engine
from edgeverify.capture.files import expand, is_video
from edgeverify.capture.frames import Frame
from edgeverify.capture.photos import as_image
from edgeverify.capture.video import Recording
from edgeverify.enrolling.inspection import flaw_of
from edgeverify.face.advice import Advice, Hint, Prompter
from edgeverify.face.light import why_no_face
from edgeverify.face.locate import FRAME_SIDES, PHOTO_SIDES
from edgeverify.face.nearer import someone_is_nearer
from edgeverify.face.observe import Observation, observe_nearest
from edgeverify.face.quality import Quality
from edgeverify.face.sample import Sample
from edgeverify.face.track import Sighting, Tracker

Picture = Image | str | os.PathLike[str]

_SLOT = 0.4
"""Seconds. The sharpest frame of each such stretch is a candidate."""
_LEAST_SLOTS, _MOST_SLOTS, _KEPT = 5, 20, 8
_ASIDE = 0.08


@dataclass(frozen=True)
class Candidate:
    """A sample, and where it came from."""

    label: str
    sample: Sample
    quality: Quality

    @classmethod
    def of(cls, label: str, seen: Observation) -> "Candidate":
        return cls(label, Sample.cut(seen.image, seen.face), seen.quality)


@dataclass
class Candidates:
    usable: list[Candidate] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)
    """One line for each picture that was left out."""


def candidates_from_pictures(engine: Engine, pictures: Iterable[Picture]) -> Candidates:
    """Skips what is unusable, and raises only if nothing else remains."""
    candidates, unreadable = Candidates(), 0
    for label, picture in _labelled(pictures):
        try:
            if isinstance(picture, Path) and is_video(picture):
                candidates.usable += candidates_from_frames(engine, Recording(picture).frames(), label)
            else:
                candidates.usable.append(candidate_from_photo(engine, as_image(picture)[0], label))
        except (InputError, NoFaceError) as error:
            candidates.skipped.append(str(error))
            unreadable += isinstance(error, InputError)
    if not candidates.usable:
        more = f" (and {len(candidates.skipped) - 3} more)" if len(candidates.skipped) > 3 else ""
        faults = "; ".join(candidates.skipped[:3]) + more or "no picture was given"
        if unreadable == len(candidates.skipped):
            raise InputError(faults)
        raise NoFaceError(f"{faults}; use a clear photo of this person alone")
    return candidates


def _labelled(pictures: Iterable[Picture]) -> list[tuple[str, Picture]]:
    labelled: list[tuple[str, Picture]] = []
    for index, picture in enumerate(pictures, 1):
        if not isinstance(picture, str | os.PathLike):
            labelled.append((f"picture {index}", picture))
        elif exists(Path(picture)):
            labelled += [(str(path), path) for path in expand([Path(picture)])]
        else:
            raise InputError(f"{picture} does not exist; check the path")
    return labelled


def _is_alone(engine: Engine, seen: Observation, sides: tuple[int, ...]) -> bool:
    image, face = seen.image, seen.face
    # The next size up too: a face of half the width can be too small for the size that found the main one.
    sizes = [side for side in sides if 8 <= face.width / 2 * side / max(image.shape) <= 48] or [sides[0]]
    others = (other for side in sizes[:2] for other in engine.locator.faces(image, [side], known=face))
    return all(other is face or other.width <= face.width / 2 for other in others)


def candidate_from_photo(engine: Engine, image: Image, label: str) -> Candidate:
    seen = observe_nearest(image, engine.locator)
    if isinstance(seen, Advice):
        raise NoFaceError(f"{label}: {seen.value}")
    if not _is_alone(engine, seen, PHOTO_SIDES):
        raise NoFaceError(f"{label}: {Advice.SECOND_FACE.value}")
    if flaw := flaw_of(seen.image, seen.face):
        raise NoFaceError(f"{label}: {flaw.value}")
    return Candidate.of(label, seen)


class _Sitting:
    """Sharp, varied samples of one face, from a run of frames."""

    def __init__(self, engine: Engine, label: str) -> None:
        self._engine, self._label = engine, label
        self._tracker, self._track = Tracker(engine.locator), 0
        self._slots: list[Candidate] = []
        self._template: Array | None = None
        self._pending: Sighting | None = None
        self._slot_began = 0.0
        self.obstacle = Advice.NO_FACE
        """What last kept a frame from being used."""
        self._refusal: Advice | None = None
        """What was wrong with the last slot's best frame."""
        self._flaws: list[Advice] = []

    def see(self, frame: Frame) -> str:
        """Returns what the person should do now."""
        sighting = self._tracker.follow(frame)
        if sighting is None:
            if not self._track:
                self.obstacle = why_no_face(frame.image)
            return self._next_step()
        if sighting.track != self._track:
            self._track, self._slots, self._pending, self._flaws = sighting.track, [], None, []
        if advice := sighting.advice:
            self.obstacle = advice
            return advice.hint
        if self._pending is None:
            self._slot_began = frame.time
        if self._pending is None or _merit(sighting.quality) > _merit(self._pending.quality):
            self._pending = sighting
        if frame.time - self._slot_began >= _SLOT:
            self._close_slot()
        return self._refusal.hint if self._refusal else self._next_step()

    def _close_slot(self) -> None:
        if self._pending is None:
            return
        best, self._pending = self._pending, None
        hidden = someone_is_nearer(self._engine.locator, best.image, best.face)
        if hidden or not _is_alone(self._engine, best, FRAME_SIDES):
            self._refusal = Advice.SECOND_FACE
        else:
            self._refusal = flaw_of(best.image, best.face)
            self._flaws += filter(None, [self._refusal])
        self.obstacle = self._refusal or Advice.TOO_BRIEF
        if self._refusal:
            return
        candidate = Candidate.of(self._label, best)
        features, measures = self._engine.describe([candidate.sample])
        if self._slots and self._template is not None:
            likeness = self._engine.score(features[:, 0], measures, self._template[None]).item()
            if not likeness >= self._engine.bundle.likeness_threshold:
                self._slots = []  # Another face has taken the first one's place.
        self._slots.append(candidate)
        if len(self._slots) == 1:
            self._template = self._engine.enrol(features, measures)

    def _sides(self) -> int:
        poses = [candidate.quality.yaw - self._slots[0].quality.yaw for candidate in self._slots]
        return (max(poses, default=0) > _ASIDE) + (min(poses, default=0) < -_ASIDE)

    def _next_step(self) -> str:
        if len(self._slots) < 2:
            return Advice.NO_FACE.hint
        return ("turn your head a little to one side", "now a little to the other side", "hold still")[self._sides()]

    @property
    def complete(self) -> bool:
        return len(self._slots) >= (_LEAST_SLOTS if self._sides() == 2 else _MOST_SLOTS)

    def chosen(self) -> list[Candidate]:
        """The best frame of each range of poses."""
        self._close_slot()
        if len(self._slots) < min(len(self._flaws), _LEAST_SLOTS):  # A mask is missed in a frame now and then.
            self.obstacle = mode(self._flaws)
            return []
        best = max((_merit(candidate.quality) for candidate in self._slots), default=0)
        good = [candidate for candidate in self._slots if _merit(candidate.quality) >= best / 2]
        good.sort(key=lambda candidate: candidate.quality.yaw)
        ranges = np.array_split(np.arange(len(good)), min(len(good), _KEPT)) if good else []
        return [
            max((good[index] for index in each), key=lambda candidate: _merit(candidate.quality)) for each in ranges
        ]


def _merit(quality: Quality) -> float:
    return quality.sharpness * min(1.0, quality.highlights / 80)


def candidates_from_frames(
    engine: Engine, frames: Iterable[Frame], label: str, hint: Hint | None = None
) -> list[Candidate]:
    sitting, prompter = _Sitting(engine, label), Prompter(hint)
    for frame in frames:
        prompter.say(sitting.see(frame))
        if sitting.complete:
            break
    if candidates := sitting.chosen():
        return candidates
    raise NoFaceError(f"{label}: {sitting.obstacle.value}")
