"""Fitting a fusion rule, and choosing which experts are worth fusing."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.decomposition import PCA
from sklearn.svm import LinearSVC

from edgeverify.base.arrays import Array
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.graphs.rules import RULES, min_max
from edgeverify_export.graphs.tensor import Graph, Tensor
from edgeverify_export.rates import equal_error


@cache
def _network(rule: str | None) -> OnnxNetwork:
    graph = Graph()
    low, high, weights = (graph.input(name, (None,)) for name in ("low", "high", "weights"))
    normalised = min_max(graph.input("scores", (None, None)), low, high)
    return OnnxNetwork(graph.model(fused=RULES[rule](normalised, weights) if rule else normalised))


@dataclass(frozen=True, eq=False)
class Fusion:
    rule: str
    low: Array
    high: Array
    weights: Array

    def tensor(self, scores: Tensor) -> Tensor:
        """Frozen into a larger graph."""
        low, high, weights = map(scores.graph.constant, (self.low, self.high, self.weights))
        return RULES[self.rule](min_max(scores, low, high), weights)

    def __call__(self, scores: Array) -> Array:
        """(…, experts) gives (…)."""
        flat = scores.reshape(-1, scores.shape[-1])
        (fused,) = _network(self.rule)(scores=flat, low=self.low, high=self.high, weights=self.weights)
        return fused.reshape(scores.shape[:-1])


def error_weights(genuine: Array, impostor: Array) -> Array:
    """The inverse of each expert's total error rate, which counts as at least half an error."""
    errors = [2 * equal_error(*pair)[1] for pair in zip(genuine.T, impostor.T, strict=True)]
    return 1 / np.maximum(errors, 0.5 / (len(genuine) + len(impostor)))


def pca_weights(genuine: Array, impostor: Array) -> Array:
    """The sum of the eigenvectors that keep 95% of the variance, each turned so that genuine scores are higher."""
    vectors = PCA(0.95, svd_solver="covariance_eigh").fit(np.r_[genuine, impostor].astype(float)).components_
    return np.where(vectors @ (genuine.mean(0) - impostor.mean(0)) < 0, -1, 1) @ vectors


def lda_weights(genuine: Array, impostor: Array) -> Array:
    """Fisher's direction, with both classes weighing the same. The ridge tames experts that are near copies."""
    within = sum(np.atleast_2d(np.cov(scores.T, bias=True)) for scores in (genuine, impostor))
    ridge = np.diag(np.diag(within) * 1e-2 + 1e-12)
    return np.linalg.solve(within + ridge, genuine.mean(0) - impostor.mean(0))


def svm_weights(genuine: Array, impostor: Array) -> Array:
    """The plane's direction. Its place is set afterwards, like any threshold."""
    labels = np.r_[np.ones(len(genuine)), np.zeros(len(impostor))]
    scores = np.r_[genuine, impostor]
    with warnings.catch_warnings(action="ignore"):
        return LinearSVC(class_weight="balanced", dual=False).fit(scores - scores.mean(0), labels).coef_[0]


_WEIGHTS = {"error": error_weights, "pca": pca_weights, "lda": lda_weights, "svm": svm_weights}
TRAINED = tuple(_WEIGHTS)


def fit_fusion(rule: str, genuine: Array, impostor: Array) -> Fusion:
    """From the scores of tuning trials, each (trials, experts)."""
    low = np.minimum(genuine.min(0), impostor.min(0))
    high = np.maximum(genuine.max(0), impostor.max(0))
    high = np.where(high > low, high, low + 1)
    weights = np.ones(len(low), np.float32)
    if rule in _WEIGHTS and len(low) > 1:
        weights = _WEIGHTS[rule](*(_network(None)(scores=each, low=low, high=high)[0] for each in (genuine, impostor)))
        weights = (weights / max(np.abs(weights).sum(), 1e-12)).astype(np.float32)
    return Fusion(rule, low, high, weights)


def select_experts(count: int, error: Callable[[list[int]], float], first: Sequence[int] | None = None) -> list[int]:
    """Sequential forward selection: add the expert that helps most, until none lowers the error by 2%."""
    chosen: list[int] = []
    best = np.inf
    while rest := [index for index in (range(count) if chosen or not first else first) if index not in chosen]:
        lowest, index = min((error([*chosen, index]), index) for index in rest)
        if not lowest < best * 0.98:
            break
        chosen, best = [*chosen, index], lowest
    return sorted(chosen)
