"""A small, fixed measurement of an embedding network on `dev` people, quick enough to repeat during training.

Everyone in `lfw` is enrolled from one photo, and their other photos are the probes: as they are, under one trained kind
of condition, and under one held-out kind. `pointing` adds real tilts. Scores are plain cosines, and a degraded probe
keeps the points of its clean picture, so this judges a network and not a bundle.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgeverify.base.arrays import Array, Network
from edgeverify.enrolling.roster import Row
from edgeverify.face.locate import Locator
from edgeverify.face.register import Crop
from edgeverify_export.data.conditions.kinds import HELD_OUT, KINDS, TRAINED
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.data.people import number_people, read_photos
from edgeverify_export.rates import Trials, error_rates, threshold_at
from edgeverify_export.training.portraits import portrait
from edgeverify_export.training.targets import unit

FMR = 1e-4
_SEVERITY = 0.8
_TILTS, _PANS = (15, 30, 60), (0, 15)
"""Degrees, either way."""


@dataclass(frozen=True)
class Group:
    shots: Sequence[Shot]
    people: Array
    kinds: Array | None = None
    """Each shot's kind of condition."""

    def chosen(self, flags: Array) -> "Group":
        return Group([shot for shot, flag in zip(self.shots, flags, strict=True) if flag], self.people[flags])

    def under(self, kinds: Sequence[str]) -> "Group":
        """Each shot under the next of these kinds, in turn."""
        random, names = np.random.default_rng(0), np.resize(kinds, len(self.shots))
        shots = [KINDS[name](shot, random, _SEVERITY) for name, shot in zip(names, self.shots, strict=True)]
        return Group(shots, self.people, names)


@dataclass(frozen=True, kw_only=True)
class Exam:
    enrolled: Group
    probes: dict[str, Group]
    level: Group
    tilted: Group

    def marks(self, network: Network, crop: Crop) -> dict[str, float]:
        """Error rates at the one threshold that gives `FMR` over all the probes.

        `fmr_alike` is between two people under the same kind of condition, as if one had been enrolled in it.
        """

        def embed(group: Group) -> Array:
            crops = (crop.cut(shot.image, shot.face.points) for shot in group.shots)
            return unit(np.concatenate([network(image=each[None])[0] for each in crops]))

        templates = embed(self.enrolled)
        centre = templates.mean(0)  # As a bundle's projections remove it.

        def trials(probes: Array, others: Array, who: Trials) -> tuple[Array, Array]:
            return who.split(unit(probes - centre) @ unit(others - centre).T)

        scores, alike = {}, []
        for name, group in self.probes.items():
            probes = embed(group)
            scores[name] = trials(probes, templates, Trials(group.people, self.enrolled.people))
            if group.kinds is not None:
                same_kind = np.triu(group.kinds[:, None] == group.kinds)
                alike.append(trials(probes, probes, Trials(group.people, group.people, same_kind))[1])
        threshold = threshold_at(np.concatenate([impostor for _, impostor in scores.values()]), FMR)
        scores["tilted"] = trials(embed(self.tilted), embed(self.level), Trials(self.tilted.people, self.level.people))
        marks = {f"fnmr_{name}": error_rates(*each, threshold)[1] for name, each in scores.items()}
        return marks | {"fmr_alike": error_rates(np.empty(0), np.concatenate(alike), threshold)[0]}


def set_exam(faces: Path, locator: Locator) -> Exam:
    news, _ = _located(read_photos(faces / "lfw.csv", "dev"), locator)
    first = np.isin(np.arange(len(news.people)), np.unique(news.people, return_index=True)[1])
    clean = news.chosen(~first)

    poses, rows = _located(read_photos(faces / "pointing.csv", "dev"), locator)
    series, tilt, pan = (np.abs([int(row.get(column)) for row in rows]) for column in ("series", "tilt", "pan"))
    return Exam(
        enrolled=news.chosen(first),
        probes={"clean": clean, "trained": clean.under(TRAINED), "held_out": clean.under(HELD_OUT)},
        level=poses.chosen((series == 1) & (tilt == 0) & (pan == 0)),
        tilted=poses.chosen((series == 2) & np.isin(tilt, _TILTS) & np.isin(pan, _PANS)),
    )


def _located(rows: Sequence[Row], locator: Locator) -> tuple[Group, list[Row]]:
    """The rows in which a face is found. The others would be the same errors for every network."""
    shots = {row: shot for row in rows if (shot := portrait(row, locator))}
    return Group(list(shots.values()), number_people(list(shots))), list(shots)
