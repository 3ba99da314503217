"""Learning how impostor scores shift and spread with picture quality, so that one threshold means one rate."""

import numpy as np
from scipy import optimize

from edgeverify.base.arrays import Array
from edgeverify.face.quality import QUALITY_FACTORS
from edgeverify_export.model.matcher import CONDITIONS, Normaliser

_RIDGE = 2e-3
_TERMS = np.eye(1 + len(QUALITY_FACTORS), 1 + CONDITIONS, dtype=bool)
"""Each quality alone, and the product of the probe's and the template's same quality: two dim faces look alike."""
_TERMS[0, :] = _TERMS[:, 0] = True


def fit_normaliser(people: int, scores: Array, quality: Array, conditions: Array, sites: Array) -> Normaliser:
    """Maximum likelihood of a normal curve, from impostor trials: (n), (n, measures), (n, conditions) and (n).

    Each site has a level of its own. Otherwise, that web photos show the most turned heads and also the most varied
    people would pass for an effect of pose, and lower the threshold for every turned head at a door.
    """
    low, high = np.quantile(quality, (0.005, 0.995), axis=0)
    probe = np.c_[np.ones(len(scores)), quality.clip(low, high)]
    template = np.c_[np.ones(len(scores)), conditions.clip(np.r_[low, 0], np.r_[high, 1])]
    rows, columns = np.nonzero(_TERMS)
    terms, level, unit = probe[:, rows] * template[:, columns], scores.mean(), scores.std() + 1e-12
    terms = np.c_[terms, sites[:, None] == np.unique(sites)]
    caution = _RIDGE + 10 / people**2  # Among a few people, a kind of picture is mostly a kind of person.
    ridge = np.tile(np.r_[0, np.full(len(rows) - 1, caution), np.full(terms.shape[1] - len(rows), _RIDGE / 100)], 2)
    standard = (scores - level) / unit

    def cost(weights: Array) -> tuple[float, Array]:
        centre, spread = (terms @ weights.reshape(2, -1).T).T
        z = (standard - centre) * np.exp(-spread)
        slope = np.r_[-z * np.exp(-spread) @ terms, (1 - z * z) @ terms] / len(z)
        return np.mean(spread + z * z / 2) + ridge @ weights**2 / 2, slope + ridge * weights

    forms = np.zeros((2, *_TERMS.shape))
    fitted = optimize.minimize(cost, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x.reshape(2, -1)
    forms[:, _TERMS] = fitted[:, : len(rows)]
    forms[:, 0, 0] += fitted[:, len(rows) :].mean(1)
    forms[0] *= unit
    forms[:, 0, 0] += level, np.log(unit)
    return Normaliser(centre=forms[0], spread=forms[1], low=low, high=high)
