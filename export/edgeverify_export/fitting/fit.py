"""Fitting a recipe: projections and cohort on `world`; σ, weights and thresholds on `dev`."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from edgeverify.base.errors import InputError
from edgeverify.base.settings import LOOSEST_FMR
from edgeverify.bundle.manifest import TrainingSet
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.jobs import trim_cache
from edgeverify_export.data.people import by_person, read_photos
from edgeverify_export.fitting.choosing import for_fitting
from edgeverify_export.fitting.features import require_apart, train_spaces, without_repeats
from edgeverify_export.fitting.neighbourhood import with_neighbourhood
from edgeverify_export.fitting.shared_looks import needed_at_doors
from edgeverify_export.fitting.sites import seen_through, sites_of
from edgeverify_export.fitting.thresholds import Calibration, calibrate
from edgeverify_export.fitting.tuning import site_scores, tune_experts, with_client_offsets, with_normaliser
from edgeverify_export.model.matcher import Matcher
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.networks.extractor import build_extractor

_VETO_MARGIN = 0.1
"""How far a vetoed score stays below the loosest threshold that a door can be set to."""


@dataclass(frozen=True)
class Fit:
    recipe: Recipe
    matcher: Matcher
    calibration: Calibration
    training_sets: list[TrainingSet]


def split_sets(sets: Sequence[list[Row]]) -> tuple[list[Row], list[list[Row]]]:
    """The pictures to fit on, and those to tune on by site. `eval` rows are never used."""
    any_dev = any(row.get("split") == "dev" for rows in sets for row in rows)
    world, sites = [], []
    for rows in sets:
        dev = [row for row in rows if row.get("split") == "dev"]
        own = [row for row in rows if row.get("split") == "world"]
        if unsplit := not any(row.get("split") for row in rows):
            own = rows
        elif not own and not dev:
            raise InputError(f"{rows[0].dataset} has splits, but no world or dev rows; nothing is fitted on others")
        if unsplit or not any_dev:
            people = list(by_person(own).values())
            random.Random(0).shuffle(people)
            people.sort(key=lambda photos: min(len(photos), 2), reverse=True)
            own = [row for index, photos in enumerate(people) if index % 3 for row in photos]
            dev = [row for photos in people[::3] for row in photos]
        world += for_fitting(own)
        sites += [dev] if dev else []
    if not world:
        raise InputError("the --train data has no world rows to fit on; add a set that has, or one without splits")
    return world, sites


def fit_recipe(recipe: Recipe, sources: Sequence[Path], models: Path | None) -> Fit:
    sets = [read_photos(source) for source in dict.fromkeys(path.resolve() for path in sources)]
    world, dev = split_sets(sets)
    extractor = build_extractor(recipe.channels, recipe.detector, recipe.perturb, models)
    dev = [kept for rows in dev if (kept := without_repeats(world, rows))]
    require_apart(world, [row for rows in dev for row in rows])
    spaces = train_spaces(extractor, recipe, world)
    every = [site for rows in dev for site in sites_of(extractor, spaces, recipe, rows)]
    if all(site.door for site in every):
        raise InputError("the tuning data shows a usable face for fewer than 2 people; add people")
    matcher, veto = tune_experts(recipe, spaces, every)
    every = [seen_through(site, spaces, matcher.spaces) for site in every]
    sites, at_doors = [site for site in every if not site.door], [site for site in every if site.door]
    if recipe.threshold == "client":
        matcher = with_client_offsets(matcher, recipe, sites)
    if at_doors:
        matcher = with_neighbourhood(matcher, extractor, world, sites)
    if recipe.criterion == "fmr":
        matcher = with_normaliser(matcher, sites)
    scores = [site_scores(matcher, site, site.templates(matcher.enrol_graph())) for site in sites]
    calibration = calibrate(recipe, sites, scores, needed_at_doors(matcher, at_doors))
    if veto:
        loosest = next(at for rate, at in calibration.thresholds if rate == LOOSEST_FMR)
        matcher = replace(matcher, veto=replace(veto, ceiling=loosest - _VETO_MARGIN))
    trim_cache()
    training_sets = [
        TrainingSet(
            name=Path(dataset).stem,
            world_pictures=sum(row.dataset == dataset for row in world),
            dev_pictures=sum(row.dataset == dataset for rows in dev for row in rows),
        )
        for dataset in (rows[0].dataset for rows in sets)
    ]
    return Fit(recipe, matcher, calibration, training_sets)
