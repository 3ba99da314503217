"""False matches where people enrol and are checked through the same lens, light or cover, on `eval` people.

Pictures go through a board's own steps. Each door sees `muct` and `london`, and the stores are of one set's people.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from common import parser, people_of, print_table
from edgeverify.base.errors import EdgeVerifyError
from edgeverify.bundle.archive import SHIPPED, Bundle, classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.photos import read_photo
from edgeverify.checking.gallery import Gallery
from edgeverify.enrolling.install import find_bundle
from edgeverify.enrolling.sampling import candidates_from_pictures
from edgeverify.enrolling.templates import prepare
from edgeverify.face.observe import Observation, observe_nearest
from edgeverify_export.data.conditions.doors import Door, close_up
from edgeverify_export.data.conditions.kinds import HELD_OUT
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.data.jobs import in_parallel
from unforeseen import UNFORESEEN, UNSAFE

Look = Callable[[Shot], Shot]
Person = tuple[list[Shot], list[Shot]]
"""The pictures to enrol, and the probes."""

DOUBTFUL = "429"
"""Of `muct`. The door benchmark counts them, though they may be 088 under another name."""
_DEALS = 4
_UNTUNED = 9
"""The number of a door of each kind that no fit has seen."""
LOOKS: dict[str, dict[str, Look]] = {
    "Kinds left out of tuning": {
        **{name: look for family in UNFORESEEN.values() for name, look in family.items()},
        **{kind: Door(kind, _UNTUNED) for kind in HELD_OUT},
    },
    "New doors of tuned kinds": {
        kind.replace("_", " "): Door(kind, _UNTUNED) for kind in ("wide_lens", "infrared", "thin_stream", "backlight")
    },
    "What enrolment should refuse": UNSAFE,
    "As taken": {"no look": lambda shot: shot},
}
STORES = {
    "Alone": (1, 0, False),
    "Five": (5, 0, False),
    "Five in a row, and 20 from photos": (5, 20, False),
    "The same in any order": (5, 20, True),
    "Everyone": (1000, 0, False),
}
"""How many are enrolled at the door, how many from the pictures as they were taken, and whether they take turns."""


@dataclass(frozen=True)
class Seen:
    """One set's people at one door."""

    templates: dict[int, np.ndarray]
    features: np.ndarray
    quality: np.ndarray
    owners: np.ndarray
    """Of the probes that could be scored."""
    probes: list[int]
    """How many each person has."""


def sets(faces: Path) -> list[list[Person]]:
    locator = Engine(classic_bundle()).locator

    def shots(rows: list) -> list[Shot]:
        images = [read_photo(row.path)[0] for row in rows]
        return [close_up(image, face) for image in images if (face := locator.main_face(image))]

    muct = []
    for person, rows in people_of(faces, "muct", "eval").items():
        first = [row for row in rows if row.get("light") == rows[0].get("light")]
        if person != DOUBTFUL:
            muct.append((shots(first[:3]), shots([row for row in rows if row not in first][:4])))
    london = people_of(faces, "london", "eval").values()
    return [muct, [(shots(rows[:1]), shots(rows[1:])) for rows in london]]


def seen_at(engine: Engine, people: list[Person], look: Look) -> Seen:
    templates, features, quality, owners = {}, [], [], []
    for number, (own, probes) in enumerate(people):
        with suppress(EdgeVerifyError):
            kept = prepare(engine, "", candidates_from_pictures(engine, [look(shot).image for shot in own]))
            templates[number] = engine.enrol(kept.features, kept.quality)
        for shot in probes:
            if isinstance(seen := observe_nearest(look(shot).image, engine.locator), Observation):
                features.append(engine.embed(engine.register(seen.image, [seen.face.points]))[0])
                quality.append(seen.quality.vector)
                owners.append(number)
    return Seen(templates, np.array(features), np.array(quality), np.array(owners), [len(p) for _, p in people])


def stores(seen: Seen, plain: Seen, at_door: int, from_photos: int) -> Iterator[tuple[list[int], list[int]]]:
    """Everyone who could enrol at the door is in one of them; where it matters with whom, in several."""
    random, count = np.random.default_rng(0), max(1, len(seen.templates) // at_door)
    for _ in range(_DEALS if 1 < at_door < len(seen.templates) else 1):
        for members in np.array_split(random.permutation(list(seen.templates)), count) if seen.templates else []:
            others = [number for number in plain.templates if number not in members]
            yield members.tolist(), random.permutation(others)[:from_photos].tolist()


def counts(engine: Engine, seen: Seen, plain: Seen, at_door: int, from_photos: int, mixed: bool) -> np.ndarray:
    """Against those enrolled at the door: false matches, impostor trials, true matches and genuine trials."""
    total, threshold = np.zeros(4, int), engine.bundle.threshold(1e-4)
    for members, others in stores(seen, plain, at_door, from_photos):
        everyone = np.random.default_rng(0).permutation(members + others).tolist() if mixed else members + others
        templates = [(seen if number in members else plain).templates[number] for number in everyone]
        gallery = Gallery(engine, list(map(str, everyone)), np.stack(templates))
        columns = [everyone.index(number) for number in members]
        total[3] += sum(seen.probes[number] for number in members)
        # A face that is enrolled is left out of the cohort. All the others can be scored at once.
        for owner in (None, *everyone):
            rows = ~np.isin(seen.owners, everyone) if owner is None else seen.owners == owner
            if rows.any():
                place = None if owner is None else everyone.index(owner)
                passed = gallery.scores(seen.features[rows], seen.quality[rows], place)[:, columns] >= threshold
                same = seen.owners[rows, None] == members
                total[:3] += (passed & ~same).sum(), (~same).sum(), (passed & same).sum()
    return total


def report(bundle: Bundle, faces: Path) -> list[list[str]]:
    cv2.setNumThreads(1)
    engine, people, rows = Engine(bundle), sets(faces), []
    plain = [seen_at(engine, each, lambda shot: shot) for each in people]
    for heading, looks in LOOKS.items():
        rows.append([f"**{heading}**", *[""] * (len(STORES) + 2)])
        for name, look in looks.items():
            seen = [seen_at(engine, each, look) for each in people]
            totals = [
                np.sum([counts(engine, at, bare, *store) for at, bare in zip(seen, plain, strict=True)], axis=0)
                for store in STORES.values()
            ]
            enrolled = f"{sum(len(each.templates) for each in seen)} of {sum(map(len, people))}"
            rates = [f"{1e4 * total[0] / total[1]:.1f}" if total[1] else "" for total in totals]
            accepted = min(total[2] / max(total[3], 1) for total in totals)
            rows.append([name, enrolled, *rates, f"{accepted:.0%}" if totals[0][3] else ""])
    return rows


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--bundle", action="append", help="a bundle's name or file; by default both that ship")
    options = arguments.parse_args()
    bundles = [find_bundle(name, options.models) for name in options.bundle or SHIPPED]
    tables = in_parallel(report, [(bundle, options.faces) for bundle in bundles], "doors")
    for bundle, rows in zip(bundles, tables, strict=True):
        print(f"{bundle.name}: false matches in 10,000, where 1 was asked for\n")
        print_table(["Look", "Can enrol", *STORES, "Owners accepted, in the worst of these"], rows)


if __name__ == "__main__":
    main()
