"""Looks: the scores of a few frames in, one match or failure out. Nothing here sees a picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import Match

LOOKS = 3
"""How many times one attempt may fail to match. The threshold is raised to pay for them."""
POOLED = 3
"""Frames to a look. Its score is their median, so one lucky frame, or one of another face, decides nothing."""


@dataclass(frozen=True, kw_only=True)
class Look(Match):
    """The match of whichever of the people claimed scored highest."""

    person: int
    name: str


def take_look(pool: Sequence[Array], names: Sequence[str], threshold: float) -> Look:
    """`pool` holds, for each frame, one score for each name. Of an even number, the lower middle one counts."""
    scores = np.sort(pool, axis=0)[(len(pool) - 1) // 2]
    person = int(scores.argmax())
    return Look(person=person, name=names[person], score=float(scores[person]), threshold=threshold)
