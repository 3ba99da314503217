"""One protocol under one registration: tune on one group, test on the other, then swap."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.graphs.rules import equal_error_point
from edgeverify_export.graphs.tensor import Graph
from edgeverify_export.model.experts import Scorer, knee
from edgeverify_export.model.fusion import Fusion, fit_fusion, select_experts
from edgeverify_export.model.matcher import CLIENT_SAMPLES, template_share
from edgeverify_export.model.recipe import Expert
from edgeverify_export.model.spaces import Space, View, columns_of
from edgeverify_export.rates import Trials, equal_error, error_curve, error_rates
from edgeverify_export.study.grid import SELECT, Setup

_DET_POINTS = 60


@dataclass(frozen=True, eq=False)
class Group:
    samples: list[Array]
    """For each client, (samples, copies, features)."""
    probes: Array
    found: Array
    trials: Trials

    @cached_property
    def usable(self) -> Trials:
        """What can be fitted on. The rates themselves also count probes with no face."""
        return self.trials.only(self.found)

    @cached_property
    def templates(self) -> dict[str, Array]:
        return {
            "global": np.stack([each.mean((0, 1)) for each in self.samples]),
            "client": np.stack([each[: template_share(len(each))].mean((0, 1)) for each in self.samples]),
        }

    @cached_property
    def held_back(self) -> list[Array]:
        """For each client, the copies that set their own threshold; none if they have too few samples."""
        return [each[template_share(len(each)) :].reshape(-1, each.shape[-1]) for each in self.samples]

    def counted(self, scores: Array) -> Array:
        return np.where(self.found[:, None], scores, -np.inf)


@dataclass(frozen=True, kw_only=True)
class Tuned:
    """Everything that is fitted for one setup on one group."""

    scorers: dict[Expert, Scorer]
    fusion: Fusion
    threshold: float


@dataclass(frozen=True, kw_only=True)
class Result:
    """Rates in percent, each the mean over both ways round."""

    far: float
    frr: float
    evaluation_ter: float
    low: float
    high: float
    """A 95% interval of the total error rate, from resampling people."""
    experts: tuple[Expert, ...]
    det: Array

    @property
    def ter(self) -> float:
        return self.far + self.frr


@dataclass
class Findings:
    results: dict[tuple[Setup, str], Result] = field(default_factory=dict)
    """By setup and kind of threshold."""
    sigma_curves: dict[Expert, Array] = field(default_factory=dict)
    """(2, steps): the total error rate in percent at the evaluation and test stages."""
    scores: dict[str, Array] = field(default_factory=dict)
    """Each single expert's raw test scores, by group and name."""


@cache
def _client_threshold() -> OnnxNetwork:
    graph = Graph()
    return OnnxNetwork(
        graph.model(at=equal_error_point(graph.input("genuine", (None,)), graph.input("impostor", (None,))))
    )


class Fold:
    """Tuning on one group. Nothing here reads another group's labels."""

    def __init__(self, group: Group, spaces: Mapping[View, Space]) -> None:
        self.group, self._spaces, self._columns = group, spaces, columns_of(spaces)
        self._scorers: dict[tuple[Expert, bool], Scorer] = {}
        self._blocks: dict[object, Array] = {}
        self.sweeps: dict[Expert, list[tuple[Scorer, float, float]]] = {}

    def _block(self, expert: Expert, scorer: Scorer, group: Group, kind: str) -> Array:
        """`global` and `client` are the group's probes against those templates; the others set client thresholds."""
        key = expert, scorer.sigma, scorer.clients, id(group), kind
        if key not in self._blocks:
            columns = self._columns[expert.view]
            templates = group.templates["global" if kind == "global" else "client"][:, columns]
            if kind == "held_back":
                parts = [
                    # With the other clients as its cohort, a measure needs all their templates.
                    scorer(copies[:, columns], templates)[:, client]
                    if scorer.clients
                    else scorer(copies[:, columns], templates[[client]])[:, 0]
                    for client, copies in enumerate(group.held_back)
                    if len(copies)
                ]
                self._blocks[key] = np.concatenate(parts)
            else:
                self._blocks[key] = scorer((self.group if kind == "impostors" else group).probes[:, columns], templates)
        return self._blocks[key]

    def scores(self, scorers: Mapping[Expert, Scorer], group: Group, kind: str = "global") -> Array:
        return np.stack([self._block(expert, scorer, group, kind) for expert, scorer in scorers.items()], axis=-1)

    def _equal_error(self, scores: Array) -> tuple[float, float]:
        return equal_error(*self.group.trials.split(self.group.counted(scores)))

    def _scorer(self, expert: Expert, clients: bool) -> Scorer:
        if (expert, clients) not in self._scorers:
            scorer = Scorer(expert.measure, self._spaces[expert.view], clients=clients)
            if expert.measure in DIRECTIONAL:
                sweep = [(s, *self._equal_error(self._block(expert, s, self.group, "global"))) for s in scorer.sweep()]
                scorer = sweep[knee([error for *_, error in sweep])][0]
                if not clients:
                    self.sweeps[expert] = sweep
            self._scorers[expert, clients] = scorer
        return self._scorers[expert, clients]

    def tune(self, setup: Setup, experts: Sequence[Expert]) -> Tuned:
        scorers = {expert: self._scorer(expert, setup.cohort == "clients") for expert in experts}
        genuine, impostor = self.group.usable.split(self.scores(scorers, self.group))
        if setup.fusion == SELECT:

            def error(subset: list[int]) -> float:
                fusion = fit_fusion(setup.rule, genuine[:, subset], impostor[:, subset])
                return equal_error(fusion(genuine[:, subset]), fusion(impostor[:, subset]))[1]

            chosen = select_experts(len(experts), error)
            scorers = {experts[index]: scorers[experts[index]] for index in chosen}
            genuine, impostor = genuine[:, chosen], impostor[:, chosen]
        fusion = fit_fusion(setup.rule, genuine, impostor)
        return Tuned(
            scorers=scorers, fusion=fusion, threshold=self._equal_error(fusion(self.scores(scorers, self.group)))[0]
        )

    def margins(self, tuned: Tuned, group: Group, kind: str) -> Array:
        """(probes, clients): the fused score, less the threshold that applies."""
        fused = group.counted(tuned.fusion(self.scores(tuned.scorers, group, kind)))
        thresholds = np.full(len(group.samples), tuned.threshold, np.float32)
        if kind == "client":
            ends = np.cumsum([len(copies) for copies in group.held_back])
            genuine = np.split(tuned.fusion(self.scores(tuned.scorers, group, "held_back")), ends[:-1])
            impostors = tuned.fusion(
                self.scores(tuned.scorers, group, "client" if group is self.group else "impostors")
            )
            for client, own in enumerate(genuine):
                others = self.group.found & ((self.group.trials.probes != client) | (group is not self.group))
                if len(own):
                    thresholds[client] = _client_threshold()(genuine=own, impostor=impostors[others, client])[0]
        return fused - thresholds

    def sigma_curve(self, expert: Expert, test: Group) -> Array:
        def test_error(scorer: Scorer, threshold: float) -> float:
            scores = test.counted(self._block(expert, scorer, test, "global"))
            return sum(error_rates(*test.trials.split(scores), threshold))

        return 100 * np.array([(2 * error, test_error(scorer, at)) for scorer, at, error in self.sweeps[expert]]).T

    def forget_scores(self) -> None:
        self._blocks.clear()


def has_client_thresholds(groups: Sequence[Group]) -> bool:
    return all(any(len(samples) >= CLIENT_SAMPLES for samples in group.samples) for group in groups)


def run_experiment(
    groups: tuple[Group, Group], spaces: Mapping[View, Space], setups: Mapping[Setup, tuple[Expert, ...]]
) -> Findings:
    findings, folds, tests = Findings(), [Fold(group, spaces) for group in groups], groups[::-1]
    channel = None
    for setup, experts in setups.items():
        if setup.channel != channel:  # Memory then holds one channel's scores at a time.
            channel = setup.channel
            for fold in folds:
                fold.forget_scores()
        tuned = [fold.tune(setup, experts) for fold in folds]
        for kind in ("global", "client") if has_client_thresholds(groups) else ("global",):
            findings.results[setup, kind] = _result(folds, tuned, tests, kind)
        if not setup.fusion:
            for fold, each, test, name in zip(folds, tuned, tests, ("g2", "g1"), strict=True):
                label = "/".join(filter(None, (name, str(experts[0]), setup.cohort)))
                findings.scores[label] = test.counted(fold.scores(each.scorers, test)[..., 0])
            if setup.cohort == "world":
                curves = [fold.sigma_curve(experts[0], test) for fold, test in zip(folds, tests, strict=True)]
                findings.sigma_curves[experts[0]] = np.mean(curves, axis=0)
    return findings


def _result(folds: Sequence[Fold], tuned: Sequence[Tuned], tests: Sequence[Group], kind: str) -> Result:
    rates, evaluation, resampled, margins = [], [], [], []
    for fold, each, test in zip(folds, tuned, tests, strict=True):
        evaluation.append(sum(error_rates(*fold.group.trials.split(fold.margins(each, fold.group, kind)), 0)))
        margin = fold.margins(each, test, kind)
        margins.append(test.trials.split(margin))
        rates.append(error_rates(*margins[-1], 0))
        resampled.append(np.add(*test.trials.resampled_rates(margin >= 0)))
    far, frr = (100 * np.mean(rates, axis=0)).tolist()
    # Each group has people of its own, so their draws are paired at random.
    low, high = np.quantile(50 * (resampled[0] + resampled[1][::-1]), (0.025, 0.975)).tolist()
    curve = np.array(error_curve(*map(np.concatenate, zip(*margins, strict=True)))[1:], np.float32)
    return Result(
        far=far,
        frr=frr,
        evaluation_ter=100 * float(np.mean(evaluation)),
        low=low,
        high=high,
        experts=tuple(sorted({expert for each in tuned for expert in each.scorers})),
        det=curve[:, np.unique(np.geomspace(1, curve.shape[1], _DET_POINTS).astype(int)) - 1],
    )
