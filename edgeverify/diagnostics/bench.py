"""Timing the installed bundle on this machine, in a scratch store."""

import json
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2

from edgeverify.base.arrays import Image
from edgeverify.base.decision import STAGES, LivenessMode, Stopwatch
from edgeverify.base.errors import EdgeVerifyError, NoFaceError
from edgeverify.base.settings import Settings, usable_cores
from edgeverify.bundle.archive import classic_bundle
from edgeverify.capture.frames import FrameSource
from edgeverify.capture.photos import read_photo
from edgeverify.checking.attempt import Attempt, Policy
from edgeverify.diagnostics.drawing import drawn_face, save_picture
from edgeverify.enrolling.install import install
from edgeverify.store.people import Store
from edgeverify.verifier import Verifier

_REPEATS, _STARTS = 40, 3
# Run by a small process, since a child's peak memory starts from its parent's.
_TIMER = """import json, resource, subprocess, sys, time
began = time.perf_counter()
code = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(json.dumps([code, time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))"""


def time_command(command: list[str]) -> tuple[int, float, float]:
    """Its exit code, its seconds from start to exit, and its peak memory in MiB."""
    answer = subprocess.run([sys.executable, "-S", "-c", _TIMER, *command], stdout=subprocess.PIPE, check=True)
    code, seconds, memory = json.loads(answer.stdout)
    return code, seconds, memory / (1 << (20 if sys.platform == "darwin" else 10))


def machine() -> str:
    with suppress(OSError):
        return Path("/proc/device-tree/model").read_text().strip("\0")
    with suppress(OSError, IndexError):
        return Path("/proc/cpuinfo").read_text().split("model name")[1].splitlines()[0].strip("\t :")
    return platform.processor()


def run_bench(settings: Settings, photo: Path | None, camera: FrameSource | None) -> dict[str, Any]:
    with Store(settings.home, settings.key_file) as store:
        bundle = store.bundle() or classic_bundle()
    about = {
        "machine": f"{machine()}, {platform.machine()}, {usable_cores()} cores",
        "software": ", ".join(f"{name} {version(name)}" for name in ("edgeverify", "onnxruntime", "ai-edge-litert"))
        + f", OpenCV {cv2.__version__}, Python {platform.python_version()}",
        "bundle": f"{bundle.name} {bundle.digest[:12]}",
    }
    drawn = cv2.copyMakeBorder(cv2.resize(drawn_face(), (240, 240)), 120, 120, 200, 200, cv2.BORDER_REPLICATE)
    image, about["picture"] = (read_photo(photo)[0], "a photo") if photo else (drawn, "a drawn face")
    if camera:
        with closing(camera.frames(time.monotonic() + 3)) as frames:
            times = [(image := frame.image, frame.time)[1] for frame in frames]
        about["picture"] = f"a camera's frame ({(len(times) - 1) / max(times[-1] - times[0], 1e-3):.0f} a second)"
    about["picture"] += f", {image.shape[1]}x{image.shape[0]}"
    with tempfile.TemporaryDirectory() as scratch:
        home, path = Path(scratch, "store"), Path(scratch, "face.jpg")
        save_picture(path, image)
        with Verifier(Settings(home=home)) as verifier:
            install(verifier.store, bundle)
            try:
                verifier.enroll("bench", [image])
            except NoFaceError as error:
                raise NoFaceError("bench needs one clear face; stand before the camera, or give a photo") from error
        counts = sorted({1, 2, 3, 4, 8, 16} & set(range(usable_cores())) | {usable_cores()})
        return {"about": about, "runs": [_run(home, path, image, threads) for threads in counts]}


def _run(home: Path, path: Path, image: Image, threads: int) -> dict[str, float]:
    with Verifier(Settings(home=home, threads=threads)) as verifier:
        gallery, latencies = verifier.galleries.claimed("bench"), []
        for _ in range(_REPEATS):
            Attempt(gallery, Policy(fmr=1e-4, liveness=LivenessMode.OFF), watch := Stopwatch()).on_photo(image)
            latencies.append(watch.milliseconds())
    command = [
        sys.executable,
        "-m",
        "edgeverify",
        "check",
        "bench",
        str(path),
        f"--home={home}",
        f"--threads={threads}",
    ]
    codes, seconds, memory = zip(*(time_command(command) for _ in range(_STARTS)), strict=True)
    if any(codes):
        raise EdgeVerifyError(f"the timed check exited with {max(codes)}; run: edgeverify doctor")
    stages = {f"{stage}_ms": round(statistics.median(each[stage] for each in latencies), 2) for stage in STAGES[1:]}
    start = {"start_to_exit_ms": round(statistics.median(seconds) * 1000), "peak_MiB": round(max(memory))}
    return {"threads": threads} | stages | start
