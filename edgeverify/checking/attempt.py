"""One attempt: gathering evidence from a photo or a run of frames."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cache

from edgeverify.base.arrays import Array, Image
from edgeverify.base.decision import Decision, Liveness, LivenessMode, Stopwatch
from edgeverify.capture.frames import Frame
from edgeverify.checking.gallery import Gallery
from edgeverify.checking.looks import LOOKS, POOLED, Look, take_look
from edgeverify.checking.verdict import Evidence, verdict
from edgeverify.face.advice import Advice, Hint, Prompter
from edgeverify.face.nearer import someone_is_nearer
from edgeverify.face.observe import observe_nearest
from edgeverify.face.quality import why_no_face
from edgeverify.face.track import GAP, Sighting, Tracker
from edgeverify.liveness.check import LivenessCheck
from edgeverify.liveness.modes import checks_for

CONFIRMING_FMR = 1e-3
"""A turned face is harder to recognise. For a liveness check, it only has to confirm a face that has matched."""
_BETWEEN_LOOKS = 0.5
_AFTER_BLOCK = 1.0
"""Seconds without a look after someone nearer was seen. A face that is hard to see is not seen in every frame."""
_IDLE_SEARCH = 0.1
"""Seconds between searches of an empty doorway."""


@dataclass(frozen=True, kw_only=True)
class Policy:
    fmr: float
    liveness: LivenessMode
    walk_up: bool = False
    """Nobody asked for this attempt, so it ends when the face leaves."""


class Phase(Enum):
    IDLE = auto()
    """The doorway is empty, and was searched a moment ago."""
    LOOKING = auto()
    """Frames are being pooled for a look."""
    PAUSING = auto()
    """A look has just been taken or blocked. The next waits, so that it sees something new."""
    CONFIRMING = auto()
    """The face has matched, and has yet to be shown live."""


@dataclass
class _Visitor:
    """What is known of one tracked face. None of it passes to another."""

    track: int
    checks: list[LivenessCheck]
    pool: list[Array] = field(default_factory=list)
    matched: Look | None = None

    def unmet(self) -> list[LivenessCheck]:
        return [check for check in self.checks if self.matched is None or not check.passed(self.matched.person)]


class Attempt:
    def __init__(self, gallery: Gallery, policy: Policy, watch: Stopwatch, hint: Hint | None = None) -> None:
        self._policy, self._watch, self._prompter = policy, watch, Prompter(hint)
        self._gallery, self._frames = gallery, 0
        self._looks: list[Look] = []
        self._threshold = math.inf
        self._obstacle = Advice.NO_FACE
        self._next_look = self._next_search = -math.inf
        self._last_seen: float | None = None
        self._gone = False
        self._start_over(gallery)

    def on_photo(self, image: Image) -> Decision:
        self._frames, self._threshold = 1, self._gallery.threshold(self._policy.fmr)
        with self._watch.stage("detect"):
            seen = observe_nearest(image, self._gallery.engine.locator)
        if isinstance(seen, Advice):
            self._obstacle = seen
        else:
            self._visitor.pool.append(self._gallery.score(seen, self._watch))
            self._look()
        return self.decision()

    def on_frames(
        self, frames: Iterable[Frame], current: Callable[[], Gallery], *, from_file: bool = False
    ) -> Decision:
        """`current` gives the gallery as it is now, so that a change to the store takes effect in mid-attempt.

        A file too short to fill a look, such as a video of one frame, is judged on what it has. A camera never is.
        """
        for frame in self._timed(iter(frames)):
            self._refresh(current())
            self._see(frame)
            if self.evidence().conclusive:
                self._refresh(current())
                if self.evidence().conclusive:
                    break
        else:
            self._refresh(current())
            if from_file and self._visitor.pool and not self._looks and self._frames < 2 * POOLED:
                self._look()
        return self.decision()

    def evidence(self) -> Evidence:
        unmet, liveness = self._visitor.unmet(), Liveness.NOT_CHECKED
        if self._visitor.checks:
            liveness = Liveness.FAILED if unmet else Liveness.PASSED
        return Evidence(
            looks=tuple(self._looks),
            matched=self._visitor.matched,
            liveness=liveness,
            objection=unmet[0].objection if unmet else "",
            obstacle=self._obstacle,
            walked_away=self._gone and self._policy.walk_up,
        )

    def decision(self) -> Decision:
        return replace(verdict(self.evidence()), frames=self._frames, bundle=self._gallery.engine.bundle.name)

    def _timed(self, frames: Iterator[Frame]) -> Iterator[Frame]:
        while True:
            with self._watch.stage("capture"):
                frame = next(frames, None)
            if frame is None:
                return
            yield frame

    def _refresh(self, gallery: Gallery) -> None:
        if not gallery.same_as(self._gallery):
            self._start_over(gallery)
        self._gallery, self._threshold = gallery, gallery.threshold(self._policy.fmr, LOOKS)

    def _start_over(self, gallery: Gallery) -> None:
        """With other people or another bundle. The looks taken so far still count."""
        self._gallery, self._tracker = gallery, Tracker(gallery.engine.locator)
        self._meet(track=0)

    def _meet(self, track: int) -> None:
        self._visitor = _Visitor(track, checks_for(self._policy.liveness))

    def _phase(self, time: float) -> Phase:
        if self._gone and time < self._next_search:
            return Phase.IDLE
        if self._visitor.matched is not None:
            return Phase.CONFIRMING
        return Phase.LOOKING if time >= self._next_look else Phase.PAUSING

    def _see(self, frame: Frame) -> None:
        self._frames += 1
        if self._last_seen is None:
            self._last_seen = frame.time
        self._gone = frame.time - self._last_seen > GAP
        phase = self._phase(frame.time)
        if phase is Phase.IDLE or (phase is not Phase.LOOKING and not self._visitor.checks):
            return
        with self._watch.stage("detect"):
            # A frame that may be scored is searched in full: only the main face counts.
            sighting = self._tracker.follow(frame, search=phase is Phase.LOOKING)
        if sighting is None:
            self._miss(frame)
            return
        self._last_seen = frame.time
        if sighting.track != self._visitor.track:
            self._meet(sighting.track)
        if sighting.quality.fault:
            self._advise(sighting.quality.fault)
        else:
            self._weigh(sighting, phase)

    def _miss(self, frame: Frame) -> None:
        """No face is in this frame."""
        self._next_search = frame.time + _IDLE_SEARCH
        if self._gone or not self._visitor.track:
            advice = why_no_face(frame.image)
            if self._obstacle in (Advice.NO_FACE, Advice.TOO_DARK):  # What was wrong with a face says more.
                self._obstacle = advice
            self._prompter.say(advice.hint)

    def _weigh(self, sighting: Sighting, phase: Phase) -> None:
        visitor, scores = self._visitor, cache(lambda: self._gallery.score(sighting, self._watch))
        for check in visitor.checks:
            check.see(sighting, lambda: scores() >= self._confirming_threshold())
        if phase is Phase.LOOKING:
            self._pool(sighting, scores)
        if visitor.matched is not None and (unmet := visitor.unmet()):
            self._prompter.say(unmet[0].hint(visitor.matched.person))

    def _pool(self, sighting: Sighting, scores: Callable[[], Array]) -> None:
        if advice := sighting.advice:
            self._advise(advice)
            self._visitor.pool = []
            return
        with self._watch.stage("detect"):
            blocked = someone_is_nearer(self._gallery.engine.locator, sighting.image, sighting.face)
        if blocked:
            self._advise(Advice.SOMEONE_NEARER)
            self._visitor.pool, self._next_look = [], sighting.time + _AFTER_BLOCK
            return
        self._visitor.pool.append(scores())
        self._obstacle = Advice.TOO_BRIEF
        if len(self._visitor.pool) == POOLED:
            self._look()
            self._next_look = sighting.time + _BETWEEN_LOOKS

    def _look(self) -> None:
        look = take_look(self._visitor.pool, self._gallery.names, self._threshold)
        self._looks.append(look)
        self._visitor.pool = []
        if look.accepted:
            self._visitor.matched = look

    def _advise(self, advice: Advice) -> None:
        self._obstacle = advice
        self._prompter.say(advice.hint)

    def _confirming_threshold(self) -> float:
        return min(self._threshold, self._gallery.threshold(max(self._policy.fmr, CONFIRMING_FMR)))
