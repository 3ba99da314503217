"""The people of the simulated attempts, and each kind of attempt, drawn at random."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from common import people_of
from edgeverify.base.arrays import Image
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.roster import Row
from edgeverify.face.locate import Locator
from edgeverify.face.quality import yaw
from edgeverify.face.register import Face
from fakes import BENDS, Bend, slideshow, waved_print
from filming import SIDE, Portrait, Random, Trace, filmed
from heads import Head, turning

_PRINT_SECONDS, _SLIDE_SECONDS = 5, 10


@dataclass(frozen=True)
class Person:
    set: str
    enrolment: list[Path]
    poses: list[Path]
    """Real photos, the frontal one first."""


def cast(faces: Path, split: str) -> list[Person]:
    """`dev` also brings `imm` and `pointing`, the only sets that are turned to both sides. `eval` brings `london`."""

    def paths(rows: Iterable[Row], **cells: str) -> list[Path]:
        return [row.path for row in rows if all(row.get(key) in wanted.split() for key, wanted in cells.items())]

    people = []
    for rows in people_of(faces, "muct", split).values():
        poses = paths(rows, light=rows[-1].get("light"), camera="a b c")
        people.append(Person("muct", paths(rows, light=rows[0].get("light")), poses))
    for rows in people_of(faces, "london", split).values():
        people.append(Person("london", [rows[1].path], [rows[0].path]))
    for rows in people_of(faces, "imm", "world").values() if split == "dev" else ():
        people.append(Person("imm", [rows[1].path, rows[4].path], [rows[0].path, rows[2].path, rows[3].path]))
    for rows in people_of(faces, "pointing", split).values():
        for series in "12":
            level = sorted(rows, key=lambda row: abs(int(row.get("pan"))))
            enrolment = paths(rows, series=series, tilt="-15 15", pan="-15 0 15")
            people.append(Person("pointing", enrolment, paths(level, series=series, tilt="0")))
    return people


@dataclass(frozen=True)
class Take:
    """What one simulated attempt is made from."""

    photos: list[tuple[Image, Face]]
    traces: list[Trace]
    rate: float
    width: float
    random: Random

    @classmethod
    def of(cls, person: Person, locator: Locator, traces: list[Trace], rate: float, random: Random) -> "Take":
        images = [read_photo(path)[0] for path in person.poses]
        photos = [(image, face) for image in images if (face := locator.main_face(image))]
        image, face = photos[0]
        filling = face.width * SIDE / min(image.shape[:2])
        return cls(photos, traces, rate, filling * random.uniform(1, 1.25), random)

    @property
    def portrait(self) -> Portrait:
        return Portrait.of(*self.photos[0], self.width)

    def real_poses(self) -> list[Portrait]:
        """In order of pose, as taken or each centred on its face. One side is mirrored if it must be."""
        anchor = self.photos[0][1] if self.random.random() < 0.5 else None
        poses = [Portrait.of(image, face, self.width, anchor) for image, face in self.photos]
        yaws = [yaw(pose.face) for pose in poses]
        if min(-min(yaws), max(yaws)) < 0.15:
            poses += [pose.mirrored() for pose in poses[1:]]
        return sorted(poses, key=lambda pose: yaw(pose.face))

    def stills(self) -> list[Image]:
        """Real photos, or from 3 to 12 of the stand-in head."""
        if len(self.photos) > 1 and self.random.random() < 0.5:
            return [pose.image for pose in self.real_poses()]
        head, reach = Head(self.portrait, self.random), self.random.uniform(0.3, 0.6)
        return [head.turned(pose) for pose in np.linspace(-reach, reach, self.random.integers(3, 13))]

    def trace(self) -> Trace:
        return self.traces[self.random.integers(len(self.traces))].replayed(self.rate, self.random)

    def film(self, kind: "Kind") -> list[Image]:
        return filmed(kind(self), self.rate, self.random)


Kind = Callable[[Take], Iterable[Image]]


def genuine(take: Take) -> Iterator[Image]:
    return turning(take.portrait, take.trace(), take.random)


def _print(bend: Bend, take: Take) -> Iterator[Image]:
    return waved_print(take.portrait, bend, take.rate, _PRINT_SECONDS, take.random)


def cut_stills(take: Take) -> Iterator[Image]:
    """Each still lasts two frames or more: one to a frame is a video."""
    hold = max(take.random.uniform(0.2, 0.8), 2 / take.rate)
    return slideshow(take.stills(), hold, 0, take.rate, _SLIDE_SECONDS)


def faded_stills(take: Take) -> Iterator[Image]:
    fade = max(take.random.uniform(0.2, 1), 2 / take.rate)
    hold = take.random.uniform(0, 0.5) * (take.random.random() < 0.7)
    return slideshow(take.stills(), hold, fade, take.rate, _SLIDE_SECONDS)


FAKES: dict[str, Kind] = {f"{name} print": partial(_print, bend) for name, bend in BENDS.items()}
FAKES |= {"cut stills": cut_stills, "faded stills": faded_stills}
