"""Learning how impostor scores shift and spread with picture quality, so that one threshold means one rate."""

import numpy as np
from scipy import optimize

from edgeverify.base.arrays import Array
from edgeverify.face.quality import QUALITY_FACTORS
from edgeverify_export.model.matcher import CONDITIONS, Normaliser

_RIDGE, _SITE_RIDGE = 2e-3, 2e-5
_FEW_PEOPLE = 10
"""Over the people squared, this adds to the ridge: among a few, a kind of picture is a kind of person."""
_RANGE = 0.005, 0.995
"""The quantiles of quality beyond which nothing is extrapolated."""
_TERMS = np.eye(1 + len(QUALITY_FACTORS), 1 + CONDITIONS, dtype=bool)
"""Each quality alone, and the product of the probe's and the template's same quality: two blurred faces look alike."""
_TERMS[0, :] = _TERMS[:, 0] = True
_LIGHT = 1 + QUALITY_FACTORS.index("light")
_TERMS[_LIGHT, :] = _TERMS[:, _LIGHT] = False  # It is also how dark the skin is, which must move nobody's threshold.


def fit_normaliser(people: int, scores: Array, quality: Array, conditions: Array, sites: Array) -> Normaliser:
    """Maximum likelihood of a normal curve, from impostor trials: (n), (n, measures), (n, conditions) and (n).

    Each site has a level of its own. Otherwise, that web photos show the most turned heads and also the most varied
    people would pass for an effect of pose, and lower the threshold for every turned head at a door.
    """
    low, high = np.quantile(quality, _RANGE, axis=0)
    products = _products(quality.clip(low, high), conditions.clip(np.r_[low, 0], np.r_[high, 1]))
    site_flags = sites[:, None] == np.unique(sites)
    ridge = np.r_[
        0,  # The first product is the constant.
        np.full(products.shape[1] - 1, _RIDGE + _FEW_PEOPLE / people**2),
        np.full(site_flags.shape[1], _SITE_RIDGE),
    ]
    level, unit = scores.mean(), scores.std() + 1e-12
    centre, spread = map(_as_form, _most_likely((scores - level) / unit, np.c_[products, site_flags], ridge))
    # Back from standard scores to the fused ones.
    centre *= unit
    centre[0, 0] += level
    spread[0, 0] += np.log(unit)
    return Normaliser(centre=centre, spread=spread, low=low, high=high)


def _products(quality: Array, conditions: Array) -> Array:
    """(n, terms): each of `_TERMS`, for each trial."""
    ones, (rows, columns) = np.ones(len(quality)), np.nonzero(_TERMS)
    return np.c_[ones, quality][:, rows] * np.c_[ones, conditions][:, columns]


def _most_likely(scores: Array, terms: Array, ridge: Array) -> Array:
    """(2, terms): the weights that give each trial's mean, and those that give the log of its deviation."""

    def cost(flat: Array) -> tuple[float, Array]:
        weights = flat.reshape(2, -1)
        centre, log_spread = weights @ terms.T
        z = (scores - centre) * np.exp(-log_spread)
        misfit = np.mean(log_spread + z * z / 2)
        slopes = np.array([-z * np.exp(-log_spread), 1 - z * z]) @ terms / len(z)
        return misfit + np.sum(ridge * weights**2) / 2, (slopes + ridge * weights).ravel()

    return optimize.minimize(cost, np.zeros(2 * len(ridge)), jac=True, method="L-BFGS-B").x.reshape(2, -1)


def _as_form(weights: Array) -> Array:
    """The bilinear form of these weights of the products, with the sites' mean level in its constant."""
    of_products, of_sites = np.split(weights, [_TERMS.sum()])
    form = np.zeros(_TERMS.shape)
    form[_TERMS] = of_products
    form[0, 0] += of_sites.mean()
    return form
