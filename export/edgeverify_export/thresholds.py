"""The threshold for each false match rate: for the worst site and group, and with a fitted tail beyond the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

from edgeverify.arrays import Array
from edgeverify.bundle.archive import Bundle
from edgeverify.errors import InputError
from edgeverify_export.evaluate import breakdown, divide, read_photos, run_trials
from edgeverify_export.rates import binomial_bound, equal_error, threshold_at
from edgeverify_export.recipe import Recipe
from edgeverify_export.sites import GROUP_COLUMNS, LEAST_PEOPLE, Site

RATES = np.array([float(f"{digit}e-{power}") for power in range(1, 9) for digit in (3, 1)][1:])
"""Down to the strictest --fmr, shared among the most people and looks of one attempt."""
_DEFAULT = RATES.tolist().index(1e-4)
_ANCHOR = 1e-2
"""The lowest rate that a small part of a site can show."""
_LEAST_ERRORS = 30
"""A point of the tail is fitted only if this many trials lie beyond it."""


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """The fields of a bundle's manifest that have these names."""

    thresholds: list[list[float]]
    likeness_rate: float
    lowest_supported_rate: float
    measured: list[dict[str, Any]]


def tail(cells: Sequence[Array]) -> Array:
    """(cells, rates): the score that each cell's impostors reach at each of `RATES`.

    A cell gives only its median and its anchor. The shape beyond is that of all cells together, as a straight line
    against the normal deviate. It is never thinner than a normal tail.
    """
    middles, anchors = np.array([np.quantile(cell, (0.5, 1 - _ANCHOR)) for cell in cells]).T
    widths = np.maximum(anchors - middles, 1e-6)
    pooled = np.concatenate([(cell - m) / w for cell, m, w in zip(cells, middles, widths, strict=True)])
    seen = np.geomspace(_ANCHOR, np.clip(_LEAST_ERRORS / len(pooled), 1e-4, _ANCHOR), 9)[1:]
    across, up = stats.norm.isf(seen) - stats.norm.isf(_ANCHOR), np.quantile(pooled, 1 - seen) - 1
    normal = 1 / stats.norm.isf(_ANCHOR)
    slope = max(normal, across @ up / (across @ across)) if seen[-1] < _ANCHOR / 2 else 1.25 * normal
    deviates = stats.norm.isf(RATES) - stats.norm.isf(_ANCHOR)
    shape = 1 + deviates * np.where(deviates > 0, slope, normal)
    return middles[:, None] + widths[:, None] * shape


def _table(thresholds: Array) -> list[list[float]]:
    return np.c_[RATES, np.maximum.accumulate(thresholds)].tolist()


def calibrate(recipe: Recipe, sites: Sequence[Site], scores: Sequence[Array]) -> Calibration:
    """`scores` holds each site's, as (probes, templates)."""
    tuned = list(zip(sites, scores, strict=True))
    genuine, impostor = (np.concatenate(kind) for kind in zip(*(s.trials.split(v) for s, v in tuned), strict=True))
    if recipe.criterion == "eer":  # A client-specific template holds its own threshold, as its offset.
        thresholds = np.full(len(RATES), 0.0 if recipe.threshold == "client" else equal_error(genuine, impostor)[0])
    else:
        cells = [values[trials.impostor] for site, values in tuned for _, trials in site.cells()]
        thresholds = tail([cell for cell in cells if len(cell)]).max(0)
    default = float(thresholds[_DEFAULT])
    # Nearly all pairs of one person's photos must pass as one person, and few pairs of two people's.
    likeness = np.exp(np.interp(np.quantile(genuine, 0.01), thresholds, np.log(RATES)))
    measured = []
    for site, values in tuned:
        fmr, fnmr = site.trials.rates(values >= default)
        measured.append({"site": site.name, "target_fmr": 1e-4, "fmr": fmr.to_json(), "fnmr": fnmr.to_json()})
    return Calibration(
        thresholds=_table(thresholds),
        likeness_rate=float(np.clip(likeness, 1e-3, 3e-2)),
        lowest_supported_rate=min(1.0, 3 / sum(len(site.trials.pairs(values)) for site, values in tuned)),
        measured=measured,
    )


def moved(current: Array, needed: Array, pairs: Array) -> Array:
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
    masks = [part.impostor & trials.impostor for part in groups]
    cells = [run.scores[trials.impostor], *(run.scores[mask] for mask in masks if mask.any(0).sum() >= LEAST_PEOPLE)]
    needed = np.maximum(tail(cells).max(0), [threshold_at(cells[0], rate) for rate in RATES])
    pairs = trials.pairs(run.scores)
    thresholds = _table(moved(np.array([bundle.threshold(rate) for rate in RATES]), needed, pairs))
    fmr, fnmr = run.trials.rates(run.scores >= thresholds[_DEFAULT][1])
    measured = {"site": data.resolve().stem, "target_fmr": 1e-4, "fmr": fmr.to_json(), "fnmr": fnmr.to_json()}
    site = {"name": measured["site"], "pairs": len(pairs), "lowest_supported_rate": min(1.0, 3 / len(pairs))}
    changes = {"thresholds": thresholds, "measured": [measured], "calibrated_for": site}
    return Bundle.sealed(bundle.manifest | changes, bundle.members)
