"""The threshold for each false match rate: for the worst site and group, and with a fitted tail beyond the data."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats

from edgeverify.base.arrays import Array
from edgeverify.base.settings import DEFAULT_FMR
from edgeverify.bundle.manifest import Measurement
from edgeverify_export.fitting.sites import Site
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.rates import Trials, equal_error, lowest_supported_rate

RATES = np.array([1e-1, 3e-2, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 3e-5, 1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 3e-8, 1e-8])
"""Down to the strictest --fmr, shared among the most people and looks of one attempt."""
_DEFAULT = RATES.tolist().index(DEFAULT_FMR)
_LEAST_ERRORS, _RAREST_TRUSTED = 30, 1e-4
"""A point of the tail is taken from the data only if this many trials lie beyond it, and at no lower a rate."""
_SLOPE_SPAN = 30
"""The tail's slope is fitted over the rates from the rarest seen to this many times that."""
_SLOPE_NEEDS, _UNSEEN_SLOPE = 1e-2, 1.25
"""Where the data shows no rate below the first, the tail is taken to be this much wider than a normal one."""
_LEAST_VARIATION = 0.07
"""How much the deviations of two cells are taken to differ in truth, at least."""
_UNLIKE_SHARE = 0.05
"""At enrolment, this share of the pairs of one person's photos may be taken for two people..."""
_LIKENESS_RATES = 1e-3, 1e-1
"""...as long as the share of two people's that are taken for one stays within these."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The fields of a bundle's manifest that have these names."""

    thresholds: list[list[float]]
    likeness_rate: float
    lowest_supported_rate: float
    measured: list[Measurement]


def tail(cells: Sequence[Array], people: Sequence[int]) -> Array:
    """(cells, rates): the score that each cell's impostors reach at each of `RATES`.

    A cell gives only its mean and deviation. The shape of the tail is that of all cells together.
    """
    means = np.array([cell.mean() for cell in cells])
    spreads = np.array([cell.std() + 1e-6 for cell in cells])
    pooled = np.concatenate([(cell - mean) / spread for cell, mean, spread in zip(cells, means, spreads, strict=True)])
    return means[:, None] + _steadied(spreads, np.array(people))[:, None] * _tail_shape(pooled)


def _tail_shape(standardised: Array) -> Array:
    """As seen while there are trials enough, then straight against the normal deviate. Never thinner than normal."""
    rarest = np.clip(_LEAST_ERRORS / len(standardised), _RAREST_TRUSTED, RATES[0])
    seen = np.maximum(RATES, rarest)
    reached, seen_deviates = np.quantile(standardised, 1 - seen), stats.norm.isf(seen)
    slope = _UNSEEN_SLOPE
    if rarest < _SLOPE_NEEDS:
        far = seen <= _SLOPE_SPAN * rarest
        slope = max(np.polyfit(seen_deviates[far], reached[far], 1)[0], 1)
    normal = stats.norm.isf(RATES)
    return np.maximum(reached + slope * (normal - seen_deviates), normal)


def _steadied(spreads: Array, people: Array) -> Array:
    """Each deviation, drawn towards the usual one as far as its few pairs of people leave it to chance."""
    logs = np.log(spreads)
    true_variance = max(logs.std(), _LEAST_VARIATION) ** 2
    chance_variance = 1 / np.maximum(people * (people - 1), 1)
    pull = chance_variance / (chance_variance + true_variance)
    return np.exp(logs + pull * (np.median(logs) - logs))


def worst_cell(cells: Sequence[tuple[Array, Array]]) -> Array:
    """For each rate, the highest threshold that a cell needs. A cell is scores, and a mask of its impostor trials."""
    cells = [(scores, mask) for scores, mask in cells if mask.any()]
    people = [int(mask.any(axis=0).sum()) for _, mask in cells]
    return tail([scores[mask] for scores, mask in cells], people).max(axis=0)


def as_table(thresholds: Array) -> list[list[float]]:
    """As a manifest has them. A lower rate never gets a lower threshold."""
    return np.c_[RATES, np.maximum.accumulate(thresholds)].tolist()


def measure(site: str, trials: Trials, scores: Array, table: list[list[float]]) -> Measurement:
    """The errors at the default rate's threshold."""
    fmr, fnmr = trials.rates(scores >= table[_DEFAULT][1])
    return Measurement(site=site, target_fmr=DEFAULT_FMR, fmr=fmr.to_json(), fnmr=fnmr.to_json())


def calibrate(recipe: Recipe, sites: Sequence[Site], scores: Sequence[Array], least: Array) -> Calibration:
    """`scores` holds each site's, as (probes, templates). `least` is what something else needs, for each rate."""
    scored = list(zip(sites, scores, strict=True))
    genuine, impostor = zip(*(site.trials.split(values) for site, values in scored), strict=True)
    if recipe.criterion == "fmr":
        thresholds = worst_cell([(values, trials.impostor) for site, values in scored for _, trials in site.cells()])
        thresholds = np.maximum(thresholds, least)
    elif recipe.threshold == "client":  # Each template holds its own threshold, as its offset.
        thresholds = np.zeros(len(RATES))
    else:
        thresholds = np.full(len(RATES), equal_error(np.concatenate(genuine), np.concatenate(impostor))[0])
    weakest = min(np.quantile(own, _UNLIKE_SHARE) for own in genuine if len(own))
    likeness_rate = np.exp(np.interp(weakest, thresholds, np.log(RATES)))
    table = as_table(thresholds)
    return Calibration(
        thresholds=table,
        likeness_rate=float(np.clip(likeness_rate, *_LIKENESS_RATES)),
        lowest_supported_rate=lowest_supported_rate(sum(len(site.trials.pairs(values)) for site, values in scored)),
        measured=[measure(site.name, site.trials, values, table) for site, values in scored],
    )
