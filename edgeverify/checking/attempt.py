"""One attempt: the evidence that a photo or a run of frames gives, and the verdict on it."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.base.decision import Decision, Liveness, Match, Outcome, Stopwatch
from edgeverify.capture.frames import Frame
from edgeverify.checking.gallery import Gallery
from edgeverify.face.quality import Quality, measure_quality, why_no_face
from edgeverify.face.track import GAP, Sighting, Tracker
from edgeverify.liveness.turn import Turn

LOOKS = 3
"""How many times one attempt may fail to match. The threshold is raised to pay for them."""
POOLED = 3
"""Frames to a look. Its score is their median, so one lucky frame, or one of another face, decides nothing."""
FRONTAL = 0.4
TURNED_FMR = 1e-3
"""A turned face is harder to recognise. It only has to confirm a face that matched from the front."""
_BETWEEN_LOOKS = 0.5
_IDLE_SEARCH = 0.1
"""Seconds between searches of an empty doorway."""

Hint = Callable[[str], None]


@dataclass(frozen=True, kw_only=True)
class Policy:
    fmr: float
    turn: bool
    walk_up: bool = False
    """Nobody asked for this attempt, so it ends when the face leaves."""


class Attempt:
    def __init__(self, gallery: Gallery, policy: Policy, watch: Stopwatch, hint: Hint | None = None) -> None:
        self._policy, self._watch, self._hint = policy, watch, hint
        self._frames = self._failures = 0
        self._threshold = math.inf
        self._best: tuple[float, str] | None = None
        self._said = self._unusable = ""
        self._next_look = self._next_search = -math.inf
        self._seen: float | None = None
        self._left = False
        self._use(gallery)

    def _use(self, gallery: Gallery) -> None:
        self._gallery, self._tracker = gallery, Tracker(gallery.engine.locator)
        self._forget(track=0)

    def _forget(self, track: int) -> None:
        """Evidence belongs to one face. Only the count of failed looks outlives it."""
        self._track, self._turn = track, Turn()
        self._pool: list[Array] = []
        self._matched: tuple[int, float] | None = None

    def on_photo(self, image: Image) -> Decision:
        self._frames, self._threshold = 1, self._gallery.threshold(self._policy.fmr)
        with self._watch.stage("detect"):
            face = self._gallery.engine.locator.main_face(image)
        with self._watch.stage("register"):
            quality = measure_quality(image, face) if face else None
        if face is None or quality is None:
            self._unusable = why_no_face(image)
        elif quality.fault:
            self._unusable = quality.fault
        else:
            self._pool.append(self._gallery.score(image, face, quality, self._watch))
            self._look()
        return self._decision()

    def on_frames(self, frames: Iterable[Frame], current: Callable[[], Gallery]) -> Decision:
        """`current` gives the gallery as it is now, so that a change to the store takes effect in mid-attempt."""
        for frame in self._timed(iter(frames)):
            self._refresh(current())
            self._see(frame)
            if self._finished():
                self._refresh(current())
                if self._finished():
                    break
        else:
            self._refresh(current())
            if self._pool and not self._failures and self._frames < 2 * POOLED:
                self._look()  # A source too short to fill a look, such as a video of one frame.
        return self._decision()

    def _timed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        while True:
            with self._watch.stage("capture"):
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def _refresh(self, gallery: Gallery) -> None:
        if not gallery.same_as(self._gallery):
            self._use(gallery)
        self._gallery, self._threshold = gallery, gallery.threshold(self._policy.fmr, LOOKS)

    def _see(self, frame: Frame) -> None:
        self._frames += 1
        self._seen = frame.time if self._seen is None else self._seen
        gone = frame.time - self._seen > GAP
        self._left = gone and self._policy.walk_up
        looking = self._matched is None and frame.time >= self._next_look
        if (gone and frame.time < self._next_search) or not (looking or self._policy.turn):
            return
        with self._watch.stage("detect"):
            # A frame that may be scored is searched in full: only the main face counts.
            sighting = self._tracker.follow(frame, search=looking)
        if sighting is None:
            self._next_search = frame.time + _IDLE_SEARCH
            if gone or not self._track:
                self._advise(why_no_face(frame.image), weak=True)
            return
        self._seen = frame.time
        if sighting.track != self._track:
            self._forget(sighting.track)
        with self._watch.stage("register"):
            quality = measure_quality(frame.image, sighting.face)
        if quality.fault:
            self._advise(quality.fault)
        else:
            self._weigh(frame, sighting, quality, looking)

    def _weigh(self, frame: Frame, sighting: Sighting, quality: Quality, looking: bool) -> None:
        turned = self._policy.turn and self._turn.see(quality.yaw, frame.time)
        if looking and (advice := advice_for(sighting, quality)):
            self._advise(advice)
            self._pool, looking = [], False
        if looking or turned:
            scores = self._gallery.score(frame.image, sighting.face, quality, self._watch)
            if turned:
                self._turn.scored(scores)
            if looking:
                self._pool.append(scores)
                self._unusable = "the face did not stay in view"
            if len(self._pool) == POOLED:
                self._look()
                self._next_look = frame.time + _BETWEEN_LOOKS
        if self._matched and self._policy.turn and not self._live():
            self._say(self._turn.hint(self._matched[0], self._turned_threshold()))

    def _look(self) -> None:
        scores = np.sort(self._pool, axis=0)[(len(self._pool) - 1) // 2]
        person = int(scores.argmax())
        score, self._pool = float(scores[person]), []
        if self._best is None or score > self._best[0]:
            self._best = score, self._gallery.names[person]
        if Match(score=score, threshold=self._threshold).accepted:
            self._matched = person, score
        else:
            self._failures += 1

    def _advise(self, advice: str, weak: bool = False) -> None:
        if not weak or self._unusable in ("", "too dark"):
            self._unusable = advice
        self._say("look at the camera" if advice == "no face found" else advice)

    def _say(self, hint: str) -> None:
        if self._hint and hint != self._said:
            self._hint(hint)
        self._said = hint

    def _turned_threshold(self) -> float:
        return min(self._threshold, self._gallery.threshold(max(self._policy.fmr, TURNED_FMR)))

    def _live(self) -> bool:
        return self._matched is not None and self._turn.passed(self._matched[0], self._turned_threshold())

    def _passed(self) -> bool:
        return self._matched is not None and self._failures < LOOKS and (not self._policy.turn or self._live())

    def _finished(self) -> bool:
        return self._passed() or self._failures >= LOOKS or self._left

    def _decision(self) -> Decision:
        base = Decision(outcome=Outcome.REJECT, frames=self._frames, bundle=self._gallery.engine.bundle.name)
        if self._best is None:
            return replace(base, outcome=Outcome.NO_FACE, reason=self._unusable or "no face found")
        if self._left and self._policy.turn and not self._passed():
            return replace(base, outcome=Outcome.NO_FACE, reason="walked away")
        score, name = (self._matched[1], self._gallery.names[self._matched[0]]) if self._matched else self._best
        base = replace(base, score=score if math.isfinite(score) else None, threshold=self._threshold)
        if self._passed():
            liveness = Liveness.PASSED if self._policy.turn else Liveness.NOT_CHECKED
            return replace(base, outcome=Outcome.ACCEPT, name=name, liveness=liveness, reason="the face matches")
        if self._policy.turn and score >= self._threshold and self._failures < LOOKS:
            reason = "not shown to be live: turn your head slowly to one side, then to the other"
            return replace(base, name=name, liveness=Liveness.FAILED, reason=reason)
        return replace(base, reason="the face does not match")


def advice_for(sighting: Sighting, quality: Quality) -> str | None:
    """What a person must do before a camera's frame is worth a look. A passer-by never gets past this."""
    if quality.fault:
        return quality.fault
    if quality.shadows > 215:
        return "washed out"
    if not sighting.steady:
        return "stand still"
    return "face the camera" if abs(quality.yaw) > FRONTAL else None
