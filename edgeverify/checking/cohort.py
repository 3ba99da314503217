"""The door's own people as a cohort: a probe that resembles everyone here gets no credit for resembling one of them.

People who enrol through the same lens or against the same light share a look, and a stranger who stands there has it
too. Scores are in deviations of a stranger's score, so where nothing is shared they lie around 0.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from statistics import NormalDist

import numpy as np

from edgeverify.base.arrays import Array

COHORT = 100
"""At most this many others count: those enrolled just before and after, who were likeliest enrolled the same way."""
_FREE, _SHARE, _MOST = 0.8, 0.7, 3.5
"""Of what a look adds to a score, the first is left alone, and the second is the share of the rest that goes.

Not all of it, as a strong look also narrows the strangers' spread. Never more than the third, which limits what someone
loses by being enrolled under three or more names.
"""
_DOUBT = 0.6
"""Over the root of their number, this is added to the look that a few people show."""
_BENEFIT = 1.0
"""A probe that shows a little less of a look than all the templates do is taken to have it, by up to this much."""
_CORES = {2: -0.8, 4: 0.4}
"""So many people nearest to the claimed one are a circle's core. Their look is at most their likeness plus this."""
_CHANCE = 1.0
"""A core is this much more alike than people here usually are, by chance alone."""
_BELONGS = 0.7
"""Others join a circle if they have this share of the core's likeness."""
_LOWEST = -10
"""Stands in for a score that is no number."""


def window(place: int, people: int) -> range:
    """The places, in the order of enrolment, of someone and their cohort."""
    start = max(0, min(place - COHORT // 2, people - COHORT - 1))
    return range(start, min(start + COHORT + 1, people))


@dataclass(frozen=True, eq=False)
class Circle:
    """For each claimed person, the others who may share a look with them."""

    members: Array
    """(claimed, people)."""
    weakest: Array | float = -np.inf
    strongest: Array | float = np.inf
    """(claimed): the least and the most that their templates show such a look to add."""

    def look(self, scores: Array) -> Array:
        """(probes, claimed): the probe's mean score against the members, but for the highest, who may be a twin."""
        counts = self.members.sum(1)
        highest = np.where(self.members, scores[:, None], _LOWEST).max(2)
        others = scores @ self.members.T.astype(np.float32) - highest + _expected_highest()[counts]
        shown = others / np.maximum(counts - 1, 1)
        shown = np.minimum(np.maximum(shown, np.minimum(shown + _BENEFIT, self.weakest)), self.strongest)
        return np.where(counts > 1, shown + _DOUBT / np.sqrt(np.maximum(counts, 1)), 0)


@dataclass(frozen=True, eq=False)
class Cohort:
    likeness: Array
    """(people, people): the templates' scores against each other."""
    claimed: Array
    """The places of those whose scores are wanted."""
    others: Array
    """(claimed, people): who is in each one's cohort."""

    @classmethod
    def of(cls, likeness: Array, claimed: range) -> "Cohort":
        """`likeness` is of people in the order of their enrolment."""
        likeness, others = likeness.clip(_LOWEST), np.zeros((len(claimed), len(likeness)), bool)
        for row, place in zip(others, claimed, strict=True):
            near = window(place, len(likeness))
            row[near.start : near.stop], row[place] = True, False
        return cls((likeness + likeness.T) / 2, np.array(claimed), others)

    def without(self, place: int) -> "Cohort":
        """As if this person were a stranger to everyone else."""
        return replace(self, others=self.others & (np.arange(len(self.likeness)) != place))

    def tightened(self, scores: Array) -> Array:
        """Scores against all the people, (probes, people), give those against the claimed. None ever rises."""
        finite = scores.clip(_LOWEST)
        look = np.max([circle.look(finite) for circle in self._circles], axis=0)
        return scores[:, self.claimed] - (_SHARE * (look - _FREE)).clip(0, _MOST).astype(np.float32)

    @cached_property
    def _circles(self) -> list[Circle]:
        """Everyone; and, as a few who enrolled at the door would be lost among many from photos, those few."""
        few = [self._nearest(size, lift) for size, lift in _CORES.items() if size < len(self.likeness)]
        return [Circle(self.others, weakest=self._usual), *few]

    @cached_property
    def _usual(self) -> Array:
        """(claimed): the mean likeness of the pairs in each one's cohort, or 0 if it has none."""
        others, counts = self.others.astype(np.float32), self.others.sum(1)
        between = self.likeness - np.diag(self.likeness.diagonal())
        return ((others @ between) * others).sum(1) / np.maximum(counts * (counts - 1), 1)

    def _nearest(self, size: int, lift: float) -> Circle:
        # The nearest are like the claimed person even by chance. Only a shared look makes them like each other too.
        own = np.where(self.others, self.likeness[self.claimed], -np.inf)
        core = np.argsort(-own, axis=1)[:, :size]
        first, second = np.triu_indices(size, 1)
        level = np.median(self.likeness[core[:, first], core[:, second]], axis=1)
        members = (self.likeness[core].sum(1) + own) / (size + 1) > _BELONGS * level[:, None]
        np.put_along_axis(members, core, True, axis=1)
        whole = self.others.sum(1, keepdims=True) >= size
        beyond_chance = 2 * (level - self._usual - _CHANCE)
        return Circle(members & self.others & whole, strongest=np.minimum(level + lift, self._usual + beyond_chance))


@cache
def _expected_highest() -> Array:
    """By their number, about how high the highest of some normal scores is (Blom). Leaving it out costs a mean that."""
    return np.array([0, *(NormalDist().inv_cdf((n - 0.375) / (n + 0.25)) for n in range(1, COHORT + 1))], np.float32)
