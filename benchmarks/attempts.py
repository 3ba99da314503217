"""Attempts of many frames: prints and turns under liveness, and the false match rate per attempt."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from common import parser, people_of, print_table, scratch_store
from edgeverify.base.arrays import Image
from edgeverify.base.decision import LivenessMode, Stopwatch
from edgeverify.base.errors import EdgeVerifyError
from edgeverify.capture.photos import read_photo
from edgeverify.capture.video import Recording
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.checking.gallery import Gallery
from edgeverify.enrolling.roster import Row
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle
from morph import Pose, morph

TURN = Policy(fmr=1e-4, liveness=LivenessMode.TURN)


def accepted(gallery: Gallery, frames: Iterable[Image], rate: float, policy: Policy) -> bool:
    return (
        Attempt(gallery, policy, Stopwatch()).on_frames(ScriptedCamera(frames, rate).frames(), lambda: gallery).accepted
    )


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def frames_of(path: Path) -> list[Image]:
    return [frame.image for frame in Recording(path).frames()]


def prints(verifier: Verifier, faces: Path) -> dict[str, str]:
    """Each person is enrolled from their live photos; the one who has none, from the print itself."""
    people, clips = people_of(faces, "nuaa", "dev"), sorted((faces / "clips/print").iterdir())
    for person, (clip, *_) in itertools.groupby(clips, lambda path: path.name[:4]):
        verifier.enroll(person, [row.path for row in people[person]] if person in people else clip)
    cases = [(verifier.galleries.claimed(clip.name[:4]), frames_of(clip)) for clip in clips]
    return {
        f"Prints accepted, liveness {mode}": share(
            [accepted(*case, 5, Policy(fmr=1e-4, liveness=mode)) for case in cases]
        )
        for mode in LivenessMode
    }


def turners(faces: Path, split: str) -> Iterator[tuple[str, list[Row], list[Row]]]:
    """The set, the photos to enrol, and those of the poses: frontal first."""
    for rows in people_of(faces, "imm", "world").values():
        yield "imm", [rows[1], rows[4]], [rows[0], rows[2], rows[3]]
    for rows in people_of(faces, "muct", split).values():
        poses = [row for row in rows if row.get("light") == rows[-1].get("light") and row.get("camera") in "abc"]
        yield "muct", [row for row in rows if row.get("light") == rows[0].get("light")], poses


def turns(verifier: Verifier, faces: Path, split: str) -> dict[str, str]:
    outcomes: dict[str, list[bool]] = {}
    for name, enrolment, rows in turners(faces, split):
        verifier.enroll("turner", [row.path for row in enrolment], replace=True)
        gallery, images = verifier.galleries.claimed("turner"), [read_photo(row.path)[0] for row in rows]
        found = [(image, face) for image in images if (face := verifier.locate(image))]
        a, b, c = [Pose.of(*each, found[0][1].width) for each in (found * 3)[:3]]
        if name == "imm":
            path, stills, seconds = [a, a, b, b, a, c, c], [a, b, a, c], 0.8
        else:
            path = [a, a, b, c, c, b, a, *(pose.mirrored() for pose in (a, b, c, c))]
            stills, seconds = [a, c, a, c.mirrored()], 0.6
        for rate in (5, 30):
            cases = {
                f"Turns accepted: {name}, {rate} frames a second": morph(path, round(seconds * rate)),
                "Cuts between three stills accepted": (pose.image for pose in stills for _ in range(rate // 2 + 2)),
            }
            for label, frames in cases.items():
                outcomes.setdefault(label, []).append(accepted(gallery, frames, rate, TURN))
    return {label: share(flags) for label, flags in sorted(outcomes.items())}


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
            flags.append(accepted(gallery, frames, 3, Policy(fmr=1e-2, liveness=LivenessMode.OFF)))
    return share(flags)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--split", default="eval", help="of muct")
    options = arguments.parse_args()
    cv2.setNumThreads(1)
    faces, columns = options.faces, []
    walkers = [
        (person, [read_photo(row.path)[0] for row in rows])
        for person, rows in people_of(faces, "faces95", "dev").items()
        if len(rows) > 1
    ]
    clips = [(path.name[:4], frames_of(path)) for path in sorted((faces / "clips/live").iterdir())]
    clips += [(path.stem, frames_of(path)[::5]) for path in sorted((faces / "clips/talking").iterdir())]
    for name in ("neural", "classic"):
        with scratch_store(shipped_bundle(name, options.models), threads=1) as verifier:
            columns.append(prints(verifier, faces) | turns(verifier, faces, options.split))
            for label, bursts in (("faces95", walkers), ("clips", clips)):
                columns[-1][f"Impostor attempts accepted at `--fmr 1e-2`: {label}"] = impostors(verifier, bursts, 14)
    print_table(["", "neural", "classic"], [[label, *(each[label] for each in columns)] for label in columns[0]])


if __name__ == "__main__":
    main()
