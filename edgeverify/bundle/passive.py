"""Running a bundle's passive network."""

import math
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array, Image, Network
from edgeverify.bundle.manifest import PassiveNetwork
from edgeverify.face.register import Face
from edgeverify.face.surroundings import VIEW_SIDE, surroundings


def reference_pattern() -> Image:
    rows, columns, channels = np.mgrid[:VIEW_SIDE, :VIEW_SIDE, :3]
    return (60 + 30 * channels + rows + rows * columns % 23).astype(np.uint8)


@dataclass(frozen=True)
class PassiveJudge:
    entry: PassiveNetwork
    network: Network

    def views(self, image: Image, face: Face) -> dict[str, Array]:
        return {name: surroundings(image, face, scale)[None] for name, scale in self.entry.views.items()}

    def reading(self, image: Image, face: Face) -> float:
        """From 0, for paper or a screen, to 1 for a live face. What is not a finite number becomes 0."""
        live = float(self.network(**self.views(image, face))[0][0])
        return live if math.isfinite(live) else 0.0

    def reference_output(self) -> Array:
        return self.network(**dict.fromkeys(self.entry.views, reference_pattern()[None]))[1]
