"""PCA and LDA: fitted with scikit-learn, applied as ONNX."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.data.extract import Chunk
from edgeverify_export.graphs.channels import CHANNELS, CROPS, EMBEDDERS, EMBEDDING_SIZE
from edgeverify_export.graphs.tensor import Graph, Tensor, join, unit
from edgeverify_export.model.recipe import Recipe

View = tuple[str, str]
"""A channel, or several joined by +, and a space."""

MIN_MIXTURE = 5
"""A member of the cohort is the mean of at least this many people, so that it is nobody's template."""
_COHORT = 128
_BLINDNESS = 20
"""A direction in which doors differ as much as people do is narrowed by about the root of this."""
_PCA_VALUES = 60_000_000
"""PCA is fitted on as many pictures as fit in this many numbers. LDA then sees them all."""


@dataclass(frozen=True)
class Linear:
    mean: Array
    matrix: Array

    def __call__(self, values: Tensor) -> Tensor:
        # Scaled, so that float16 keeps the same relative precision whatever the channel's units.
        scale = float(np.abs(self.matrix).max())
        return (values - self.mean) @ (self.matrix / scale).astype(np.float16) * scale


@dataclass(frozen=True, kw_only=True)
class Space:
    parts: dict[str, Linear]
    """By channel."""
    second: Linear | None = None
    normalise: bool = False
    cohort: Array | None = None
    covariance: Array | None = None

    @property
    def size(self) -> int:
        return sum(part.matrix.shape[1] for part in ([self.second] if self.second else self.parts.values()))

    def __call__(self, channels: Mapping[str, Tensor]) -> Tensor:
        features = join([project(channels[name]) for name, project in self.parts.items()])
        features = self.second(features) if self.second else features
        return unit(features) if self.normalise else features


def channel_tensors(graph: Graph, names: Iterable[str]) -> dict[str, Tensor]:
    def source(name: str) -> Tensor:
        if name in EMBEDDERS:
            return graph.input(name, (None, EMBEDDING_SIZE))
        return graph.input(name, (None, CROPS[name].height, CROPS[name].width, 3), np.uint8)

    return {name: CHANNELS[name].measure(source(CHANNELS[name].source)) for name in sorted(set(names))}


def embed_graph(spaces: Iterable[Space]) -> bytes:
    """Crops and embeddings give `features`: those of each space, side by side."""
    graph, spaces = Graph(), list(spaces)
    channels = channel_tensors(graph, (name for space in spaces for name in space.parts))
    return graph.model(features=join([space(channels) for space in spaces]))


def columns_of(spaces: Mapping[View, Space]) -> dict[View, slice]:
    ends = np.cumsum([space.size for space in spaces.values()]).tolist()
    return {view: slice(end - space.size, end) for (view, space), end in zip(spaces.items(), ends, strict=True)}


def run_on(model: bytes, chunks: Iterable[Chunk]) -> Iterator[tuple[Chunk, Array]]:
    """Each chunk, with the model's output as (rows, copies, values)."""
    network = OnnxNetwork(model)
    for chunk in chunks:
        flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in chunk.sources.items()}
        (output,) = network(**flat)
        yield chunk, output.reshape(len(chunk.found), -1, output.shape[1])


def fit_lda(values: Array, people: Array, recipe: Recipe) -> Linear:
    """Directions along which one person's own variance is 1."""
    with warnings.catch_warnings(action="ignore"):  # About people with a single usable picture.
        lda = LinearDiscriminantAnalysis("eigen", recipe.shrinkage).fit(values, people)
    return Linear(values.mean(0), lda.scalings_[:, : min(recipe.lda_dimensions, len(lda.classes_) - 1)])


def whitened(linear: Linear, values: Array, strength: float) -> Linear:
    """The projection that gave these values, with its widest directions narrowed.

    Those directions hold what whole groups of people share, and so make the strangers of one site look alike.
    """
    covariance = np.atleast_2d(np.cov(values.T))
    sizes, vectors = np.linalg.eigh(covariance / covariance.diagonal().mean())
    offset = np.linalg.lstsq(linear.matrix.T, values.mean(0))[0]
    return Linear(linear.mean + offset, linear.matrix @ vectors / np.sqrt(strength * sizes + 1 - strength))


def fit_spaces(
    recipe: Recipe,
    chunks: Callable[[], Iterable[Chunk]],
    people: Array,
    repeated: Array,
    looks: Callable[[Space], Array] | None = None,
) -> dict[View, Space]:
    """`people` numbers each row of the chunks; `repeated` marks those of people with several photos.

    `looks` gives, for each of some doors, how far it moves everyone's features in a space.
    """
    found = np.concatenate([chunk.found for chunk in chunks()])
    people, repeated = people[found], repeated[found]
    if len(np.unique(people[repeated])) < 3:
        raise InputError("the training data shows a face twice for fewer than 3 people; add people and pictures")

    def features(model: bytes, keep: Array | None = None) -> Array:
        parts, start = [], 0
        for chunk, values in run_on(model, chunks()):
            values = values[chunk.found, 0]
            parts.append(values if keep is None else values[keep[start : (start := start + len(values))]])
        return np.concatenate(parts)

    pca: dict[str, Linear] = {}
    lda: dict[str, Linear] = {}
    for channel in recipe.channels:
        graph = Graph()
        model = graph.model(values=channel_tensors(graph, [channel])[channel])
        size = next(run_on(model, chunks()))[1].shape[-1]
        values = features(model, np.random.default_rng(0).random(len(people)) < _PCA_VALUES / size / len(people))
        # Beyond pictures − people dimensions, the within-person scatter is singular.
        rank = min(*values.shape, repeated.sum() - len(np.unique(people[repeated])))
        fitted = PCA(max(1, min(recipe.pca_dimensions, rank)), copy=False, iterated_power=3, random_state=0).fit(values)
        pca[channel] = Linear(fitted.mean_, fitted.components_.T)
        reduced = features(embed_graph([Space(parts={channel: pca[channel]})]), repeated)
        lda[channel] = Linear(fitted.mean_, fitted.components_.T @ fit_lda(reduced, people[repeated], recipe).matrix)
        for linear in (pca, lda) if recipe.whitening else ():
            values = features(embed_graph([Space(parts={channel: linear[channel]})]))
            linear[channel] = whitened(linear[channel], values, recipe.whitening)

    spaces = {}
    for channel, kind in dict.fromkeys(expert.view for expert in recipe.experts):
        space = Space(parts={name: (pca if kind == "pca" else lda)[name] for name in channel.split("+")})
        if kind == "lda2":
            space = replace(space, second=fit_lda(features(embed_graph([space]), repeated), people[repeated], recipe))
        space = replace(space, normalise=recipe.normalise)
        if looks:
            space = _blind_to(looks(space), space, features(embed_graph([space])).var(0).mean())
        values = features(embed_graph([space]))
        spaces[channel, kind] = replace(
            space, cohort=_cohort(values, people), covariance=np.atleast_2d(np.cov(values.T))
        )
    return spaces


def _blind_to(looks: Array, space: Space, variance: float) -> Space:
    """With those few directions narrowed along which a door moves everyone alike."""
    sizes, vectors = np.linalg.eigh(looks.T @ looks / len(looks) / variance)
    narrowing = vectors / np.sqrt(1 + _BLINDNESS * sizes.clip(0))
    before = space.second or Linear(np.zeros(space.size), np.eye(space.size))
    return replace(space, second=Linear(before.mean, before.matrix @ narrowing))


def _cohort(values: Array, people: Array) -> Array:
    """Means of clusters of people."""
    means = _means_by_person(values, people)
    clusters = min(_COHORT, len(means) // (2 * MIN_MIXTURE))
    return mixtures(means, np.arange(len(means)), clusters, min(MIN_MIXTURE, len(means)))


def mixtures(values: Array, people: Array, clusters: int, least: int) -> Array:
    """The mean of each cluster of the values that has this many people. Each of them weighs the same in it."""
    labels = np.zeros(len(values))
    if clusters > 1:
        weights = 1 / np.bincount(people)[people]
        labels = KMeans(clusters, n_init=1, random_state=0).fit_predict(values, sample_weight=weights)
    groups = (_means_by_person(values[labels == label], people[labels == label]) for label in np.unique(labels))
    return np.array([group.mean(0) for group in groups if len(group) >= least], np.float32)


def _means_by_person(values: Array, people: Array) -> Array:
    _, person, counts = np.unique(people, return_inverse=True, return_counts=True)
    sums = np.zeros((len(counts), values.shape[1]))
    np.add.at(sums, person, values)
    return sums / counts[:, None]
