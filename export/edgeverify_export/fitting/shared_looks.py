"""The thresholds that are needed where people enrol and are checked through the same lens, light or cover."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.bundle.engine import as_probes
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify.checking.cohort import Cohort
from edgeverify_export.fitting.sites import LEAST_PEOPLE, Site
from edgeverify_export.fitting.thresholds import RATES, tail
from edgeverify_export.fitting.tuning import site_scores
from edgeverify_export.model.matcher import Matcher

HOUSEHOLD = 5
_TOGETHER, _ALONE = 3, 20
"""The simulated doors are as bad as their kinds get. At the worst, the rate may be exceeded this many times: with a
household enrolled; and with one person, who has no cohort but the shipped one."""

Cells = dict[tuple[object, str], list[tuple[Array, int]]]
"""By door and kind of enrolment: each data set's impostor scores, and how many people they are against."""


def needed_at_doors(matcher: Matcher, sites: Sequence[Site]) -> Array:
    """For each rate, the threshold that the worst of the simulated doors needs."""
    alone: Cells = defaultdict(list)
    together: Cells = defaultdict(list)
    enrol, score = matcher.enrol_graph(), OnnxNetwork(matcher.score_graph())
    for site in sites:
        templates = site.templates(enrol)
        scores, (features, quality) = site_scores(matcher, site, templates), as_probes(templates)
        (likeness,) = score(features=features, quality=quality, templates=templates)
        for kind in dict.fromkeys(site.kinds):
            own = np.flatnonzero(np.array(site.kinds) == kind)
            alone[site.door, kind].append((scores[:, own][site.trials.impostor[:, own]], len(own)))
            together[site.door, kind] += [(each, HOUSEHOLD) for each in _in_households(site, own, scores, likeness)]
    return np.maximum(_eased(_worst(together), _TOGETHER), _eased(_worst(alone), _ALONE))


def _eased(thresholds: Array, times: float) -> Array:
    """For each rate, the threshold of this many times that rate."""
    return np.interp(-np.log(RATES * times), -np.log(RATES), thresholds, left=-np.inf)


def _in_households(site: Site, templates: Array, scores: Array, likeness: Array) -> Iterator[Array]:
    """The scores of strangers, against a few of these templates at a time."""
    for start in range(0, len(templates) - HOUSEHOLD + 1, HOUSEHOLD):
        members = templates[start : start + HOUSEHOLD]
        strangers = site.trials.impostor[:, members].all(axis=1)
        cohort = Cohort.of(likeness[np.ix_(members, members)], range(HOUSEHOLD))
        yield cohort.tightened(scores[np.ix_(strangers, members)]).ravel()


def _worst(cells: Cells) -> Array:
    impostors, people = [], []
    for parts in cells.values():
        if (count := sum(enrolled for _, enrolled in parts)) >= LEAST_PEOPLE:
            impostors.append(np.concatenate([scores for scores, _ in parts]))
            people.append(count)
    return tail(impostors, people).max(axis=0) if impostors else np.full(len(RATES), np.finfo(np.float32).min)
