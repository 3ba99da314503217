"""The matcher: a fitted recipe, and the three graphs that it becomes: embed, enrol and score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.quality import QUALITY_FACTORS
from edgeverify_export.graphs.rules import equal_error_point, impostor_edge
from edgeverify_export.graphs.tensor import INT64, Graph, Tensor, at_least, integers, join, mean, stack, unit
from edgeverify_export.model.experts import Scorer
from edgeverify_export.model.fusion import Fusion
from edgeverify_export.model.recipe import Expert
from edgeverify_export.model.spaces import Space, View, columns_of, embed_graph

CLIENT_SAMPLES = 5
"""A client-specific threshold needs this many: two fifths make the template, and the rest set the threshold."""
CONDITIONS = len(QUALITY_FACTORS) + 1
"""What a template says of its samples: their mean quality, and one over their number."""
NEIGHBOURS = 8


def template_share(samples: int) -> int:
    return samples * 2 // CLIENT_SAMPLES if samples >= CLIENT_SAMPLES else samples


@dataclass(frozen=True, kw_only=True)
class Client:
    """How a template gets an offset of its own."""

    impostors: Array
    """(n, features)."""
    default: float
    """The offset of someone with too few samples."""
    at_equal_error: bool


@dataclass(frozen=True, kw_only=True)
class Normaliser:
    """Where impostor scores lie, and the log of how widely, given the quality of the probe and of the template."""

    centre: Array
    spread: Array
    """Each a bilinear form: [1, probe's quality] × this × [1, template's conditions]."""
    low: Array
    high: Array
    """The range of quality that was seen. Beyond it, nothing is extrapolated."""

    def tensor(self, scores: Tensor, quality: Tensor, conditions: Tensor) -> Tensor:
        def with_one(values: Tensor, low: Array, high: Array) -> Tensor:
            return at_least(values, low).op("Min", high).op("Pad", integers(0, 1, 0, 0), 1)

        probe = with_one(quality, self.low, self.high)
        template = with_one(conditions, np.r_[self.low, 0], np.r_[self.high, 1]).T
        return (scores - probe @ self.centre @ template) / (probe @ self.spread @ template).op("Exp")


@dataclass(frozen=True, kw_only=True)
class Neighbourhood:
    """The shipped cohort. A face that lies among many others, by its looks or by its lens, scores high against them."""

    view: View
    mixtures: Array
    """(n, the view's features): each the mean of many people."""
    weight: float
    """What a score loses for each unit of the probe's crowding, and of the template's."""

    def crowding(self, features: Tensor) -> Tensor:
        """(faces, the view's features) gives (faces, 1): how far each reaches along its nearest mixtures."""
        reach = unit(features) @ self.mixtures.T.astype(np.float16)
        return mean(features.graph.op("TopK", reach, integers(NEIGHBOURS), outputs=2)[0], keep=True)


@dataclass(frozen=True, kw_only=True)
class Veto:
    """Keeps the gradient direction from accepting alone: the other experts must at least not object."""

    fusion: Fusion
    floor: float
    ceiling: float
    """The highest score when they do."""


@dataclass(frozen=True, kw_only=True)
class Matcher:
    """A template is the mean features, then its conditions, then its offset."""

    scorers: dict[Expert, Scorer]
    fusion: Fusion
    client: Client | None = None
    neighbourhood: Neighbourhood | None = None
    normaliser: Normaliser | None = None
    veto: Veto | None = None

    @cached_property
    def spaces(self) -> dict[View, Space]:
        return {expert.view: scorer.space for expert, scorer in self.scorers.items()}

    @property
    def size(self) -> int:
        return sum(space.size for space in self.spaces.values())

    def _part(self, features: Tensor, view: View) -> Tensor:
        columns = columns_of(self.spaces)[view]
        return features.slice(columns.start, columns.stop)

    def _expert_scores(self, probes: Tensor, templates: Tensor) -> Tensor:
        """(probes, people, experts)."""
        scorers = self.scorers.items()
        return stack([each.tensor(self._part(probes, e.view), self._part(templates, e.view)) for e, each in scorers])

    def enrol_graph(self) -> bytes:
        graph = Graph()
        features = graph.input("features", (None, None, self.size))
        quality = graph.input("quality", (None, len(QUALITY_FACTORS)))
        count = features.size(0).unsqueeze(0)
        conditions = join([mean(quality, 0), count.op("Reciprocal")])
        centre, offset = mean(features, 0, 1), graph.constant(np.zeros(1))
        if client := self.client:
            enough = count.op("GreaterOrEqual", CLIENT_SAMPLES)

            def against_template(probes: Tensor) -> Tensor:
                return self.fusion.tensor(self._expert_scores(probes, centre.unsqueeze(0))).reshape(-1)

            impostors = graph.constant(client.impostors)
            if client.at_equal_error:
                share = (count * 2 / CLIENT_SAMPLES).op("Floor")
                first, every = (each.op("Cast", to=INT64) for each in (enough.op("Where", share, count), count))
                centre = mean(features.op("Slice", integers(0), first, integers(0)), 0, 1)
                held_back = features.op("Slice", share.op("Cast", to=INT64), every, integers(0)).reshape(-1, self.size)
                own = equal_error_point(against_template(held_back), against_template(impostors))
            else:
                own = impostor_edge(against_template(impostors))
            offset = enough.op("Where", own, client.default)
        if around := self.neighbourhood:
            offset += around.crowding(self._part(centre, around.view)) * around.weight
        return graph.model(template=join([centre, conditions, offset]))

    def score_graph(self) -> bytes:
        graph = Graph()
        features = graph.input("features", (None, self.size))
        templates = graph.input("templates", (None, self.size + CONDITIONS + 1))
        experts = self._expert_scores(features, templates)
        scores = self.fusion.tensor(experts) - templates.take(-1)
        if around := self.neighbourhood:
            scores -= around.crowding(self._part(features, around.view)) * around.weight
        if self.normaliser:
            quality = graph.input("quality", (None, len(QUALITY_FACTORS)))
            scores = self.normaliser.tensor(scores, quality, templates.slice(self.size, -1))
        if veto := self.veto:
            agreed = veto.fusion.tensor(experts).op("GreaterOrEqual", veto.floor)
            scores = agreed.op("Where", scores, scores.op("Min", veto.ceiling))
        # Clip, Min, Max and TopK can swallow a NaN, and nothing made from one may pass.
        return graph.model(scores=scores + mean(features, keep=True) * 0 + mean(templates) * 0)

    def graphs(self) -> dict[str, bytes]:
        embed = embed_graph(self.spaces.values())
        return {"embed.onnx": embed, "enrol.onnx": self.enrol_graph(), "score.onnx": self.score_graph()}
