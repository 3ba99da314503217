"""False matches within each group of `fairface`, and refusals to enrol within each of `london`."""

from collections import Counter

import cv2
import numpy as np

from common import parser, print_table
from edgeverify.base.errors import EdgeVerifyError
from edgeverify.bundle.archive import SHIPPED, Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling.install import find_bundle
from edgeverify.enrolling.roster import Row
from edgeverify.enrolling.sampling import candidates_from_pictures
from edgeverify_export.data.jobs import in_parallel
from edgeverify_export.data.people import read_photos

RATES = 1e-2, 1e-3, 1e-4


def described(engine: Engine, row: Row) -> tuple[np.ndarray, np.ndarray] | None:
    """None if a board would refuse to enrol this picture."""
    try:
        return engine.describe([candidates_from_pictures(engine, [row.path]).usable[0].sample])
    except EdgeVerifyError:
        return None


def within_group(bundle: Bundle, rows: list[Row]) -> list[str]:
    """Everyone is enrolled alone, so the door's own cohort, which could only lower the rates, plays no part."""
    cv2.setNumThreads(1)
    engine = Engine(bundle)
    faces = [face for row in rows if (face := described(engine, row))]
    features, quality = map(np.concatenate, zip(*faces, strict=True))
    scores = engine.score(features[:, 0], quality, np.stack([engine.enrol(*face) for face in faces]))
    impostor = scores[~np.eye(len(faces), dtype=bool)]
    ratios = [np.mean(impostor >= bundle.threshold(rate)) / rate for rate in RATES]
    return [f"{len(faces)} of {len(rows)}", *(f"{ratio:.2f}" for ratio in ratios)]


def main() -> None:
    options = parser(__doc__).parse_args()
    fairface, london = (read_photos(options.faces / f"{name}.csv", "eval") for name in ("fairface", "london"))
    groups = sorted({row.get("demographic") for row in fairface})
    for name in SHIPPED:
        bundle = find_bundle(name, options.models)
        jobs = [(bundle, [row for row in fairface if row.get("demographic") == group]) for group in groups]
        rows = [[group, *cells] for group, cells in zip(groups, in_parallel(within_group, jobs, name), strict=True)]
        print(f"{name}: the false match rate, as a multiple of the one asked for\n")
        print_table(["Both people are", "Can enrol", *(f"At {rate:.0e}" for rate in RATES)], rows)
        engine, photos = Engine(bundle), Counter(row.get("ethnicity") for row in london)
        refused = Counter(row.get("ethnicity") for row in london if described(engine, row) is None)
        print_table(["london", "Photos refused"], [[each, f"{refused[each]} of {photos[each]}"] for each in photos])


if __name__ == "__main__":
    main()
