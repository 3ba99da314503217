"""Checking everything that a door depends on."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgeverify.base.disk import unused
from edgeverify.base.errors import EdgeVerifyError, explain
from edgeverify.base.settings import Settings
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.frames import FrameSource
from edgeverify.checking.attempt import Hint
from edgeverify.diagnostics.drawing import GREEN, RED, marked, save_picture
from edgeverify.door.control.client import ServiceClient, open_camera
from edgeverify.door.outputs.lines import gpio_chips
from edgeverify.face.quality import measure_quality, why_no_face
from edgeverify.face.track import Tracker
from edgeverify.liveness.turn import Turn
from edgeverify.store.lockouts import DOOR
from edgeverify.verifier import Verifier

_WATCH = 1.5
"""Seconds, in which a camera's exposure settles."""
_FIXES = {
    "small": "move the camera nearer to where people stand",
    "dim": "add a lamp near the camera",
    "washed out": "keep direct sun and lamps off the face",
    "blurred": "clean or focus the lens",
    "turned away": "mount the camera where people look",
}


@dataclass(frozen=True)
class Finding:
    level: str
    """`ok`, `warn` or `fault`."""
    part: str
    text: str


def examine(settings: Settings, snapshot: Path | None, turn: bool, hint: Hint) -> Iterator[Finding]:
    with Verifier(settings) as verifier:
        checks = {
            "store": _store(verifier),
            "bundle": _bundle(verifier),
            "permissions": _permissions(verifier),
            "door": _door(settings),
            "camera": _camera(verifier, snapshot, turn, hint),
        }
        for part, findings in checks.items():
            try:
                yield from findings
            except (EdgeVerifyError, OSError) as error:
                yield Finding("fault", part, explain(error))


def _store(verifier: Verifier) -> Iterator[Finding]:
    store = verifier.store
    if store.database.exists() and store.database.one("PRAGMA quick_check") != "ok":
        yield Finding("fault", "store", f"{store.database.path} is damaged; restore it from a backup")
    elif people := store.people():
        for person in people:
            store.templates(person.name)
            store.samples(person.name)
        yield Finding("ok", "store", f"{len(people)} enrolled, and the key opens every template and sample")
    else:
        yield Finding("warn", "store", "nobody is enrolled; run: edgeverify enroll")
    if store.database.exists():
        if (free := shutil.disk_usage(store.home).free >> 20) < 50:
            yield Finding("warn", "store", f"only {free} MB are free on its disk; free some space")
        if wait := verifier.lockouts.wait([DOOR]):
            yield Finding("warn", "store", f"the door is locked out for {wait} s; run: edgeverify unlock")


def _bundle(verifier: Verifier) -> Iterator[Finding]:
    if (bundle := verifier.store.bundle()) is None:
        yield Finding("warn", "bundle", "none is installed; run: edgeverify bundle install neural")
        return
    Engine(bundle).self_test()
    advice = "; for fewer false rejections, install neural" * (bundle.name == "classic")
    yield Finding("ok", "bundle", f"{bundle.name} reproduces its reference outputs{advice}")


def _permissions(verifier: Verifier) -> Iterator[Finding]:
    home, key = verifier.store.home, verifier.store.key_file
    if not verifier.store.database.exists():
        return
    paths = {home, key, *home.iterdir()} - {home / "config.toml"}
    if loose := sorted(str(path) for path in paths if path.exists() and path.stat().st_mode & 0o077):
        yield Finding("fault", "permissions", f"others can read the store; run: chmod go= {' '.join(loose)}")
    elif foreign := [path for path in paths if path.exists() and path.stat().st_uid != home.stat().st_uid]:
        yield Finding("fault", "permissions", f"{foreign[0]} has another owner than the store; chown it")
    elif not os.access(home, os.W_OK):
        yield Finding("fault", "permissions", f"{home} can't be written; check that its disk is not read-only")
    else:
        yield Finding("ok", "permissions", "only the store's owner can read it")


def _door(settings: Settings) -> Iterator[Finding]:
    if settings.liveness == "off":
        yield Finding("warn", "door", 'liveness is off, so a printed photo is accepted; set liveness = "turn"')
    for command in filter(None, (settings.on_accept, settings.on_reject)):
        if not shutil.which(command[0]):
            yield Finding("fault", "door", f"{command[0]} is not a program; give its full path in config.toml")
    reader = (settings.reader or "").partition("@")[0]
    if "/" in reader and not os.access(reader, os.R_OK):
        yield Finding("fault", "door", f"the reader {reader} is missing or forbidden; check its cable and its group")
    if (
        settings.relay
        and not settings.relay.startswith("file:")
        and not any(os.access(c, os.W_OK) for c in gpio_chips())
    ):
        yield Finding("fault", "door", "no GPIO chip can be used for the relay; add the user to the group gpio")
    if service := ServiceClient.running(replace(settings, sources={})):
        yield Finding("ok", "door", "the service is running")
        yield from (Finding("fault", "door", fault) for fault in service.status["faults"].values())
    elif settings.relay or settings.reader:
        yield Finding("warn", "door", "the service is not running; run: sudo systemctl start edgeverify")


def _camera(verifier: Verifier, snapshot: Path | None, turn: bool, hint: Hint) -> Iterator[Finding]:
    settings, engine = verifier.settings, None
    with suppress(EdgeVerifyError):  # A damaged store has been reported, and the camera can be checked without it.
        engine = verifier.galleries.engine()
    engine = engine or Engine(classic_bundle())
    with open_camera(settings) as camera:
        tracker, times, face = Tracker(engine.locator), [], None
        with closing(camera.frames(time.monotonic() + settings.timeout)) as frames:
            for frame in frames:
                times.append(frame.time)
                sighting = tracker.follow(frame)
                if sighting or not face:
                    image, face = frame.image, sighting.face if sighting else None
                if frame.time - times[0] >= _WATCH:
                    break
        rate = (len(times) - 1) / max(times[-1] - times[0], 1e-3)
        slow = "; the head turn needs 5, so add light or lower the resolution" * (rate < 4.5)
        yield Finding(
            "warn" if slow else "ok", "camera", f"{image.shape[1]}x{image.shape[0]}, {rate:.0f} frames a second{slow}"
        )
        if face:
            quality = measure_quality(image, face)
            text = f"{quality.width:.0f} pixels wide, light {quality.highlights:.0f} of 255"
            weakness = f", {quality.weakness}; {_FIXES[quality.weakness]}" if quality.weakness else ""
            finding = Finding("warn" if weakness else "ok", "face", text + weakness)
        else:
            text = why_no_face(image)
            fix = "add a lamp, or uncover the lens" if text == "too dark" else "stand before the camera; check rotation"
            finding = Finding("warn", "face", f"{text}; {fix}")
        yield finding
        path = snapshot or unused(Path("doctor.jpg"))
        save_picture(path, marked(image, face, finding.text, GREEN if finding.level == "ok" else RED))
        yield Finding("ok", "snapshot", f"saved what the camera sees as {path}")
        if turn:
            yield _try_turn(camera, Tracker(engine.locator), settings.timeout, hint)


def _try_turn(camera: FrameSource, tracker: Tracker, seconds: float, hint: Hint) -> Finding:
    """The movement alone, whoever makes it."""
    track, turn, said = 0, Turn(), ""
    with closing(camera.frames(time.monotonic() + seconds)) as frames:
        for frame in frames:
            if sighting := tracker.follow(frame):
                track, turn = sighting.track, turn if sighting.track == track else Turn()
                if turn.see(measure_quality(frame.image, sighting.face).yaw, frame.time):
                    turn.scored(np.ones(1))
                if turn.passed(0, 0):
                    return Finding("ok", "head turn", "seen, to both sides")
            if turn.hint(0, 0) != said:
                hint(said := turn.hint(0, 0))
    return Finding(
        "warn", "head turn", "not seen; turn slowly, about 25 degrees to each side, keeping both eyes in view"
    )
