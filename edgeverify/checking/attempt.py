"""One attempt: gathering evidence from a photo or a run of frames."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cache

from edgeverify.base.arrays import Array, Image
from edgeverify.base.decision import Decision, Liveness, LivenessMode, Stopwatch
from edgeverify.capture.frames import Frame
from edgeverify.checking.gallery import Gallery
from edgeverify.checking.looks import LOOKS, POOLED, Look, take_look
from edgeverify.checking.verdict import Evidence, verdict
from edgeverify.checking.visitor import Visitor
from edgeverify.face.advice import Advice, Hint, Prompter
from edgeverify.face.light import why_no_face
from edgeverify.face.nearer import someone_is_nearer
from edgeverify.face.observe import observe_nearest
from edgeverify.face.track import Sighting, Tracker
from edgeverify.liveness.check import Moment, Reading
from edgeverify.liveness.colour import ColourWatch
from edgeverify.liveness.modes import checks_for

CONFIRMING_FMR = 1e-3
"""A turned face is harder to recognise. For a liveness check, it only has to confirm a face that has matched."""
_BETWEEN_LOOKS = 0.5
_AFTER_BLOCK = 1.0
"""Seconds without a look after someone nearer was seen. A face that is hard to see is not seen in every frame."""
_IDLE_SEARCH = 0.1
"""Seconds between searches of an empty doorway."""
_LOST = "not shown to be live: the face did not stay in view"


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
        self._colour, self._visitor = ColourWatch(), Visitor(0, [])
        self._last_matched, self._refusals = self._visitor, 0
        self._start_over(gallery)

    def on_photo(self, image: Image) -> Decision:
        self._frames, self._threshold = 1, self._gallery.threshold(self._policy.fmr)
        self._colour.see(image)
        with self._watch.stage("detect"):
            seen = observe_nearest(image, self._gallery.engine.locator)
        if isinstance(seen, Advice):
            self._obstacle = seen
            return self.decision()
        sighting = Sighting(seen.image, seen.face, seen.quality, time=0, track=0, steady=True)
        if advice := self._obstacle_to_checks(sighting):
            self._obstacle = advice
        else:
            scores = self._gallery.score(seen, self._watch)
            self._show(sighting, lambda: scores, looked_at=True)
            self._visitor.pool.append(scores)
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
        visitor, liveness = self._visitor, Liveness.NOT_CHECKED
        if self._policy.liveness is not LivenessMode.OFF:
            liveness = Liveness.PASSED if visitor.running and not visitor.unmet() else Liveness.FAILED
        return Evidence(
            looks=tuple(self._looks),
            matched=visitor.matched,
            liveness=liveness,
            objection=self._last_matched.objection() or _LOST,
            checks=tuple(check.name for check in visitor.running),
            refusals=self._refusals,
            obstacle=self._obstacle,
            walked_away=self._gone and self._policy.walk_up,
        )

    def decision(self) -> Decision:
        return replace(verdict(self.evidence()), frames=self._frames, bundle=self._gallery.engine.bundle.name)

    def readings(self) -> list[Reading]:
        """What each check has made of the last face that matched."""
        return self._last_matched.readings()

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
        self._gallery = gallery
        self._meet(track=0)
        self._tracker = Tracker(gallery.engine.locator, turning=self._policy.liveness is LivenessMode.TURN)

    def _meet(self, track: int) -> None:
        self._refusals += self._visitor.refusing() is not None
        self._visitor = Visitor(track, [])  # First, so that no match is left standing if the checks can't be made.
        self._visitor.checks = checks_for(self._policy.liveness, self._gallery.engine, self._colour)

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
        self._gone = frame.time - self._last_seen > self._tracker.patience
        if self._visitor.checks:
            self._colour.see(frame.image)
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
            # What was wrong with a face says more.
            if self._obstacle in (Advice.NO_FACE, Advice.TOO_DARK, Advice.BACKLIT):
                self._obstacle = advice
            self._prompter.say(advice.hint)

    def _weigh(self, sighting: Sighting, phase: Phase) -> None:
        visitor, scores = self._visitor, cache(lambda: self._gallery.score(sighting, self._watch))
        looked_at = phase is Phase.LOOKING and self._admit(sighting)
        self._show(sighting, scores, looked_at=looked_at)
        if looked_at:
            self._pool(scores(), sighting.time)
        if visitor.matched is not None and (unmet := visitor.unmet()):
            advice = unmet.obstacle(sighting)
            self._prompter.say(advice.hint if advice else unmet.hint(visitor.matched.person))

    def _show(self, sighting: Sighting, scores: Callable[[], Array], *, looked_at: bool) -> None:
        moment = Moment(
            sighting=sighting,
            looked_at=looked_at,
            matches=lambda: scores() >= self._threshold,
            confirms=lambda: scores() >= self._confirming_threshold(),
        )
        for check in self._visitor.checks:
            check.see(moment)

    def _obstacle_to_checks(self, sighting: Sighting) -> Advice | None:
        return next(filter(None, (check.obstacle(sighting) for check in self._visitor.checks)), None)

    def _admit(self, sighting: Sighting) -> bool:
        """Whether this frame may join the look. One that may not also ends the look."""
        advice = sighting.advice or self._obstacle_to_checks(sighting)
        with self._watch.stage("detect"):
            if not advice and someone_is_nearer(self._gallery.engine.locator, sighting.image, sighting.face):
                advice, self._next_look = Advice.SOMEONE_NEARER, sighting.time + _AFTER_BLOCK
        if advice:
            self._advise(advice)
            self._visitor.pool = []
        return advice is None

    def _pool(self, scores: Array, time: float) -> None:
        self._visitor.pool.append(scores)
        self._obstacle = Advice.TOO_BRIEF
        if len(self._visitor.pool) == POOLED:
            self._look()
            self._next_look = time + _BETWEEN_LOOKS

    def _look(self) -> None:
        look = take_look(self._visitor.pool, self._gallery.names, self._threshold)
        self._looks.append(look)
        self._visitor.pool = []
        if look.accepted:
            self._visitor.matched, self._last_matched = look, self._visitor

    def _advise(self, advice: Advice) -> None:
        self._obstacle = advice
        self._prompter.say(advice.hint)

    def _confirming_threshold(self) -> float:
        return min(self._threshold, self._gallery.threshold(max(self._policy.fmr, CONFIRMING_FMR)))
