"""How often each bundle's locator finds the main face, and how close it puts the eyes."""

from collections.abc import Sequence

import numpy as np

from common import parser, print_table
from edgeverify.base.arrays import Network
from edgeverify.bundle.engine import Engine
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify.capture.files import media_in
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.roster import Row, read_dataset
from edgeverify.face.locate import Locator, detect
from edgeverify.face.register import Face
from edgeverify_export.networks.extractor import build_extractor


def expected_face(row: Row, yunet: Network) -> Face | None:
    """Where the main face is, by YuNet on the undegraded photo. Only to tell it from a false find elsewhere."""
    image = read_photo(
        row.path.with_name(row.path.name.replace(row.get("condition") or "-", "controlled"))
        if row.get("condition")
        else row.path
    )[0]
    face = max(detect(yunet, image, 320, 0.7) or detect(yunet, image, 160, 0.5), key=lambda f: f.width, default=None)
    return face and Face(face.points * read_photo(row.path)[0].shape[1] / image.shape[1])


def found_share(locator: Locator, rows: Sequence[Row], expected: Sequence[Face | None]) -> str:
    faces = [locator.main_face(read_photo(row.path)[0]) for row in rows]
    found = sum(
        bool(face and (not there or face.distance(there) < 0.3)) for face, there in zip(faces, expected, strict=True)
    )
    return f"{found / len(rows):.1%} ({found} of {len(rows)})"


def eye_errors(locator: Locator, rows: Sequence[Row]) -> np.ndarray:
    """The worse eye's, in eye distances. A face that is not found counts as infinitely wrong."""
    errors = []
    for row in rows:
        face, marked = locator.main_face(read_photo(row.path)[0]), np.reshape(row.eyes or (), (2, 2))
        worse = np.linalg.norm(face.eyes - marked, axis=1).max() if face else np.inf
        errors.append(worse / np.linalg.norm(marked[1] - marked[0]))
    return np.array(errors)


def main() -> None:
    options = parser(__doc__).parse_args()
    extractors = [build_extractor([], detector, False, options.models) for detector in ("classic", "yunet")]
    locators, yunet = (
        [Engine(extractor).locator for extractor in extractors],
        OnnxNetwork(extractors[1].members["detector.onnx"]),
    )
    sets = {name: read_dataset(options.faces / f"{name}.csv") for name in ("bioid", "london", "orl")}
    for row in read_dataset(options.faces / "gt.csv"):
        sets.setdefault(f"gt, {row.get('condition')}", []).append(row)
    table = []
    for name, rows in sets.items():
        expected = [expected_face(row, yunet) for row in rows]
        table.append([f"Main face found: {name}", *(found_share(locator, rows, expected) for locator in locators)])
    scenes = [read_photo(path)[0] for path in media_in(options.faces / "no-face")[::3]]  # Those kept out of training.
    false = [sum(locator.main_face(scene) is not None for scene in scenes) for locator in locators]
    table.append(["A face found in an empty scene", *(f"{n / len(scenes):.1%} ({n} of {len(scenes)})" for n in false)])
    errors = [eye_errors(locator, sets["bioid"]) for locator in locators]
    for limit in (0.1, 0.05):
        table.append(
            [f"Worse eye within {limit:.2f} eye distances: bioid", *(f"{np.mean(e <= limit):.1%}" for e in errors)]
        )
    print_table(["", "classic", "neural"], table)


if __name__ == "__main__":
    main()
