"""Fusion rules. Each takes normalised scores (…, experts) and weights (experts), and gives (…)."""

from collections.abc import Callable

from edgeverify_export.graphs.tensor import Tensor, deviation, mean, total


def min_max(scores: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return (scores - low) / (high - low)


def weighted(scores: Tensor, weights: Tensor) -> Tensor:
    return total(scores * weights)


def product(scores: Tensor, _: Tensor) -> Tensor:
    # Two scores below the range seen in tuning would otherwise multiply to a high one.
    return scores.op("Clip", 0, 1).reduce("Prod")


def median(scores: Tensor, weights: Tensor) -> Tensor:
    count = weights.op("Shape")
    ordered = scores.graph.op("TopK", scores, count, outputs=2)[0]
    one = count / count
    middle = (count - one).op("Concat", count, axis=0) / (one + one)
    return mean(ordered.op("Gather", middle, axis=-1))


RULES: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "sum": weighted,
    "product": product,
    "min": lambda scores, _: scores.reduce("Min"),
    "max": lambda scores, _: scores.reduce("Max"),
    "median": median,
    "error": weighted,
    "pca": weighted,
    "lda": weighted,
    "svm": weighted,
}


def equal_error_point(genuine: Tensor, impostor: Tensor) -> Tensor:
    """One client's threshold, where normal curves through their two kinds of score err equally: (n), (m) give ().

    The raw scores of one client rarely overlap, and would leave the point anywhere between them.
    """
    genuine_spread, impostor_spread = deviation(genuine) + 1e-12, deviation(impostor) + 1e-12
    return (mean(impostor) * genuine_spread + mean(genuine) * impostor_spread) / (genuine_spread + impostor_spread)


def impostor_edge(impostor: Tensor) -> Tensor:
    """Where one client's impostor scores thin out. At a target rate, this is what moves that client's threshold."""
    return mean(impostor) + deviation(impostor) * 3
