"""Our time and memory beside the OpenCV pipeline's, interleaved in one run."""

import statistics
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from common import parser, peer_models, people_of, print_table, scratch_store
from edgeverify.base.arrays import Image
from edgeverify.base.decision import LivenessMode, Stopwatch
from edgeverify.capture.photos import read_photo
from edgeverify.capture.video import Recording
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.diagnostics.bench import machine, time_command
from edgeverify.testing.door import COMMAND, RunningDoor
from edgeverify.testing.scripted import ScriptedCamera
from edgeverify.testing.stream import MjpegCamera
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle
from peer import Peer

STOCK = "OpenCV pipeline"


def interleaved(runs: Mapping[str, Callable[[Any], object]], inputs: Sequence[Any]) -> dict[str, float]:
    """Each run's median milliseconds of processor time. They take turns on every input."""
    times: dict[str, list[float]] = {name: [] for name in runs}
    for each in inputs:
        for name, run in runs.items():
            began = time.process_time()
            run(each)
            times[name].append(time.process_time() - began)
    return {name: 1000 * statistics.median(values) for name, values in times.items()}


def print_ratios(title: str, times: Mapping[str, float]) -> None:
    rows = [[name, f"{value:.2f}", f"{times[STOCK] / value:.1f}×"] for name, value in times.items()]
    print_table([title, "ms", "Speed"], rows)


def on_photo(verifier: Verifier, image: Image) -> None:
    Attempt(verifier.galleries.claimed("one"), Policy(fmr=1e-4, liveness=LivenessMode.OFF), Stopwatch()).on_photo(image)


def on_video(verifier: Verifier, frames: list[Image]) -> None:
    """With liveness on. The speaker matches and never turns, so every frame is seen."""
    gallery = verifier.galleries.claimed("speaker")
    attempt = Attempt(gallery, Policy(fmr=1e-4, liveness=LivenessMode.TURN), Stopwatch())
    assert attempt.on_frames(ScriptedCamera(frames, 25).frames(), lambda: gallery).frames == len(frames)


def start_to_exit(homes: Mapping[str, Path], models: tuple[str, str], photo: Image) -> None:
    path, template = (next(iter(homes.values())).with_name(name) for name in ("photo.jpg", "template.npy"))
    cv2.imwrite(str(path), photo)
    np.save(template, np.asarray(Peer(*models).embed(photo)))
    commands = {STOCK: [sys.executable, str(Path(__file__).with_name("peer.py")), *models, str(template), str(path)]}
    commands |= {name: [*COMMAND, "check", "one", str(path), f"--home={home}"] for name, home in homes.items()}
    runs = np.array([[time_command(command) for command in commands.values()] for _ in range(15)])
    assert not runs[..., 0].any()
    medians = np.median(runs, axis=0)
    rows = [[name, f"{1000 * s:.0f}", f"{memory:.0f}"] for name, (_, s, memory) in zip(commands, medians, strict=True)]
    print_table(["One photo, start to exit", "ms", "Peak MiB"], rows)


def at_the_socket(home: Path, photo: Image) -> None:
    with MjpegCamera(photo, rate=30) as camera, RunningDoor(home, "--device", camera.url) as door:
        times = []
        for pause in np.random.default_rng(0).uniform(0.05, 0.15, 61):
            began = time.perf_counter()
            assert door.ask("check", name="one", liveness="off")["outcome"] == "accept"
            times.append(1000 * (time.perf_counter() - began))
            time.sleep(pause)
        command = [*COMMAND, "check", "one", "--camera", "--liveness=off", f"--home={home}"]
        whole = [1000 * time_command(command)[1] for _ in range(15)]
    rows = [["Request to verdict at the socket", *np.percentile(times[1:], (50, 95)).round()]]
    rows.append(["`check --camera`, start to exit", *np.percentile(whole, (50, 95)).round()])
    print_table(["With the service, 30 frames a second", "Median ms", "95th percentile"], rows)


def main() -> None:
    options = parser(__doc__).parse_args()
    cv2.setNumThreads(1)
    print(f"{machine()}, OpenCV {cv2.__version__}\n")
    models, people = peer_models(options.models), list(people_of(options.faces, "gt", "eval").values())
    photos = [read_photo(row.path)[0] for rows in people for row in rows if row.get("session") == "2"]
    clip = sorted((options.faces / "clips/talking").iterdir())[0]
    frames = [cv2.resize(frame.image, (640, 480)) for frame in Recording(clip).frames()]
    peers = {STOCK: Peer(*models), f"{STOCK}, detecting at 320×240": Peer(*models, detect_at=(320, 240))}
    with (
        scratch_store(shipped_bundle("neural", options.models), threads=1) as neural,
        scratch_store(shipped_bundle("classic", None), threads=1) as classic,
    ):
        ours = {"neural": neural, "classic": classic}
        for verifier in ours.values():
            verifier.enroll("one", photos[0])
            verifier.enroll("speaker", clip)
        runs: dict[str, Callable[[Any], object]] = {name: peer.embed for name, peer in peers.items()}
        runs |= {name: partial(on_photo, verifier) for name, verifier in ours.items()}
        print_ratios("A 640×480 frame to its score, one thread", interleaved(runs, photos))
        runs = {STOCK: lambda frames: list(map(peers[STOCK].embed, frames))}
        runs |= {name: partial(on_video, verifier) for name, verifier in ours.items()}
        times = {name: value / len(frames) for name, value in interleaved(runs, [frames] * 3).items()}
        print_ratios("A video attempt, processor time a frame", times)
        start_to_exit({name: verifier.store.home for name, verifier in ours.items()}, models, photos[0])
        at_the_socket(neural.store.home, photos[0])


if __name__ == "__main__":
    main()
