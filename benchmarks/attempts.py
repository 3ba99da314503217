"""Attempts on real clips: prints and live people, the false match rate per attempt, and the time from card to relay."""

import itertools
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from common import parser, people_of, print_table, scratch_store
from edgeverify.base.arrays import Image
from edgeverify.base.decision import LivenessMode, Stopwatch
from edgeverify.base.errors import EdgeVerifyError
from edgeverify.capture.photos import read_photo
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.gallery import Gallery
from edgeverify.diagnostics.liveness import anyone
from edgeverify.testing.door import RunningDoor
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify.testing.stream import MjpegCamera
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle
from filming import frames_of

BUNDLES = ("neural", "classic")


def attempted(gallery: Gallery, frames: Iterable[Image], rate: float, policy: Policy) -> Attempt:
    attempt = Attempt(gallery, policy, Stopwatch())
    attempt.on_frames(ScriptedCamera(frames, rate).frames(), lambda: gallery)
    return attempt


def accepted(gallery: Gallery, frames: Iterable[Image], rate: float, mode: LivenessMode, fmr: float = 1e-4) -> bool:
    return attempted(gallery, frames, rate, Policy(fmr=fmr, liveness=mode)).decision().accepted


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def prints(verifier: Verifier, faces: Path) -> dict[str, str]:
    """Each person is enrolled from their live photos; the one who has none, from the print itself."""
    people, clips = people_of(faces, "nuaa", "dev"), sorted((faces / "clips/print").iterdir())
    for person, (clip, *_) in itertools.groupby(clips, lambda path: path.name[:4]):
        verifier.enroll(person, [row.path for row in people[person]] if person in people else clip)
    engine = verifier.galleries.engine()
    modes = [mode for mode in LivenessMode if engine.passive or mode is not LivenessMode.PASSIVE]
    flags: dict[str, list[bool]] = {}
    for clip in clips:
        frames, owner = frames_of(clip), verifier.galleries.claimed(clip.name[:4])
        for mode, (whose, gallery) in itertools.product(
            modes, (("", owner), (", if every frame matched", anyone(engine)))
        ):
            flags.setdefault(f"Prints, `{mode}`{whose}", []).append(accepted(gallery, frames, 5, mode))
    return {label: share(each) for label, each in flags.items()}


def live_clips(verifier: Verifier, faces: Path) -> dict[str, str]:
    """The passive check alone: every face is taken to match."""
    gallery, shares = anyone(verifier.galleries.engine()), {}
    for name, rate in (("live", 5), ("talking", 25)):
        clips = sorted((faces / "clips" / name).iterdir())
        flags = [accepted(gallery, frames_of(clip), rate, LivenessMode.PASSIVE) for clip in clips]
        shares[f"`{name}` clips, `passive`"] = share(flags)
    return shares


def impostors(verifier: Verifier, bursts: Sequence[tuple[str, list[Image]]], claims: int) -> str:
    """Each burst claims several other people, with no liveness. It is slow enough for every look to be taken."""
    for person, frames in dict(bursts).items():
        with suppress(EdgeVerifyError):
            verifier.enroll(f"burst {person}", frames[:: len(frames) // 3 + 1])
    everyone = {person for person, _ in bursts if verifier.store.find(f"burst {person}")}
    random, flags = np.random.default_rng(0), []
    for person, frames in bursts:
        for claimed in random.permutation(sorted(everyone - {person}))[:claims]:
            gallery = verifier.galleries.claimed(f"burst {claimed}")
            flags.append(accepted(gallery, frames, 3, LivenessMode.OFF, 1e-2))
    return share(flags)


def card_to_relay(verifier: Verifier, faces: Path) -> dict[str, str]:
    """From writing the card to the service's result, which follows the relay. The stream is 640×480."""
    photos = [row.path for row in next(iter(people_of(faces, "muct", "eval").values())) if row.get("camera") == "a"]
    verifier.enroll("holder", photos[1:])
    verifier.store.cards.give("holder", "1234")
    home, picture = verifier.settings.home, read_photo(photos[0])[0]
    (home / "config.toml").write_text(f"liveness = 'passive'\npulse = 0.05\nrelay = 'file:{home.with_name('pin')}'\n")
    with (
        MjpegCamera(picture, rate=30) as camera,
        RunningDoor(home, "--device", camera.url, "--reader", "stdin") as door,
    ):
        times = []
        for pause in np.random.default_rng(0).uniform(1.1, 1.3, 21):  # Sooner, and the card would count as resting.
            began = time.perf_counter()
            assert door.present("1234")["outcome"] == "accept"
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(pause)
    median, slow = np.percentile(times[1:], (50, 95))
    return {"Card to relay, `passive`": f"median {median:.0f} ms, 95th percentile {slow:.0f} ms"}


def false_matches(verifier: Verifier, faces: Path) -> dict[str, str]:
    walkers = [
        (person, [read_photo(row.path)[0] for row in rows])
        for person, rows in people_of(faces, "faces95", "dev").items()
        if len(rows) > 1
    ]
    clips = [(path.name[:4], frames_of(path)) for path in sorted((faces / "clips/live").iterdir())]
    clips += [(path.stem, frames_of(path)[::5]) for path in sorted((faces / "clips/talking").iterdir())]
    bursts = {"`faces95` bursts": walkers, "clips": clips}
    return {f"Impostors at `--fmr 1e-2`: {label}": impostors(verifier, each, 14) for label, each in bursts.items()}


PARTS = {"prints": prints, "live": live_clips, "impostors": false_matches, "relay": card_to_relay}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--only", choices=PARTS, action="append")
    options = arguments.parse_args()
    cv2.setNumThreads(1)
    columns: list[dict[str, str]] = []
    for name in BUNDLES:
        bundle = shipped_bundle(name, options.models)
        columns.append({})
        for part in options.only or PARTS:
            if bundle.manifest.passive or part not in ("live", "relay"):
                with scratch_store(bundle, threads=1) as verifier:
                    columns[-1] |= PARTS[part](verifier, options.faces)
    print_table(["Accepted", *BUNDLES], [[label, *(each.get(label, "") for each in columns)] for label in columns[0]])


if __name__ == "__main__":
    main()
