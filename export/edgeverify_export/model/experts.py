"""Running one measure over many trials, and choosing its σ."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.graphs.measures import DIRECTIONAL, MEASURES, World
from edgeverify_export.graphs.tensor import Graph, Tensor
from edgeverify_export.model.spaces import Space

SIGMA_STEPS = 4.0 ** np.arange(-1, 8)
"""As multiples of the features' own variance."""
_VALUES_AT_ONCE = 1 << 17


@cache
def _network(measure: str, clients: bool) -> OnnxNetwork:
    graph = Graph()
    probe, template, cohort, precision = (
        graph.input(n, (None, None)) for n in ("probe", "template", "cohort", "precision")
    )
    world = World(None if clients else cohort, graph.input("sigma", ()), precision)
    return OnnxNetwork(graph.model(scores=MEASURES[measure](probe, template, world)))


@dataclass(frozen=True, eq=False)
class Scorer:
    """One measure in one space."""

    measure: str
    space: Space
    sigma: float = 1.0
    clients: bool = False
    """The cohort is the other templates, as in the papers, and not the space's own."""

    @cached_property
    def _precision(self) -> Array:
        if self.measure != "generalised_gradient_direction":
            return np.zeros((0, 0), np.float32)
        assert self.space.covariance is not None
        ridge = np.eye(self.space.size) * 1e-6 * self.space.covariance.diagonal().mean()
        return np.linalg.inv(self.space.covariance + ridge).astype(np.float32)

    def tensor(self, probe: Tensor, template: Tensor) -> Tensor:
        """Frozen into a larger graph."""
        assert self.space.cohort is not None and not self.clients
        constant = probe.graph.constant
        world = World(constant(self.space.cohort), constant(self.sigma), constant(self._precision))
        return MEASURES[self.measure](probe, template, world)

    def __call__(self, probes: Array, templates: Array) -> Array:
        network, templates = _network(self.measure, self.clients), np.ascontiguousarray(templates)
        assert self.space.cohort is not None
        world = {"cohort": self.space.cohort, "sigma": np.array(self.sigma, np.float32), "precision": self._precision}
        # Half of the measures make a tensor of probes × people × features; a small one stays in the processor's cache.
        step = (
            1024
            if "correlation" in self.measure or self.measure in DIRECTIONAL
            else _VALUES_AT_ONCE // templates.size + 1
        )
        starts = range(0, max(len(probes), 1), step)
        return np.concatenate([network(probe=probes[i : i + step], template=templates, **world)[0] for i in starts])

    def sweep(self) -> list["Scorer"]:
        """This scorer at each σ worth trying."""
        assert self.space.covariance is not None
        variance = self.space.covariance.diagonal().mean() if self.measure == "gradient_direction" else 1
        return [replace(self, sigma=float(step * variance)) for step in SIGMA_STEPS]

    def tuned(self, error: Callable[["Scorer"], float]) -> "Scorer":
        if self.measure not in DIRECTIONAL:
            return self
        candidates = self.sweep()
        return candidates[knee([error(candidate) for candidate in candidates])]


def knee(errors: list[float]) -> int:
    """The first point after which the error no longer falls by much."""
    return next(index for index, error in enumerate(errors) if error <= min(errors) * 1.02 + 1e-4)
