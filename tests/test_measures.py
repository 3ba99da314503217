"""Every measure and fusion rule against an oracle that shares no code with its graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.svm import SVC

from edgeverify_export.graphs.measures import DIRECTIONAL, MEASURES
from edgeverify_export.model.experts import Scorer, knee
from edgeverify_export.model.fusion import Fusion, error_weights, fit_fusion, select_experts
from edgeverify_export.model.spaces import Linear, Space

SIZE = 6


def draw(seed):
    random = np.random.default_rng(seed)
    probes, templates, cohort = (random.normal(size=(n, SIZE)).astype(np.float32) for n in (7, 5, 9))
    covariance = np.cov(random.normal(size=(40, SIZE)).T)
    space = Space(parts={"intensity": Linear(np.zeros(SIZE), np.eye(SIZE))}, cohort=cohort, covariance=covariance)
    return probes, templates, space


def by_the_paper(probe, template, others, covariance):
    gradient = sum(multivariate_normal(other, covariance).pdf(probe) * (other - template) for other in others)
    gradient = np.linalg.solve(covariance, gradient)
    return -abs((probe - template) @ gradient) / np.linalg.norm(gradient)


PLAIN = {
    "euclidean": lambda a, b: -cdist(a, b),
    "city_block": lambda a, b: -cdist(a, b, "cityblock"),
    "chebyshev": lambda a, b: -cdist(a, b, "chebyshev"),
    "canberra": lambda a, b: -cdist(a, b, "canberra"),
    "chi_squared": lambda a, b: -cdist(a, b, lambda x, y: np.sum((x - y) ** 2 / (abs(x) + abs(y)))),
    "normalised_correlation": lambda a, b: 1 - cdist(a, b, "cosine"),
    "correlation_coefficient": lambda a, b: 1 - cdist(a, b, "correlation"),
}


def test_every_measure_has_an_oracle():
    assert {*PLAIN, *DIRECTIONAL} == set(MEASURES)


@pytest.mark.parametrize("measure", PLAIN)
@given(seed=st.integers(0, 10**6))
def test_plain_measures(measure, seed):
    probes, templates, space = draw(seed)
    assert Scorer(measure, space)(probes, templates) == pytest.approx(PLAIN[measure](probes, templates), abs=1e-4)


@pytest.mark.parametrize("measure", DIRECTIONAL)
@pytest.mark.parametrize("clients", [False, True])
@pytest.mark.parametrize("sigma", [0.7, 30.0])
def test_gradient_direction(measure, clients, sigma):
    probes, templates, space = draw(1)
    covariance = sigma * (np.eye(SIZE) if measure == "gradient_direction" else space.covariance)
    expected = [
        [
            by_the_paper(x, t, np.delete(templates, i, 0) if clients else space.cohort, covariance)
            for i, t in enumerate(templates)
        ]
        for x in probes
    ]
    assert Scorer(measure, space, sigma, clients)(probes, templates) == pytest.approx(np.array(expected), abs=2e-3)


@pytest.mark.parametrize("measure", MEASURES)
@given(seed=st.integers(0, 10**6))
def test_nothing_is_more_like_a_template_than_itself(measure, seed):
    probes, templates, space = draw(seed)
    scores = Scorer(measure, space)(np.r_[templates[:1], probes], templates[:1])[:, 0]
    assert scores[0] >= scores.max() - 1e-4


@pytest.mark.parametrize("measure", MEASURES)
def test_zeros_and_far_probes_give_numbers(measure):
    probes, templates, space = draw(0)
    probes[0], probes[1], templates[0] = 0, probes[1] * 1e4, 0
    assert np.isfinite(Scorer(measure, space, 1e-3)(probes, templates)).all()


def test_opposite_vectors_do_not_correlate():
    _, templates, space = draw(0)
    assert Scorer("normalised_correlation", space)(-templates, templates).diagonal() == pytest.approx(-1)


def test_the_knee_is_the_first_point_near_the_lowest():
    assert knee([0.3, 0.2, 0.101, 0.1, 0.1]) == 2


@pytest.mark.parametrize("experts", [1, 4, 5])
@pytest.mark.parametrize(
    ("rule", "oracle"),
    {
        "sum": np.sum,
        "product": lambda s, axis: np.prod(s.clip(0, 1), axis),
        "min": np.min,
        "max": np.max,
        "median": np.median,
    }.items(),
)
def test_fixed_rules(rule, oracle, experts):
    scores = np.random.default_rng(0).uniform(-3, 5, (20, experts)).astype(np.float32)
    ones = np.ones(experts, np.float32)
    assert Fusion(rule, -2 * ones, 4 * ones, ones)(scores) == pytest.approx(oracle((scores + 2) / 6, -1), abs=1e-5)


@pytest.fixture
def trials():
    """Genuine and impostor scores of a good expert, a weak one and a useless one, and both after min-max."""
    random = np.random.default_rng(0)
    genuine, impostor = (random.normal(mean, (1, 2, 1), (1500, 3)).astype(np.float32) for mean in ((3, 2, 0), 0))
    both = np.r_[genuine, impostor]
    return genuine, impostor, (both - both.min(0)) / np.ptp(both, axis=0)


@pytest.mark.parametrize("rule", ["lda", "svm", "pca"])
def test_trained_weights(rule, trials):
    genuine, impostor, scaled = trials
    if rule == "pca":
        vectors = np.linalg.eigh(np.cov(scaled.T))[1].T
        expected = sum(v * np.sign(v @ (scaled[:1500].mean(0) - scaled[1500:].mean(0))) for v in vectors)
    else:
        oracle = LinearDiscriminantAnalysis() if rule == "lda" else SVC(kernel="linear")
        expected = oracle.fit(scaled, np.arange(3000) < 1500).coef_[0]
    fusion = fit_fusion(rule, genuine, impostor)
    assert fusion.weights == pytest.approx(expected / abs(expected).sum(), abs=0.02)
    assert fusion(genuine) == pytest.approx(scaled[:1500] @ fusion.weights, abs=1e-5)


def test_error_weights_are_inverse_errors_with_a_floor():
    genuine = np.array([[5, 5], [6, 6], [7, 7], [8, 0.5]])
    impostor = np.array([[1, 1], [2, 2], [3, 3], [4, 5.5]])
    assert error_weights(genuine, impostor) == pytest.approx([16, 2])


def test_selection_stops_when_nothing_helps():
    gains = [0.0, 0.5, 0.001, 0.2]
    assert select_experts(4, lambda subset: 1 - sum(gains[index] for index in subset)) == [1, 3]
