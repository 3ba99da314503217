"""Projections against oracles, and the study against the bundles that its recipes become."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg, stats
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA

from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.data.extract import Chunk
from edgeverify_export.graphs.channels import CHANNELS
from edgeverify_export.graphs.measures import MEASURES
from edgeverify_export.graphs.rules import RULES
from edgeverify_export.graphs.tensor import Graph
from edgeverify_export.model.experts import Scorer
from edgeverify_export.model.fusion import Fusion
from edgeverify_export.model.matcher import Client, Matcher
from edgeverify_export.model.recipe import Expert, Recipe
from edgeverify_export.model.spaces import MIN_MIXTURE, _cohort, channel_tensors, embed_graph, fit_spaces, run_on
from edgeverify_export.rates import Trials
from edgeverify_export.study.experiment import Fold, Group, run_experiment
from edgeverify_export.study.grid import SELECT, Setup

VIEWS = [("neural", "pca"), ("neural", "lda"), ("neural+learned", "lda"), ("neural+learned", "lda2")]
EXPERTS = tuple(Expert("neural", space, measure) for space in ("pca", "lda") for measure in MEASURES)


def embeddings(seed, people, samples):
    """Made-up outputs of both networks, and whose they are."""
    random, owners = np.random.default_rng(seed), np.repeat(np.arange(people), samples)
    values = random.normal(size=(people, 256))[owners] + random.normal(size=(len(owners), 256)) * np.tile((0.6, 2), 128)
    values = (values * np.tile(0.93 ** np.arange(128), 2)).astype(np.float32)[:, None]
    sources = {"sface": values[..., :128], "learned": values[..., 128:]}
    everyone = np.ones(len(owners), bool)
    return Chunk(found=everyone, enrollable=everyone, quality=np.zeros(0), sources=sources), owners


def project(spaces, chunk):
    return next(run_on(embed_graph(spaces), [chunk]))[1]


@pytest.fixture(scope="module")
def spaces():
    chunk, owners = embeddings(0, 60, 6)
    experts = tuple(Expert(*view, "euclidean") for view in VIEWS)
    recipe = Recipe(experts=experts, pca_dimensions=16, lda_dimensions=10, shrinkage=1e-6)
    return fit_spaces(recipe, lambda: [chunk], owners, chunk.found)


def group(spaces, seed):
    chunk, owners = embeddings(seed, 15, 12)
    features, probing = project(spaces.values(), chunk), np.arange(len(owners)) % 12 >= 5
    samples = list(features[~probing].reshape(15, 5, 1, -1))
    return Group(samples, features[probing, 0], chunk.found[probing], Trials(owners[probing], np.arange(15)))


def test_pca_and_lda_agree_with_scikit_learn_and_scipy(spaces):
    chunk, owners = embeddings(0, 60, 6)
    values = chunk.sources["sface"][:, 0].astype(float)
    reduced = PCA(16, svd_solver="full").fit_transform(values / np.linalg.norm(values, axis=1, keepdims=True))
    means = reduced.reshape(60, 6, -1).mean(1)[owners]
    directions = linalg.eigh(np.cov(means.T), np.cov((reduced - means).T, bias=True))[1][:, -10:]
    for kind, expected in (("pca", reduced), ("lda", reduced @ directions)):
        assert pdist(project([spaces["neural", kind]], chunk)[:, 0]) == pytest.approx(pdist(expected), rel=0.01)


def test_the_cohort_holds_only_mixtures():
    """Each person is an axis, so a member of the cohort shows who is in it. Four loners make clusters of one."""
    people = np.repeat(np.arange(60), 2)
    values = np.c_[np.eye(60), np.r_[np.repeat((0, 50), 28), 300, 600, 900, 1200]][people]
    shares = _cohort(values, people)[:, :60]
    assert len(shares) > 1 and shares.max() <= 1 / MIN_MIXTURE


@pytest.mark.parametrize("channel", ["intensity", "red", "green", "blue", "rgb"])
def test_pixel_channels_are_equalised(channel):
    crop = np.random.default_rng(0).integers(40, 90, (2, 64, 49, 3), np.uint8)
    planes = {
        "intensity": [crop.mean(-1).round()],
        "red": [crop[..., 2]],
        "green": [crop[..., 1]],
        "blue": [crop[..., 0]],
    }
    planes["rgb"] = planes["red"] + planes["green"] + planes["blue"]
    expected = np.hstack([stats.rankdata(plane.reshape(2, -1), "max", axis=1) / (64 * 49) for plane in planes[channel]])
    graph = Graph()
    network = OnnxNetwork(graph.model(values=channel_tensors(graph, [channel])[channel]))
    assert network(**{CHANNELS[channel].source: crop})[0] == pytest.approx(expected, abs=1e-6)


SETUPS = {
    **{Setup(*view, "euclidean"): (Expert(*view, "euclidean"),) for view in VIEWS},
    **{Setup("neural", "lda", measure): (Expert("neural", "lda", measure),) for measure in MEASURES},
    **{Setup("neural", "pca+lda", "", rule): EXPERTS for rule in (*RULES, SELECT)},
}


@pytest.mark.parametrize("kind", ["global", "client"])
@pytest.mark.parametrize("setup", SETUPS, ids=str)
def test_a_bundles_graphs_score_as_the_study_does(spaces, setup, kind):
    fold, test = Fold(group(spaces, 1), spaces), group(spaces, 2)
    tuned = fold.tune(setup, SETUPS[setup])
    matcher = Matcher(scorers=tuned.scorers, fusion=tuned.fusion)
    if kind == "client":
        impostors = group(matcher.spaces, 1).probes
        matcher = replace(matcher, client=Client(impostors=impostors, default=tuned.threshold, at_equal_error=True))
    board, graphs = group(matcher.spaces, 2), {name: OnnxNetwork(model) for name, model in matcher.graphs().items()}
    enrolled = [graphs["enrol.onnx"](features=each, quality=np.zeros((5, 4), np.float32))[0] for each in board.samples]
    (scores,) = graphs["score.onnx"](features=board.probes, templates=np.stack(enrolled))
    assert scores - tuned.threshold * (kind == "global") == pytest.approx(fold.margins(tuned, test, kind), abs=2e-3)


def test_too_few_samples_get_the_global_threshold(spaces):
    one = np.ones(1, np.float32)
    matcher = Matcher(
        scorers={EXPERTS[0]: Scorer("euclidean", spaces[VIEWS[0]])}, fusion=Fusion("sum", 0 * one, one, one)
    )
    people = group(matcher.spaces, 1)
    client = Client(impostors=people.probes, default=7, at_equal_error=False)
    enrol = OnnxNetwork(replace(matcher, client=client).enrol_graph())
    offsets = [enrol(features=people.samples[0][:n], quality=np.zeros((n, 4), np.float32))[0][-1] for n in (1, 4, 5)]
    assert offsets[:2] == [7, 7] and offsets[2] < 0


def shuffled(people):
    return replace(people, trials=Trials(np.random.default_rng(0).permutation(people.trials.probes), np.arange(15)))


def test_the_test_labels_change_no_fitted_value(spaces):
    setup, outcomes = Setup("neural", "pca+lda", "", SELECT), []
    for test in (group(spaces, 2), shuffled(group(spaces, 2))):
        fold = Fold(group(spaces, 1), spaces)
        tuned = fold.tune(setup, EXPERTS)
        outcomes.append([fold.margins(tuned, test, kind) for kind in ("global", "client")])
    assert np.array_equal(*outcomes)


def test_shuffled_labels_give_a_total_error_near_100(spaces):
    groups, setups = (group(spaces, 1), group(spaces, 2)), {Setup("neural", "pca+lda", "", "lda"): EXPERTS}
    assert all(result.ter < 60 for result in run_experiment(groups, spaces, setups).results.values())
    results = run_experiment(tuple(map(shuffled, groups)), spaces, setups).results.values()
    assert [result.ter for result in results] == pytest.approx([100, 100], abs=12)
