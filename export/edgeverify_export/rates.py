"""Error rates, their bounds and their tails. Everything here sees only scores; a failed capture is −∞."""

import bisect
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, stats

from edgeverify.base.arrays import Array

_RESAMPLES = 1000


def error_rates(genuine: Array, impostor: Array, threshold: float) -> tuple[float, float]:
    """The false match and false non-match rates. With no trials, a rate is NaN."""
    return _share(impostor >= threshold), _share(~(genuine >= threshold))


def _share(flags: Array) -> float:
    return np.count_nonzero(flags) / flags.size if flags.size else float("nan")


def error_curve(genuine: Array, impostor: Array) -> tuple[Array, Array, Array]:
    """Rising thresholds, with the FMR and FNMR at each. Only the genuine scores are corners worth having."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    thresholds = np.unique(genuine[np.isfinite(genuine)])
    fmr = 1 - np.searchsorted(impostor, thresholds) / len(impostor)
    return thresholds, fmr, np.searchsorted(genuine, thresholds) / len(genuine)


def equal_error(genuine: Array, impostor: Array) -> tuple[float, float]:
    """The threshold at which the two rates are closest, midway between two scores, and their mean there."""
    genuine, impostor = np.sort(genuine), np.sort(impostor)
    scores = np.r_[genuine, impostor[-max(1000, len(impostor) * 3 // 4) :]]
    scores = np.unique(scores[np.isfinite(scores)]).astype(float)
    if len(scores) < 2:
        return float("inf"), 0.5
    thresholds = (scores[1:] + scores[:-1]) / 2

    def rates(index: int) -> tuple[float, float]:
        at = thresholds[index].astype(genuine.dtype)
        return 1 - np.searchsorted(impostor, at) / len(impostor), np.searchsorted(genuine, at) / len(genuine)

    crossing = bisect.bisect_left(range(len(thresholds)), 0, key=lambda index: -np.subtract(*rates(index)))
    nearby = {max(crossing - 1, 0), min(crossing, len(thresholds) - 1)}
    best = min(nearby, key=lambda index: (abs(np.subtract(*rates(index))), sum(rates(index))))
    return float(thresholds[best]), float(sum(rates(best)) / 2)


def threshold_at(impostor: Array, rate: float) -> float:
    """The lowest threshold at which these scores show at most this rate."""
    allowed = min(int(rate * len(impostor) + 1e-9), len(impostor) - 1)
    return float(np.nextafter(np.partition(impostor, -allowed - 1)[-allowed - 1], np.inf, dtype=impostor.dtype))


def binomial_bound(errors: int | Array, trials: int) -> Array:
    """The 95% upper bound on a rate, if the trials were independent (Clopper and Pearson)."""
    return np.where(np.less(errors, trials), stats.beta.ppf(0.95, errors + 1, np.maximum(trials - errors, 1)), 1.0)


def lowest_supported_rate(trials: int) -> float:
    """What this many independent trials show, with 95% confidence, if none is an error: the rule of three."""
    return min(1.0, 3 / max(trials, 1))


@dataclass(frozen=True)
class Rate:
    errors: int
    trials: int
    low: float
    high: float
    """A 95% interval."""

    @property
    def value(self) -> float:
        return self.errors / self.trials if self.trials else float("nan")

    def to_json(self) -> dict[str, float | None]:
        return {"rate": self.value if self.trials else None} | vars(self)


@dataclass(frozen=True)
class Trials:
    """Who was tried against whom. People are numbered, in one series for both axes."""

    probes: Array
    templates: Array
    tried: Array | None = None
    """(probes, templates): the pairs that count, if not all do."""

    @cached_property
    def genuine(self) -> Array:
        same = self.probes[:, None] == self.templates
        return same if self.tried is None else same & self.tried

    @cached_property
    def impostor(self) -> Array:
        others = self.probes[:, None] != self.templates
        return others if self.tried is None else others & self.tried

    def split(self, scores: Array) -> tuple[Array, Array]:
        return scores[self.genuine], scores[self.impostor]

    def only(self, probes: Array, templates: Array | bool = True) -> "Trials":
        chosen = probes[:, None] & np.broadcast_to(templates, self.templates.shape)
        return Trials(self.probes, self.templates, chosen if self.tried is None else chosen & self.tried)

    def pairs(self, scores: Array) -> Array:
        """The highest impostor score of each pair of people: the nearest thing here to independent trials."""
        people = max(self.probes.max(), self.templates.max()) + 1
        rows, columns = np.nonzero(self.impostor)
        first, second = self.probes[rows], self.templates[columns]
        _, pair = np.unique(np.minimum(first, second) * people + np.maximum(first, second), return_inverse=True)
        highest = np.full(pair.max(initial=-1) + 1, -np.inf, scores.dtype)
        np.maximum.at(highest, pair, scores[rows, columns])
        return highest

    @cached_property
    def _draws(self) -> Array:
        """(resamples, people): how often each person is drawn."""
        people = max(self.probes.max(initial=0), self.templates.max(initial=0)) + 1
        return np.random.default_rng(0).poisson(1, (_RESAMPLES, people)).astype(np.float32)

    def _resampled(self, flags: Array, *, paired: bool) -> Array:
        if not paired:
            return self._draws[:, self.templates] @ flags.sum(0, dtype=np.float32)
        rows, columns = np.nonzero(flags)
        shape = self._draws.shape[1], len(self.templates)
        counts = sparse.csr_array((np.ones(len(rows), np.float32), (self.probes[rows], columns)), shape)
        return ((self._draws @ counts) * self._draws[:, self.templates]).sum(1)

    @cached_property
    def _totals(self) -> tuple[Array, Array]:
        return self._resampled(self.impostor, paired=True).clip(1), self._resampled(self.genuine, paired=False).clip(1)

    def resampled_rates(self, accepted: Array) -> tuple[Array, Array]:
        """The FMR and FNMR of each resampling of the people."""
        false_matches = self._resampled(accepted & self.impostor, paired=True)
        false_non_matches = self._resampled(~accepted & self.genuine, paired=False)
        impostor_trials, genuine_trials = self._totals
        return false_matches / impostor_trials, false_non_matches / genuine_trials

    def rates(self, accepted: Array) -> tuple[Rate, Rate]:
        """The FMR and FNMR, with intervals from resampling people, never narrower above than the binomial bound."""
        rates = []
        errors = accepted & self.impostor, ~accepted & self.genuine
        for wrong, tried, draws in zip(
            errors, (self.impostor, self.genuine), self.resampled_rates(accepted), strict=True
        ):
            count, trials = int(wrong.sum()), int(tried.sum())
            low, high = np.quantile(draws, (0.025, 0.975)).tolist()
            rates.append(Rate(count, trials, low, max(high, float(binomial_bound(count, trials)))))
        return rates[0], rates[1]
