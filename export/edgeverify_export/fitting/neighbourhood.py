"""The shipped cohort: mixtures of `world` faces, and what lying near them must cost a score."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.conditions.doors import AnyDoor
from edgeverify_export.data.extract import Variant
from edgeverify_export.data.people import number_people
from edgeverify_export.fitting.features import at_fitting_doors, features_of
from edgeverify_export.fitting.sites import Site
from edgeverify_export.fitting.tuning import site_scores
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.model.matcher import NEIGHBOURS, Matcher, Neighbourhood
from edgeverify_export.model.spaces import mixtures

LEAST_IN_MIXTURE = 10
"""People."""
_MOST_MIXTURES = 768
_COST = 1.0
"""For each unit of crowding, the probe and the template each lose this much of a cosine."""


def with_neighbourhood(matcher: Matcher, extractor: Bundle, world: Sequence[Row], sites: Sequence[Site]) -> Matcher:
    """In the space of the weightiest expert that can accept alone. Too few people to mix leave the matcher as it is."""
    weights = dict(zip(matcher.scorers, matcher.fusion.weights.tolist(), strict=True))
    view = max(weights, key=lambda expert: (expert.measure not in DIRECTIONAL, weights[expert])).view
    spaces, people = {view: matcher.spaces[view]}, number_people(world)
    clusters = min(_MOST_MIXTURES, int(people.max() + 1) // LEAST_IN_MIXTURE)
    if clusters < 2 * NEIGHBOURS:
        return matcher
    parts = [(people, features_of(extractor, spaces, world, Variant(door=at), "mixing")) for at in (None, AnyDoor())]
    parts += [(people[places], there) for places, there in at_fitting_doors(extractor, spaces, world)]
    values = np.concatenate([each.values[each.found, 0] for _, each in parts])
    values /= np.linalg.norm(values, axis=1, keepdims=True).clip(1e-12)
    mixed = mixtures(values, np.concatenate([who[each.found] for who, each in parts]), clusters, LEAST_IN_MIXTURE)
    if len(mixed) < NEIGHBOURS:
        return matcher
    weight = _COST * _spread(matcher, sites) / _cosine_spread(values)
    return replace(matcher, neighbourhood=Neighbourhood(view=view, mixtures=mixed, weight=weight))


def _spread(matcher: Matcher, sites: Sequence[Site]) -> float:
    """The usual deviation of strangers' fused scores."""
    scored = ((site_scores(matcher, site, site.templates(matcher.enrol_graph())), site.trials) for site in sites)
    return float(np.median([scores[trials.impostor].std() for scores, trials in scored]))


def _cosine_spread(values: Array) -> float:
    return float(np.sum(values * np.random.default_rng(0).permutation(values), axis=1).std())
