"""The threshold for each false match rate: for the worst site and group, and with a fitted tail beyond the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.archive import Bundle
from edgeverify_export.fitting.sites import GROUP_COLUMNS, LEAST_PEOPLE, Site
from edgeverify_export.measuring.evaluate import breakdown, divide, read_photos, run_trials
from edgeverify_export.model.recipe import Recipe
from edgeverify_export.rates import binomial_bound, equal_error, threshold_at

RATES = np.array([float(f"{digit}e-{power}") for power in range(1, 9) for digit in (3, 1)][1:])
"""Down to the strictest --fmr, shared among the most people and looks of one attempt."""
_DEFAULT = RATES.tolist().index(1e-4)
_UNSEEN_SLOPE = 1.25
"""A tail that too few trials show is taken to be this much wider than a normal one."""
_LEAST_VARIATION = 0.07
"""How much the deviations of two cells are taken to differ in truth, at least."""
_LEAST_ERRORS = 30
"""A point of the tail is fitted only if this many trials lie beyond it."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The fields of a bundle's manifest that have these names."""

    thresholds: list[list[float]]
    likeness_rate: float
    lowest_supported_rate: float
    measured: list[dict[str, Any]]


def tail(cells: Sequence[Array], people: Sequence[int]) -> Array:
    """(cells, rates): the score that each cell's impostors reach at each of `RATES`.

    A cell gives only its mean and deviation. The shape of the tail is that of all cells together: as seen while there
    are trials enough, then a straight line against the normal deviate. It is never thinner than a normal tail.
    """
    means, spreads = np.array([(cell.mean(), cell.std() + 1e-6) for cell in cells]).T
    pooled = np.concatenate([(cell - m) / s for cell, m, s in zip(cells, means, spreads, strict=True)])
    seen = np.maximum(RATES, np.clip(_LEAST_ERRORS / len(pooled), 1e-4, RATES[0]))
    reached, deviates = np.quantile(pooled, 1 - seen), stats.norm.isf(seen)
    last = seen <= 30 * seen[-1]
    slope = np.polyfit(deviates[last], reached[last], 1)[0] if seen[-1] < 1e-2 else _UNSEEN_SLOPE
    shape = np.maximum(reached + max(slope, 1) * (stats.norm.isf(RATES) - deviates), stats.norm.isf(RATES))
    return means[:, None] + _steadied(spreads, np.array(people))[:, None] * shape


def _steadied(spreads: Array, people: Array) -> Array:
    """Each deviation, drawn towards the usual one as far as its few pairs of people leave it to chance."""
    logs = np.log(spreads)
    real, chance = max(logs.std(), _LEAST_VARIATION) ** 2, 1 / np.maximum(people * (people - 1), 1)
    return np.exp(logs + (np.median(logs) - logs) * chance / (chance + real))


def _worst(cells: Sequence[tuple[Array, int]]) -> Array:
    """Each cell is its impostor scores and the number of people claimed."""
    scores, people = zip(*(cell for cell in cells if len(cell[0])), strict=True)
    return tail(scores, people).max(0)


def _table(thresholds: Array) -> list[list[float]]:
    return np.c_[RATES, np.maximum.accumulate(thresholds)].tolist()


def calibrate(recipe: Recipe, sites: Sequence[Site], scores: Sequence[Array]) -> Calibration:
    """`scores` holds each site's, as (probes, templates)."""
    tuned = list(zip(sites, scores, strict=True))
    if recipe.criterion == "eer":  # A client-specific template holds its own threshold, as its offset.
        genuine, impostor = map(np.concatenate, zip(*(s.trials.split(v) for s, v in tuned), strict=True))
        thresholds = np.full(len(RATES), 0.0 if recipe.threshold == "client" else equal_error(genuine, impostor)[0])
    else:
        cells = [(values, trials.impostor) for site, values in tuned for _, trials in site.cells()]
        thresholds = _worst([(values[mask], int(mask.any(0).sum())) for values, mask in cells])
    default = float(thresholds[_DEFAULT])
    # Nearly all pairs of one person's photos must pass as one person, and few pairs of two people's.
    weak = min(np.quantile(own, 0.05) for site, values in tuned if len(own := values[site.trials.genuine]))
    likeness = np.exp(np.interp(weak, thresholds, np.log(RATES)))
    measured = []
    for site, values in tuned:
        fmr, fnmr = site.trials.rates(values >= default)
        measured.append({"site": site.name, "target_fmr": 1e-4, "fmr": fmr.to_json(), "fnmr": fnmr.to_json()})
    return Calibration(
        thresholds=_table(thresholds),
        likeness_rate=float(np.clip(likeness, 1e-3, 1e-1)),
        lowest_supported_rate=min(1.0, 3 / sum(len(site.trials.pairs(values)) for site, values in tuned)),
        measured=measured,
    )


def adjusted_thresholds(current: Array, needed: Array, pairs: Array) -> Array:
    """The thresholds for a site: as tight as it needs, and looser only as far as its pairs of people prove safe."""
    ordered = np.sort(pairs)[::-1]
    bounds = binomial_bound(np.arange(len(ordered)), len(ordered))
    errors = np.searchsorted(bounds, RATES, side="right") - 1  # The most with which the bound is within the rate.
    proven = np.where(errors >= 0, np.nextafter(ordered[errors.clip(0)], np.inf), np.inf)
    return np.maximum(needed, np.minimum(current, proven))


def calibrated_for_site(bundle: Bundle, data: Path) -> Bundle:
    """The same fit, with thresholds for this site. Of a manifest with splits, only the `dev` rows are used."""
    if bundle.manifest["research"]:
        raise InputError(f"the bundle {bundle.name} is for research, and has no rate to calibrate; drop --calibrate")
    rows = read_photos(data)
    if any(row.get("split") for row in rows) and not (rows := [row for row in rows if row.get("split") == "dev"]):
        raise InputError(f"{data} has splits, but no dev rows; thresholds are set on no others")
    run = run_trials(bundle, *divide(rows, None))
    trials = run.trials.only(run.scores.max(1) > -np.inf)
    if not trials.impostor.any():
        raise InputError(f"{data} shows a usable face for only one person; calibrating needs two or more")
    groups = [part for column in GROUP_COLUMNS if column in rows[0].columns for part in breakdown(run, column).values()]
    masks = [mask for part in groups if (mask := part.impostor & trials.impostor).any(0).sum() >= LEAST_PEOPLE]
    cells = [(run.scores[mask], int(mask.any(0).sum())) for mask in (trials.impostor, *masks)]
    needed = np.maximum(_worst(cells), [threshold_at(cells[0][0], rate) for rate in RATES])
    pairs = trials.pairs(run.scores)
    thresholds = _table(adjusted_thresholds(np.array([bundle.threshold(rate) for rate in RATES]), needed, pairs))
    fmr, fnmr = run.trials.rates(run.scores >= thresholds[_DEFAULT][1])
    measured = {"site": data.resolve().stem, "target_fmr": 1e-4, "fmr": fmr.to_json(), "fnmr": fnmr.to_json()}
    site = {"name": measured["site"], "pairs": len(pairs), "lowest_supported_rate": min(1.0, 3 / len(pairs))}
    changes = {"thresholds": thresholds, "measured": [measured], "calibrated_for": site}
    return Bundle.sealed(bundle.manifest | changes, bundle.members)
