"""Similarity measures. Each takes probes (probes, d) and templates (people, d), and gives (probes, people).

Distances are negated, so a higher score is always more alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

from edgeverify_export.graphs.tensor import Tensor, at_least, mean, sqrt, total, unit

_TINY = 1e-20


@dataclass(frozen=True)
class World:
    """What the gradient direction knows of other people."""

    cohort: Tensor | None
    """(others, d). None stands for the papers' choice: the other templates."""
    sigma: Tensor
    """A variance."""
    precision: Tensor
    """The inverse of the total covariance, (d, d)."""


def _gaps(probe: Tensor, template: Tensor) -> Tensor:
    return abs(probe.unsqueeze(1) - template)


def _sizes(probe: Tensor, template: Tensor) -> Tensor:
    """Never quite 0, so that a term of 0/0 is 0."""
    return at_least(abs(probe).unsqueeze(1) + abs(template), _TINY)


def euclidean(probe: Tensor, template: Tensor, _: World) -> Tensor:
    return -(probe.unsqueeze(1) - template).reduce("L2")


def city_block(probe: Tensor, template: Tensor, _: World) -> Tensor:
    return -total(_gaps(probe, template))


def chebyshev(probe: Tensor, template: Tensor, _: World) -> Tensor:
    return -_gaps(probe, template).reduce("Max")


def canberra(probe: Tensor, template: Tensor, _: World) -> Tensor:
    return -total(_gaps(probe, template) / _sizes(probe, template))


def chi_squared(probe: Tensor, template: Tensor, _: World) -> Tensor:
    gaps = _gaps(probe, template)
    return -total(gaps * gaps / _sizes(probe, template))


def normalised_correlation(probe: Tensor, template: Tensor, _: World) -> Tensor:
    return unit(probe) @ unit(template).T


def correlation_coefficient(probe: Tensor, template: Tensor, world: World) -> Tensor:
    return normalised_correlation(probe - mean(probe, keep=True), template - mean(template, keep=True), world)


def gradient_direction(probe: Tensor, template: Tensor, world: World) -> Tensor:
    """The distance along Σⱼ p(x|j)(μⱼ − μᵢ), with Σ = σI."""
    return _along_gradient(probe, template, world, lambda vectors: vectors)


def generalised_gradient_direction(probe: Tensor, template: Tensor, world: World) -> Tensor:
    """The distance along Σ⁻¹ Σⱼ p(x|j)(μⱼ − μᵢ), with Σ = σ times the total covariance."""
    return _along_gradient(probe, template, world, lambda vectors: vectors @ world.precision)


def _along_gradient(probe: Tensor, template: Tensor, world: World, lean: Callable[[Tensor], Tensor]) -> Tensor:
    cohort = world.cohort or template
    # log p(x|j), less the part that is the same for every j.
    likelihood = (probe @ lean(cohort).T - total(cohort * lean(cohort)) / 2) / world.sigma
    own = lean(template)

    def distance(likelihood: Tensor) -> Tensor:
        # The direction is pull − own. Both products are multiplied out, so that no tensor has a third axis.
        pull = lean(likelihood.op("Softmax") @ cohort)
        along = total(probe * pull, keep=True) - probe @ own.T - pull @ template.T + total(template * own)
        length = total(pull * pull, keep=True) - pull @ own.T * 2 + total(own * own)
        return abs(along) / sqrt(at_least(length, _TINY))

    if world.cohort:
        return -distance(likelihood)
    # The claimed person's own term is zero, but where it is the likeliest it would drown the others.
    likeliest = likelihood.op("Hardmax")
    return -likeliest.op("Greater", 0.5).op("Where", distance(likelihood - likeliest * 1e30), distance(likelihood))


Measure = Callable[[Tensor, Tensor, World], Tensor]
MEASURES: dict[str, Measure] = {
    measure.__name__: measure
    for measure in (
        euclidean,
        city_block,
        chebyshev,
        canberra,
        chi_squared,
        normalised_correlation,
        correlation_coefficient,
        gradient_direction,
        generalised_gradient_direction,
    )
}
DIRECTIONAL = ("gradient_direction", "generalised_gradient_direction")
"""These need a cohort and σ. They are at their best on a whole plane, however far a probe on it is."""
