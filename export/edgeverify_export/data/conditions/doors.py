"""Simulated doors. Each has a look of its own, which everyone who stands before it shares."""

import zlib
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.face.register import Face
from edgeverify.face.sample import around
from edgeverify_export.data.conditions.kinds import KINDS, TUNED, at_a_door
from edgeverify_export.data.conditions.perturbations import perturbed, warped
from edgeverify_export.data.conditions.shot import Shot

_SIDE = 256
"""Pixels. No network sees finer detail than a picture of this size holds, and a larger one only takes longer."""
_AT_RANDOM = {"warped": warped, "perturbed": perturbed}


def close_up(image: Image, face: Face) -> Shot:
    return Shot(*around(image, face, _SIDE))


@dataclass(frozen=True)
class Door:
    """One lens, lamp or cover of a kind."""

    kind: str
    number: int = 0
    severity: float = 1.0

    def __call__(self, shot: Shot) -> Shot:
        random = np.random.default_rng([zlib.crc32(self.kind.encode()), self.number])
        if self.kind in _AT_RANDOM:
            return _AT_RANDOM[self.kind](shot, random)
        return KINDS[self.kind](shot, random, self.severity)

    def __str__(self) -> str:
        return f"{self.kind} {self.number}"


@dataclass(frozen=True)
class AnyDoor:
    """Another door for each picture, with one or two of the kinds that may be tuned on."""

    def __call__(self, shot: Shot) -> Shot:
        random = np.random.default_rng(zlib.crc32(shot.image.tobytes()))
        return at_a_door(shot, random, TUNED, random.choice((1, 2), p=(0.7, 0.3)))


_OF_EACH = dict.fromkeys(TUNED, 3) | {"wide_lens": 32, "camera_height": 12, "warped": 48, "perturbed": 32}
FITTING_DOORS = [Door(kind, 100 + number) for kind, count in _OF_EACH.items() for number in range(count)]
"""Other doors than those that are tuned on. Most are viewpoints, which differ in the most ways."""
