"""Learning how impostor scores shift and spread with picture quality, so that one threshold means one rate."""

import numpy as np
from scipy import optimize

from edgeverify.arrays import Array
from edgeverify.face.quality import MEASURES
from edgeverify_export.system import CONDITIONS, Normaliser

_RIDGE = 2e-3
_TERMS = np.eye(1 + len(MEASURES), 1 + CONDITIONS, dtype=bool)
"""Each quality alone, and the product of the probe's and the template's same quality: two dim faces look alike."""
_TERMS[0, :] = _TERMS[:, 0] = True


def fit_normaliser(scores: Array, quality: Array, conditions: Array) -> Normaliser:
    """Maximum likelihood of a normal curve, from impostor trials: (n), (n, measures) and (n, conditions)."""
    low, high = np.quantile(quality, (0.005, 0.995), axis=0)
    probe = np.c_[np.ones(len(scores)), quality.clip(low, high)]
    template = np.c_[np.ones(len(scores)), conditions.clip(np.r_[low, 0], np.r_[high, 1])]
    rows, columns = np.nonzero(_TERMS)
    terms, level, unit = probe[:, rows] * template[:, columns], scores.mean(), scores.std() + 1e-12
    standard, ridge = (scores - level) / unit, np.tile(np.r_[0, np.full(len(rows) - 1, _RIDGE)], 2)

    def cost(weights: Array) -> tuple[float, Array]:
        centre, spread = (terms @ weights.reshape(2, -1).T).T
        z = (standard - centre) * np.exp(-spread)
        slope = np.r_[-z * np.exp(-spread) @ terms, (1 - z * z) @ terms] / len(z)
        return np.mean(spread + z * z / 2) + ridge @ weights**2 / 2, slope + ridge * weights

    forms = np.zeros((2, *_TERMS.shape))
    forms[:, _TERMS] = optimize.minimize(cost, np.zeros(len(ridge)), jac=True, method="L-BFGS-B").x.reshape(2, -1)
    forms[0] *= unit
    forms[:, 0, 0] += level, np.log(unit)
    return Normaliser(centre=forms[0], spread=forms[1], low=low, high=high)
