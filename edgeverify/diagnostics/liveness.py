"""The part of `doctor` that shows what each liveness check reads on this camera."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import LivenessMode, Stopwatch
from edgeverify.base.settings import Settings
from edgeverify.bundle.engine import Engine
from edgeverify.capture.frames import Frame
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.gallery import Gallery
from edgeverify.diagnostics.finding import Finding
from edgeverify.face.advice import Hint
from edgeverify.face.observe import Observation
from edgeverify.liveness.check import Reading
from edgeverify.liveness.colour import has_colour
from edgeverify.liveness.modes import missing_passive
from edgeverify.liveness.motion import Motion
from edgeverify.liveness.passive import NO_COLOUR, Passive
from edgeverify.liveness.relief import Relief
from edgeverify.liveness.turn import Turn

_FIXES = {
    Turn.name: "turn slowly, about 25 degrees to each side, keeping both eyes in view",
    Motion.name: "turn to both sides without stopping, and add light if the picture is grainy",
    Relief.name: "turn to both sides, nearer to the camera and in even light",
    Passive.name: "if that was a person, light the face evenly, and keep frames and screens from behind it",
}


class _Anyone(Gallery):
    def score(self, seen: Observation, watch: Stopwatch, stranger: int | None = None) -> Array:
        return np.full(1, np.inf)


def anyone(engine: Engine) -> Gallery:
    """A gallery that takes every face for its one member."""
    return _Anyone(engine, ["anyone"], np.zeros((1, 0)))


def _attempted(frames: Iterable[Frame], engine: Engine, policy: Policy, hint: Hint | None = None) -> Attempt:
    """The attempt that a door makes, whoever is before the camera."""
    gallery = anyone(engine)
    attempt = Attempt(gallery, policy, Stopwatch(), hint)
    attempt.on_frames(frames, lambda: gallery, from_file=True)
    return attempt


def _finding(reading: Reading) -> Finding:
    if reading.passed:
        return Finding("ok", reading.check, reading.text)
    return Finding("warn", reading.check, f"{reading.text}; {_FIXES[reading.check]}")


def examine_passive(frames: Sequence[Frame], engine: Engine, settings: Settings) -> Finding:
    """What keeps the check from running is a fault only if the door relies on it alone."""
    alone = settings.liveness is LivenessMode.PASSIVE
    if missing := missing_passive(engine.bundle):
        return Finding("fault" if alone else "warn", Passive.name, missing)
    if not any(has_colour(frame.image) for frame in frames):
        abstains = "abstains, as the camera gives no colour; to refuse replayed videos, use a colour camera"
        return Finding("fault", Passive.name, NO_COLOUR) if alone else Finding("warn", Passive.name, abstains)
    attempt = _attempted(frames, engine, Policy(fmr=settings.fmr, liveness=LivenessMode.PASSIVE))
    if readings := attempt.readings():
        return _finding(readings[0])
    return Finding("warn", Passive.name, f"no reading ({attempt.evidence().obstacle.value}); run doctor again")


def examine_turn(frames: Iterable[Frame], engine: Engine, settings: Settings, hint: Hint) -> Iterator[Finding]:
    attempt = _attempted(frames, engine, Policy(fmr=settings.fmr, liveness=LivenessMode.TURN), hint)
    yield from (_finding(reading) for reading in attempt.readings() if reading.check != Passive.name)
    evidence = attempt.evidence()
    if evidence.passed:
        yield Finding("ok", "head turn", "seen, to both sides")
    else:
        reason = evidence.objection if evidence.looks else evidence.obstacle.value
        yield Finding("warn", "head turn", f"would not open the door ({reason})")
