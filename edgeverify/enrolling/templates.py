"""From candidates to a template: one face only, with a word on poor pictures."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError
from edgeverify.base.names import first_few
from edgeverify.bundle.engine import Engine
from edgeverify.enrolling.sampling import Candidate, Candidates
from edgeverify.face.sample import Sample
from edgeverify.store.dossier import MAX_SAMPLES

_ROUNDING = 1e-9
"""Shares of a vote don't add up exactly."""


class MixedFacesError(InputError):
    """The pictures of one person seem to show several."""


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """Samples of one person, with their features and quality."""

    samples: list[Sample]
    labels: set[str]
    """Of the pictures that they came from."""
    features: Array
    quality: Array
    warnings: list[str]


def template_of(engine: Engine, samples: Sequence[bytes]) -> bytes:
    return as_bytes(engine.enrol(*engine.describe([Sample(data) for data in samples])))


def as_bytes(template: Array) -> bytes:
    if not np.isfinite(template).all():
        raise InputError("these pictures give no usable template; use other pictures")
    return template.astype("<f4").tobytes()


Scorer = Callable[[Array, Array], Array]
"""From features and quality to their scores against one member, (faces, 1), as a door would give them."""


@dataclass(frozen=True)
class Known:
    """The member whom samples are added to."""

    scores: Scorer
    threshold: float


def prepare(engine: Engine, name: str, candidates: Candidates, known: Known | None = None) -> Prepared:
    """Keep the samples that show one person: the `known` one, or else the one whom most of the files show."""
    usable = list({candidate.sample: candidate for candidate in candidates.usable}.values())
    warnings = [f"left out {line}" for line in candidates.skipped]
    if len(usable) > MAX_SAMPLES:
        warnings.append(f"only {MAX_SAMPLES} of the {len(usable)} samples are used; more would add nothing")
        usable = [usable[index] for index in np.linspace(0, len(usable) - 1, MAX_SAMPLES).astype(int)]
    features, quality = engine.describe([candidate.sample for candidate in usable])
    if known is None:
        same = _majority(engine, usable, features, quality)
    else:
        same = _matching(usable, features, quality, known)
        if not same.any():
            raise InputError(
                f"{_labels(usable)}: this is not the face enrolled as {name}, as far as a door could tell; if it "
                "is, and their looks or the light have changed, use --force, or start again with --replace"
            )
    kept = [candidate for candidate, keep in zip(usable, same, strict=True) if keep]
    labels = {candidate.label for candidate in kept}
    strangers = {candidate.label for candidate in usable} - labels
    doubt = "it seems to show someone else" if known is None else f"it is not like enough to {name}; see --force"
    warnings += [f"left out {label}: {doubt}" for label in sorted(strangers)]
    weaknesses = Counter(candidate.quality.weakness for candidate in kept)
    if weaknesses.pop(None, 0) < min(2, len(kept)):
        faults = " or ".join(map(str, weaknesses))
        warnings.append(f"the samples of {name} are poor ({faults}); expect rejections until you --add better ones")
    return Prepared(
        samples=[candidate.sample for candidate in kept],
        labels=labels,
        features=features[same],
        quality=quality[same],
        warnings=warnings,
    )


def _labels(candidates: list[Candidate]) -> str:
    return first_few(list(dict.fromkeys(candidate.label for candidate in candidates)), 6)


def _majority(engine: Engine, candidates: list[Candidate], features: Array, quality: Array) -> Array:
    """Which of the candidates show the person that most of them show."""
    if len(candidates) == 1:
        return np.ones(1, bool)
    singles = np.stack([engine.enrol(features[[index]], quality[[index]]) for index in range(len(candidates))])
    scores = engine.score(features[:, 0], quality, singles)
    alike = (scores + scores.T) / 2 >= engine.bundle.likeness_threshold
    np.fill_diagonal(alike, True)
    weights = _shares(candidates)
    core = weights * alike[(alike @ weights).argmax()]  # The sample that most others resemble, and those others.
    # A sample must resemble half of the core, not counting itself: one chance likeness must not let a stranger in.
    voters = core.sum() - core
    votes = alike @ core - core
    same = (votes > _ROUNDING) & (2 * votes >= voters - _ROUNDING)
    if 2 * weights[same].sum() <= weights.sum() + _ROUNDING:
        raise MixedFacesError(
            f"{_labels(candidates)}: these seem to show different people; give pictures of one person"
        )
    return same


def _shares(candidates: list[Candidate]) -> Array:
    """Each file has one vote, however many samples were taken from it."""
    counts = Counter(candidate.label for candidate in candidates)
    return np.array([1 / counts[candidate.label] for candidate in candidates])


def _matching(candidates: list[Candidate], features: Array, quality: Array, known: Known) -> Array:
    """Those that match, of the files in which most do: a video must not get a chance for each of its frames."""
    matches = known.scores(features[:, 0], quality)[:, 0] >= known.threshold
    labels = np.array([candidate.label for candidate in candidates])
    return matches & np.array([matches[labels == label].mean() > 0.5 for label in labels])
