"""Fitting a recipe: projections and cohort on `world`; σ, weights and thresholds on `dev`."""

import random
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from edgeverify.base.errors import InputError
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.roster import Row
from edgeverify_export.bundling.shipped import with_reference
from edgeverify_export.data.extract import trim_cache
from edgeverify_export.fitting.features import by_person, require_apart, train_spaces
from edgeverify_export.fitting.sites import build_site, seen_through
from edgeverify_export.fitting.thresholds import Calibration, calibrate
from edgeverify_export.fitting.tuning import site_scores, tune_experts, with_client_offsets, with_normaliser
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.measuring.evaluate import read_photos
from edgeverify_export.model.matcher import Matcher
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.networks.extractor import build_extractor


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
        world += own
        sites += [dev] if dev else []
    if not world:
        raise InputError("the --train data has no world rows to fit on; add a set that has, or one without splits")
    return world, sites


def fit_recipe(recipe: Recipe, sources: Sequence[Path], models: Path | None) -> Bundle:
    sets = [read_photos(source) for source in dict.fromkeys(path.resolve() for path in sources)]
    world, dev = split_sets(sets)
    extractor = build_extractor(recipe.channels, recipe.detector, recipe.perturb, models)
    require_apart(world, [row for rows in dev for row in rows])
    spaces = train_spaces(extractor, recipe, world)
    sites = [site for rows in dev if (site := build_site(extractor, spaces, recipe, rows))]
    if not sites:
        raise InputError("the tuning data shows a usable face for fewer than 2 people; add people")
    matcher, veto = tune_experts(recipe, spaces, sites)
    sites = [seen_through(site, spaces, matcher.spaces) for site in sites]
    if recipe.threshold == "client":
        matcher = with_client_offsets(matcher, recipe, sites)
    if recipe.criterion == "fmr":
        matcher = with_normaliser(matcher, sites)
    scores = [site_scores(matcher, site, site.templates(matcher.enrol_graph())) for site in sites]
    calibration = calibrate(recipe, sites, scores)
    if veto:
        loosest = next(at for rate, at in calibration.thresholds if rate == 1e-2)  # That a door can be set to.
        matcher = replace(matcher, veto=replace(veto, ceiling=loosest - 0.1))
    trim_cache()
    described = [
        {"name": Path(rows[0].dataset).stem}
        | {
            f"{name}_pictures": sum(row.dataset == rows[0].dataset for row in part)
            for name, part in (("world", world), ("dev", [r for each in dev for r in each]))
        }
        for rows in sets
    ]
    return bundle_of(recipe, matcher, calibration, described, models)


def bundle_of(
    recipe: Recipe, matcher: Matcher, calibration: Calibration, sets: list[dict[str, Any]], models: Path | None
) -> Bundle:
    channels = {channel for expert in matcher.scorers for channel in expert.channels}
    extractor, fusion = build_extractor(channels, recipe.detector, recipe.perturb, models), matcher.fusion
    experts = [
        vars(expert)
        | {"sigma": scorer.sigma if expert.measure in DIRECTIONAL else None}
        | dict(zip(("weight", "low", "high"), numbers, strict=True))
        for (expert, scorer), numbers in zip(
            matcher.scorers.items(), np.c_[fusion.weights, fusion.low, fusion.high].tolist(), strict=True
        )
    ]
    manifest = extractor.manifest | {"name": recipe.name, "research": recipe.research, "recipe": recipe.to_json()}
    manifest |= {"experts": experts, "training_sets": sets} | vars(calibration)
    return with_reference(manifest, extractor.members | matcher.graphs())
