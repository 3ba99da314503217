"""The part of `doctor` that watches the camera."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from edgeverify.base.arrays import Image
from edgeverify.base.errors import EdgeVerifyError
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.frames import Frame
from edgeverify.checking.looks import POOLED
from edgeverify.diagnostics.drawing import GREEN, RED, marked, save_picture
from edgeverify.diagnostics.finding import Finding
from edgeverify.diagnostics.liveness import examine_passive, examine_turn
from edgeverify.door.control.client import open_camera
from edgeverify.enrolling.inspection import flaw_of
from edgeverify.face.advice import Advice, Hint
from edgeverify.face.light import why_no_face
from edgeverify.face.observe import Observation
from edgeverify.face.track import Tracker
from edgeverify.verifier import Verifier

_WATCH = 1.5
"""Seconds, in which a camera's exposure settles."""
_LEAST_RATE = 5
_FIXES = {
    "small": "move the camera nearer to where people stand",
    "dim": "add a lamp near the camera",
    "lit from behind": "turn the camera from the bright doorway, or add a lamp beside it",
    "washed out": "keep direct sun and lamps off the face",
    "blurred": "clean or focus the lens",
    "turned away": "mount the camera where people look",
}


def examine_camera(verifier: Verifier, snapshot: Path, turn: bool, hint: Hint) -> Iterator[Finding]:
    settings, engine = verifier.settings, None
    with suppress(EdgeVerifyError):  # A damaged store has been reported, and the camera can be checked without it.
        engine = verifier.galleries.engine()
    engine = engine or Engine(classic_bundle())
    with open_camera(settings) as camera:
        tracker, times, seen = Tracker(engine.locator), [], None
        latest: deque[Frame] = deque(maxlen=POOLED + 1)
        with closing(camera.frames(time.monotonic() + settings.timeout)) as frames:
            for frame in frames:
                times.append(frame.time)
                latest.append(frame)
                seen = tracker.follow(frame) or seen
                if frame.time - times[0] >= _WATCH:
                    break
        image = seen.image if seen else frame.image
        yield _frame_rate(image, (len(times) - 1) / max(times[-1] - times[0], 1e-3))
        yield (finding := _face(seen) if seen else _no_face(image))
        colour = GREEN if finding.level == "ok" else RED
        save_picture(snapshot, marked(image, seen.face if seen else None, finding.text, colour))
        yield Finding("ok", "snapshot", f"saved what the camera sees as {snapshot}")
        yield examine_passive(latest, engine, settings)
        if turn:
            with closing(camera.frames(time.monotonic() + settings.timeout)) as frames:
                yield from examine_turn(frames, engine, settings, hint)


def _frame_rate(image: Image, rate: float) -> Finding:
    text = f"{image.shape[1]}x{image.shape[0]}, {rate:.0f} frames a second"
    if round(rate) < _LEAST_RATE:
        return Finding(
            "warn", "camera", f"{text}; the head turn needs {_LEAST_RATE}, so add light or lower the resolution"
        )
    return Finding("ok", "camera", text)


def _face(seen: Observation) -> Finding:
    quality = seen.quality
    text = f"{quality.width:.0f} pixels wide, with {quality.light.tones:.0f} grey levels to show its features"
    if flaw := flaw_of(seen.image, seen.face):
        return Finding("warn", "face", f"{text}; it would not be enrolled, as {flaw.value}")
    if weakness := quality.weakness:
        return Finding("warn", "face", f"{text}, {weakness}; {_FIXES[weakness]}")
    return Finding("ok", "face", text)


def _no_face(image: Image) -> Finding:
    advice = why_no_face(image)
    fixes = {Advice.TOO_DARK: "add a lamp, or uncover the lens", Advice.BACKLIT: _FIXES["lit from behind"]}
    fix = fixes.get(advice, "stand before the camera; check rotation")
    return Finding("warn", "face", f"{advice.value}; {fix}")
