"""Every board command and the Python API, on small and large inputs, with the neural bundle."""

import os
import statistics
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2

from common import parser, people_of, print_table, scratch_store
from edgeverify.capture.photos import read_photo
from edgeverify.diagnostics.bench import time_command
from edgeverify.testing.door import COMMAND
from edgeverify.verifier import Verifier
from edgeverify_export.bundling.shipped import shipped_bundle


def command(verifier: Verifier, *arguments: object, repeats: int = 5) -> str:
    runs = [time_command([*COMMAND, *map(str, arguments), f"--home={verifier.store.home}"]) for _ in range(repeats)]
    codes, seconds, memory = zip(*runs, strict=True)
    assert not any(codes), arguments
    return f"{statistics.median(seconds):.2f} s, {max(memory):.0f} MiB"


def call(function: Callable[[], object], repeats: int = 9) -> str:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        assert function()
        times.append(time.perf_counter() - began)
    return f"{1000 * statistics.median(times):.0f} ms"


def fill(verifier: Verifier, count: int) -> None:
    """With copies of the person `one`, who has three samples."""
    store = verifier.store
    template, samples = store.templates("one")["one"], store.samples("one")
    with store.database.transaction():
        for number in range(len(store.people()), count):
            store.enrol(f"person {number}", template, samples)


def by_picture(verifier: Verifier, photo: Path) -> None:
    image, folder = read_photo(photo)[0], verifier.store.home.parent
    sizes = {"thumbnail.jpg": (200, 150), "640x480.jpg": (640, 480), "12MP.png": (4000, 3000), "48MP.jpg": (8000, 6000)}
    for name, size in sizes.items():
        cv2.imwrite(str(folder / name), cv2.resize(image, size, interpolation=cv2.INTER_CUBIC))
    writer = cv2.VideoWriter(str(folder / "1080p.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1920, 1080))
    for _ in range(300):
        writer.write(cv2.copyMakeBorder(cv2.resize(image, (1440, 1080)), 0, 0, 240, 240, cv2.BORDER_REPLICATE))
    writer.release()
    rows = [
        [
            name,
            command(verifier, "check", "one", folder / name),
            command(verifier, "enroll", "two", folder / name, "--replace", repeats=3),
            call(partial(verifier.check, "one", folder / name)),
        ]
        for name in (*sizes, "1080p.mp4")
    ]
    print_table(["Input", "`check`", "`enroll`", "`Verifier.check`"], rows)


def by_people(verifier: Verifier, photo: Path) -> None:
    image, file, columns = read_photo(photo)[0], verifier.store.home.with_name("people.evp"), []
    os.environ["EDGEVERIFY_PASSPHRASE"] = "a passphrase"
    for count in (10, 1_000, 10_000):
        fill(verifier, count)
        columns.append(
            {
                "`check NAME`": command(verifier, "check", "one", photo, repeats=9),
                "`Verifier.check`": call(partial(verifier.check, "one", image), 51),
                "`Verifier.compare`": call(partial(verifier.compare, image)),
                "`enroll`": command(verifier, "enroll", "two", photo, "--replace", repeats=3),
                "`list`": command(verifier, "list"),
                "`log`": command(verifier, "log"),
                "`card add`": command(verifier, "card", "add", "two", "42"),
                "`remove`": command(verifier, "remove", "two", repeats=1),
                "`people export`": command(verifier, "people", "export", file, repeats=1),
                "`people import`, nothing new": command(verifier, "people", "import", file, repeats=1),
            }
        )
        for bundle in ("classic", "neural"):
            timed = command(verifier, "bundle", "install", bundle, repeats=1) if count <= 1000 else "not run"
            columns[-1][f"`bundle install {bundle}`"] = timed
    rows = [[name, *(column[name] for column in columns)] for name in columns[0]]
    print_table(["People enrolled", "10", "1,000", "10,000"], rows)


def main() -> None:
    options = parser(__doc__).parse_args()
    os.environ["EDGEVERIFY_MODELS"] = str(options.models or "")
    rows = people_of(options.faces, "gt", "eval")["s07"]
    *enrolment, photo = [row.path for row in rows if row.get("session") == "1"][:4]
    with scratch_store(shipped_bundle("neural", options.models)) as verifier:
        verifier.enroll("one", enrolment)
        by_picture(verifier, photo)
        by_people(verifier, photo)


if __name__ == "__main__":
    main()
