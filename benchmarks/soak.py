"""The service under wear: thousands of attempts while the camera and the store change, passers-by, and idling."""

import os
import random
import threading
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np

from common import parser, people_of, print_table, scratch_store
from edgeverify.base.arrays import Image
from edgeverify.capture.photos import read_photo
from edgeverify.checking.lockout import DOOR, WALK_UP
from edgeverify.enrolling.install import install
from edgeverify.testing.door import RunningDoor
from edgeverify.testing.stream import MjpegCamera
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle

_ROUND = 50


def usage(door: RunningDoor) -> tuple[float, float]:
    """Seconds of processor time so far, and MiB in memory now."""
    fields = Path(f"/proc/{door.process.pid}/stat").read_text().rpartition(")")[2].split()
    seconds = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return seconds, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def soak(verifier: Verifier, photos: dict[str, list[Image]], attempts: int, models: Path | None) -> None:
    chance, outcomes, wrong, longest, memory = random.Random(0), Counter[str](), 0, 0.0, []
    names, bundles = list(photos), [shipped_bundle(name, models) for name in ("classic", "neural")]
    with MjpegCamera(rate=100) as camera, RunningDoor(verifier.store.home, "--device", camera.url) as door:
        for number in range(attempts // _ROUND):
            shown, changed = chance.choice(names), chance.choice(names)
            picture = cv2.resize(photos[shown][-1], (320, 240), interpolation=cv2.INTER_AREA)
            camera.show(picture)
            verifier.lockouts.clear_all()
            if number % 10 == 5:
                install(verifier.store, bundles[number // 10 % 2])
            time.sleep(0.3)
            # Beside the attempts, someone is enrolled again, or removed.
            leaving = number % 4 == 0 and verifier.store.find(changed)
            change = threading.Thread(
                target=verifier.store.remove if leaving else verifier.enroll,
                args=[changed] if leaving else [changed, photos[changed][:3]],
                kwargs={} if leaving else {"replace": True},
            )
            present = {person.name for person in verifier.store.people()}
            change.start()
            for step in range(_ROUND):
                if step == 10 and number % 5 == 0:
                    camera.show()
                    threading.Timer(chance.choice((0.3, 1.5, 4)), camera.show, [picture]).start()
                if step == 30 and number % 7 == 0:
                    camera.unplug()
                if not change.is_alive():
                    present = {person.name for person in verifier.store.people()}
                claimed = chance.choice(names) if step == 20 else shown
                allowed = claimed == shown and (claimed in present or (claimed == changed and change.is_alive()))
                began = time.monotonic()
                outcome = door.ask("open", name=claimed)["outcome"]
                longest = max(longest, time.monotonic() - began)
                outcomes[outcome] += 1
                wrong += outcome == "accept" and not allowed
            change.join()
            memory.append(usage(door)[1])
    pulses = verifier.store.home.with_name("pin").read_text().count("1")
    rows = [
        ["Attempts", ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())],
        ["Wrong accepts", str(wrong)],
        ["Relay pulses", str(pulses)],
        ["Longest attempt, with a timeout of 3 s", f"{longest:.1f} s"],
        ["Peak MiB in each fifth of the run", ", ".join(f"{max(part):.0f}" for part in np.array_split(memory, 5))],
        ["Log", f"{sum(path.stat().st_size for path in verifier.store.home.glob('*.log')) / 1e6:.1f} MB"],
    ]
    print_table(["Soak", ""], rows)


def passers_by(verifier: Verifier, owner: list[Image], others: list[Image], count: int) -> None:
    """Each crosses the picture in a second, facing the camera."""
    verifier.enroll("owner", owner[:3], replace=True)
    verifier.lockouts.clear_all()
    wall, rows = np.full((480, 640, 3), 120, np.uint8), []
    with MjpegCamera(wall, rate=30) as camera:
        for mode in ([], ["--walk-up"]):
            with RunningDoor(verifier.store.home, "--device", camera.url, *mode) as door:
                time.sleep(2)
                before = usage(door)[0]
                time.sleep(20)
                rows.append(
                    [f"{' '.join(['Idle', *mode])}, share of one core", f"{(usage(door)[0] - before) / 20:.1%}"]
                )
        with RunningDoor(verifier.store.home, "--device", camera.url, "--walk-up") as door:
            for number in range(count):
                shifts = np.linspace(-400, 400, 30)
                moves = (np.array([[1, 0, x], [0, 1, 0]]) for x in shifts)
                camera.show(*(cv2.warpAffine(others[number % len(others)], move, (640, 480)) for move in moves))
                time.sleep(1)
            camera.show(wall)
            time.sleep(2)
            results = [event for event in door.events.queue if event["event"] == "result"]
            door.events.queue.clear()
            rows.append([f"Attempts started by {count} passers-by", str(len(results))])
            rows.append(["Lock-out after them", f"{verifier.lockouts.wait([DOOR, WALK_UP])} s"])
            camera.show(owner[-1])
            rows.append(["The owner, next", door.wait_for("result")["outcome"]])
    print_table(["A 640×480 stream, 30 frames a second", ""], rows)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--attempts", type=int, default=5000)
    arguments.add_argument("--passers-by", type=int, default=200)
    options = arguments.parse_args()
    photos = {
        person: [read_photo(row.path)[0] for row in rows if row.get("session") == "1"]
        for person, rows in people_of(options.faces, "gt", "eval").items()
    }
    members = dict(list(photos.items())[:8])
    with scratch_store(shipped_bundle("neural", options.models)) as verifier:
        home = verifier.store.home
        (home / "config.toml").write_text(
            f"liveness = 'off'\ntimeout = 3\npulse = 0.05\nrelay = 'file:{home.with_name('pin')}'\n"
        )
        for name, pictures in members.items():
            verifier.enroll(name, pictures[:3])
        if options.attempts:
            soak(verifier, members, options.attempts, options.models)
        if options.passers_by:
            owner, *others = list(photos.values())[8:]
            passers_by(verifier, owner, [pictures[0] for pictures in others], options.passers_by)


if __name__ == "__main__":
    main()
