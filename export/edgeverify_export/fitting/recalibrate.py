"""Moving a bundle's thresholds to suit one site, and leaving its fit as it is."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.base.settings import LOOSEST_FMR
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.manifest import CalibrationSite
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.division import usual_division
from edgeverify_export.data.people import read_photos
from edgeverify_export.fitting.sites import GROUP_COLUMNS, LEAST_PEOPLE
from edgeverify_export.fitting.thresholds import RATES, as_table, measure, worst_cell
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.measuring.evaluate import Evaluation, breakdown, run_trials
from edgeverify_export.rates import Trials, binomial_bound, lowest_supported_rate, threshold_at


def adjusted_thresholds(current: Array, needed: Array, pairs: Array) -> Array:
    """As tight as the site needs, and looser only as far as the highest scores of its pairs of people prove safe."""
    highest_first = np.sort(pairs)[::-1]
    bounds = binomial_bound(np.arange(len(pairs)), len(pairs))
    allowed = np.searchsorted(bounds, RATES, side="right") - 1  # The most errors whose bound is within each rate.
    just_above = np.nextafter(highest_first[allowed.clip(0)], np.inf)
    proven = np.where(allowed >= 0, just_above, np.inf)
    return np.maximum(needed, np.minimum(current, proven))


def calibrated_for_site(bundle: Bundle, data: Path) -> Bundle:
    if bundle.manifest.research:
        raise InputError(f"the bundle {bundle.name} is for research, and has no rate to calibrate; drop --calibrate")
    run = run_trials(bundle, usual_division(_tuning_rows(data)))
    usable = run.trials.only(run.scores.max(axis=1) > -np.inf)
    if not usable.impostor.any():
        raise InputError(f"{data} shows a usable face for only one person; calibrating needs two or more")
    current, pairs = np.array([bundle.threshold(rate) for rate in RATES]), usable.pairs(run.scores)
    needed = np.maximum(_needed(run, usable), _veto_floor(bundle))
    table, name = as_table(adjusted_thresholds(current, needed, pairs)), data.resolve().stem
    site = CalibrationSite(name=name, pairs=len(pairs), lowest_supported_rate=lowest_supported_rate(len(pairs)))
    measured = [measure(name, run.trials, run.scores, table)]
    manifest = replace(bundle.manifest, thresholds=table, measured=measured, calibrated_for=site)
    return Bundle.sealed(manifest, bundle.members)


def _veto_floor(bundle: Bundle) -> Array:
    """For each rate. A vetoed score is held just under the fit's threshold for the loosest rate that a door can have.

    That ceiling is frozen into the bundle's graph, so a lower threshold would let the gradient direction accept alone.
    """
    vetoed = any(expert.measure in DIRECTIONAL for expert in bundle.manifest.experts)
    return np.where(vetoed & (RATES <= LOOSEST_FMR), bundle.threshold(LOOSEST_FMR), -np.inf)


def _tuning_rows(data: Path) -> list[Row]:
    """Of a manifest with splits, only the `dev` rows."""
    rows = read_photos(data)
    if not any(row.get("split") for row in rows):
        return rows
    if dev := [row for row in rows if row.get("split") == "dev"]:
        return dev
    raise InputError(f"{data} has splits, but no dev rows; thresholds are set on no others")


def _needed(run: Evaluation, usable: Trials) -> Array:
    """For each rate: what the fitted tails of the site and its groups need, or the site's very scores."""
    columns = [column for column in GROUP_COLUMNS if column in run.probes[0].columns]
    groups = [part.impostor & usable.impostor for column in columns for part in breakdown(run, column).values()]
    masks = [usable.impostor, *(mask for mask in groups if mask.any(axis=0).sum() >= LEAST_PEOPLE)]
    observed = [threshold_at(run.scores[usable.impostor], rate) for rate in RATES]
    return np.maximum(worst_cell([(run.scores, mask) for mask in masks]), observed)
