"""A batch of lessons as a door might show them: mirrored, degraded and a little misplaced."""

from dataclasses import dataclass

import numpy as np
import torch

from edgeverify.base.arrays import Array, Image
from edgeverify.face.register import Crop
from edgeverify_export.data.conditions.kinds import TRAINED, at_a_door
from edgeverify_export.data.conditions.perturbations import perturbed
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.data.degrade import degrade
from edgeverify_export.training.lessons import Lessons
from edgeverify_export.training.material import mirrored_shot, shaken

_PLAIN_FAULTS, _PERTURBED = 0.15, 0.25
"""The shares of poor views that come from `degrade`, which the bundles are fitted with, and from `perturbed`."""
_KINDS_AT_ONCE = {1: 0.6, 2: 0.3, 3: 0.1}
_CLEAN_SHAKE, _POOR_SHAKE = 0.1, 0.2
"""The refiner's error, as a share of a detector's."""


@dataclass(frozen=True, kw_only=True)
class Mix:
    size: int
    real: float
    """The share drawn from real faces alone; the rest is drawn from all lessons."""
    poor: float
    """The share that is degraded."""


@dataclass(frozen=True)
class Views:
    indices: Array
    images: torch.Tensor
    """(faces, rows, columns, 3) of BGR bytes."""
    in_place: Array
    """Whether each is neither mirrored nor bent, so that the teacher's inner features lie where its own do."""


def _worsened(shot: Shot, random: np.random.Generator) -> Shot:
    way = random.random()
    if way < _PLAIN_FAULTS:
        return shot.showing(degrade(shot.image, shot.face, random, random.uniform(0.3, 1)))
    if way < _PLAIN_FAULTS + _PERTURBED:
        return perturbed(shot, random)
    return at_a_door(shot, random, TRAINED, random.choice(list(_KINDS_AT_ONCE), p=list(_KINDS_AT_ONCE.values())))


def draw_views(lessons: Lessons, crop: Crop, mix: Mix, random: np.random.Generator) -> Views:
    indices = random.integers(np.where(random.random(mix.size) < mix.real, len(lessons.people), len(lessons)))

    def view(index: int) -> tuple[Image, bool]:
        lesson = lessons.shot(index)
        shot = mirrored_shot(lesson) if random.random() < 0.5 else lesson
        poor = random.random() < mix.poor
        shot = _worsened(shot, random) if poor else shot
        placed = shaken(shot.face, random, _POOR_SHAKE if poor else _CLEAN_SHAKE)
        return crop.cut(shot.image, placed.points), shot.face is lesson.face

    images, in_place = zip(*map(view, indices), strict=True)
    return Views(indices, torch.from_numpy(np.stack(images)), np.array(in_place))
