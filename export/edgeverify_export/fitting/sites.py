"""Tuning trials. Each data set is a site, whose people are enrolled from few and many pictures, good and poor."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.conditions.doors import Door
from edgeverify_export.data.conditions.kinds import TUNED
from edgeverify_export.data.division import divide, first
from edgeverify_export.data.extract import Variant
from edgeverify_export.data.people import by_person, number_people
from edgeverify_export.fitting.choosing import for_door, for_tuning
from edgeverify_export.fitting.features import Features, features_of
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.model.spaces import Space, View, columns_of
from edgeverify_export.rates import Trials

GROUP_COLUMNS = ("sex", "gender", "ethnicity")
SITE_COLUMN = "demographic"
"""It splits a data set into sites, so that the strangers of each are all alike in it."""
SAMPLE_COUNTS = (1, 3, 8)
LEAST_PEOPLE = 8
"""In a group, or with a number of samples, for its tail to say anything."""


@dataclass(frozen=True, kw_only=True)
class Site:
    name: str
    dataset: str
    door: Door | None
    """The simulated one at which all of its pictures were taken."""
    probes: Array
    quality: Array
    hard: Array
    """(probes): whether it is a degraded copy."""
    enrolments: list[tuple[Array, Array]]
    """For each template, the features and quality of its samples."""
    kinds: list[str]
    """For each template, how it was enrolled."""
    trials: Trials
    groups: dict[str, Array]
    """Whether each person is in the group."""

    def templates(self, enrol_graph: bytes) -> Array:
        enrol = OnnxNetwork(enrol_graph)
        return np.stack([enrol(features=features, quality=quality)[0] for features, quality in self.enrolments])

    def cells(self) -> Iterator[tuple[str, Trials]]:
        """The parts of the site, in each of which the rate must hold."""
        everyone = np.ones(self.trials.probes.max() + 1, bool)
        for group, member in ({"everyone": everyone} | self.groups).items():
            for kind in dict.fromkeys(self.kinds):
                templates = (np.array(self.kinds) == kind) & member[self.trials.templates]
                for hard in np.unique(self.hard):
                    if templates.sum() >= LEAST_PEOPLE or (group, kind) == ("everyone", self.kinds[0]):
                        name = f"{self.name}, {group}, {kind}, {'poor' if hard else 'good'} probes"
                        yield name, self.trials.only((self.hard == hard) & member[self.trials.probes], templates)


def sites_of(extractor: Bundle, spaces: Mapping[View, Space], recipe: Recipe, rows: Sequence[Row]) -> list[Site]:
    """Those of one data set: itself, or each of its demographics; and then itself at each simulated door."""
    name, sites = Path(rows[0].dataset).stem, []
    variants = [Variant(hard=hard, perturbed=recipe.perturb) for hard in range(1 + recipe.hard_copies)]
    for label in sorted({row.get(SITE_COLUMN) for row in rows}):
        own = for_tuning([row for row in rows if row.get(SITE_COLUMN) == label])
        copies = [features_of(extractor, spaces, own, variant, f"tuning on {name}") for variant in variants]
        sites.append(_site(f"{name}, {label}" if label else name, own, copies, () if label else GROUP_COLUMNS))
    for kind, number in itertools.product(() if recipe.research else TUNED, range(recipe.doors)):
        own = for_door(rows, door := Door(kind, number))
        there = features_of(extractor, spaces, own, Variant(door=door), f"tuning on {name}, {kind}")
        sites.append(_site(f"{name}, {door}", own, [there], (), door))
    return [site for site in sites if site]


def _site(
    name: str, rows: Sequence[Row], copies: Sequence[Features], columns: Sequence[str], door: Door | None = None
) -> Site | None:
    """None if fewer than two people could enrol."""
    people, usable = number_people(rows), copies[0].enrollable
    if len(np.unique(people[usable])) < 2:
        return None
    enrolments, kinds, owners, used = [], [], [], []
    place = {row: index for index, row in enumerate(rows)}
    for condition, features in zip(("good", "poor"), copies, strict=False):
        found = list(itertools.compress(rows, features.enrollable))
        for count in SAMPLE_COUNTS:
            for chosen in divide(found, first(count)).enrolment.values():
                photos = [place[row] for row in chosen]
                enrolments.append((features.values[photos], features.quality[photos]))
                kinds.append(f"enrolled from {count}, {condition}")
                owners.append(people[photos[0]])
                used.append(np.isin(np.arange(len(rows)), photos))
    # A probe is never a copy of a picture that the template was made from.
    probe_rows = np.concatenate([np.flatnonzero(features.found) for features in copies])
    groups: dict[str, Array] = {}
    for column in columns:
        labels = np.array([photos[0].get(column).lower() for photos in by_person(rows).values()])
        groups |= {f"{column} {label}": labels == label for label in np.unique(labels) if label}
    return Site(
        name=name,
        dataset=rows[0].dataset,
        door=door,
        probes=np.concatenate([features.values[features.found, 0] for features in copies]),
        quality=np.concatenate([features.quality[features.found] for features in copies]),
        hard=np.concatenate([np.full(features.found.sum(), index > 0) for index, features in enumerate(copies)]),
        enrolments=enrolments,
        kinds=kinds,
        trials=Trials(people[probe_rows], np.array(owners), ~np.array(used).T[probe_rows]),
        groups=groups,
    )


def seen_through(site: Site, spaces: Mapping[View, Space], kept: Mapping[View, Space]) -> Site:
    """The site with only the features of the spaces that were kept."""
    columns = np.r_[tuple(columns_of(spaces)[view] for view in kept)]
    enrolments = [(features.take(columns, -1), quality) for features, quality in site.enrolments]
    return replace(site, probes=site.probes.take(columns, -1), enrolments=enrolments)
