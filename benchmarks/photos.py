"""Liveness on real photos: the relief of turned heads, and the passive check on live faces."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import cv2

from attempts import BUNDLES, share
from common import parser, people_of, print_table
from edgeverify.bundle.engine import Engine
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.roster import Row, read_dataset
from edgeverify.face.locate import Locator
from edgeverify.face.surroundings import has_room
from edgeverify.liveness.colour import has_colour
from edgeverify.liveness.glimpse import Glimpse
from edgeverify.liveness.relief import LEAST_RELIEF, LEAST_TURN, bulges, relief
from edgeverify_export.bundling.shipped import shipped_bundle

LIVE_SETS = {"london": "eval", "gt": "eval", "muct": "eval", "lfw": "eval", "pointing": "dev", "faces95": "dev"}
LIVE_SETS |= {"nuaa": "dev", "imm": "world", "faces94": "world"}


def turned_heads(faces: Path) -> Iterator[tuple[str, list[Row]]]:
    """The photos of one head at one sitting, the frontal one first."""
    for rows in people_of(faces, "imm", "world").values():
        yield "`imm`", [rows[0], rows[2], rows[3]]
    for rows in people_of(faces, "pointing", "dev").values():
        for series, tilt in ((series, tilt) for series in "12" for tilt in ("-15", "0", "15")):
            level = [row for row in rows if (row.get("series"), row.get("tilt")) == (series, tilt)]
            for pan in (15, 30):
                yield f"`pointing`, {pan}°", [r for p in (0, -pan, pan) for r in level if int(r.get("pan")) == p]
    for split in ("dev", "eval"):
        for rows in people_of(faces, "muct", split).values():
            for light in sorted({row.get("light") for row in rows}):
                yield f"`muct` {split}", [r for r in rows if r.get("light") == light and r.get("camera") in "abc"]


def has_relief(rows: list[Row], locator: Locator) -> bool:
    """`muct` is turned to one side only, so it is judged on that. A face that is not found fails."""
    images = [read_photo(row.path)[0] for row in rows]
    views = [Glimpse.of(image, face) for image in images if (face := locator.main_face(image))]
    if len(views) < len(rows):
        return False
    front = views[0]
    sides = [[bulges(front, v) for v in views if (v.yaw - front.yaw) * side >= LEAST_TURN] for side in (-1, 1)]
    return any(sides) and relief([side for side in sides if side]) >= LEAST_RELIEF


def live_photos(faces: Path, engine: Engine, every: int) -> dict[str, list[bool]]:
    """Grey photos, and those with no face, are left out. One that is too near fails."""
    passed, judge = defaultdict(list), engine.passive
    assert judge
    for name, split in LIVE_SETS.items():
        rows = [row for row in read_dataset(faces / f"{name}.csv") if row.get("split") == split]
        for row in rows[:: every if len(rows) > 500 else 1]:
            image = read_photo(row.path)[0]
            if has_colour(image) and (face := engine.locator.main_face(image)):
                group = row.get("ethnicity") or row.get("condition")
                live = has_room(image, face) and judge.reading(image, face) >= judge.entry.threshold
                passed[f"`{name}`, {group}" if group else f"`{name}`"].append(live)
    return dict(sorted(passed.items()))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--every", type=int, default=1, help="take only every such photo of the large sets")
    options = arguments.parse_args()
    cv2.setNumThreads(1)
    engines = {name: Engine(shipped_bundle(name, options.models)) for name in BUNDLES}
    heads = defaultdict(list)
    for label, rows in turned_heads(options.faces):
        heads[label].append(has_relief(rows, engines["neural"].locator))
    print_table(["Turned heads", "Pass the relief check"], [[label, share(flags)] for label, flags in heads.items()])
    for name, engine in engines.items():
        if engine.passive:
            table = live_photos(options.faces, engine, options.every)
            rows_of_table = [[label, share(flags), f"{sum(flags) / len(flags):.1%}"] for label, flags in table.items()]
            print_table([f"Live photos, `{name}`", "Pass the passive check", ""], rows_of_table)


if __name__ == "__main__":
    main()
