"""The part of `doctor` that tries the enrolled people against each other, and looks at what they enrolled from."""

import math
from collections.abc import Iterator

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.names import first_few
from edgeverify.bundle.engine import as_probes
from edgeverify.checking.gallery import Gallery
from edgeverify.diagnostics.finding import Finding
from edgeverify.enrolling.inspection import flaw_of
from edgeverify.face.advice import Advice
from edgeverify.face.sample import Sample
from edgeverify.store.people import Store
from edgeverify.verifier import Verifier

_MOST_STRANGERS = 300
"""So many people's faces are tried against everyone else. It makes trials enough to show 1 in 10,000."""
_ONE_SIDED = 1.645
"""The normal deviate of a 95% bound."""


def audit(verifier: Verifier) -> Iterator[Finding]:
    if verifier.store.people():
        yield from _samples(verifier.store)
        yield _false_matches(verifier.store, verifier.galleries.everyone(), verifier.settings.fmr)


def upper_bound(errors: int, trials: int) -> float:
    """With 95% confidence, for rare errors in independent trials (Byar's approximation)."""
    count = errors + 1
    return min(1.0, count * (1 - 1 / (9 * count) + _ONE_SIDED / (3 * math.sqrt(count))) ** 3 / trials)


def _samples(store: Store) -> Iterator[Finding]:
    """A store may hold people who came in a file, or from a release that enrolled any face."""
    flawed: dict[Advice, list[str]] = {}
    for person in store.people():
        samples = map(Sample, store.samples(person.name))
        flaws = (flaw_of(sample.image(), sample.face) for sample in samples)
        if (first := next(flaws, None)) and np.mean([True, *map(bool, flaws)]) > 0.5:
            flawed.setdefault(first, []).append(person.name)
    for flaw, names in flawed.items():
        advice = f"strangers may pass as them, so enrol them again with --replace ({flaw.value})"
        yield Finding("warn", "samples", f"{first_few(names, 10)} would not be enrolled now; {advice}")


def _false_matches(store: Store, gallery: Gallery, fmr: float) -> Finding:
    people = len(gallery.names)
    if people < 2:
        return Finding("ok", "strangers", "one person is enrolled; with more, they are tried against each other")
    strangers = np.unique(np.linspace(0, people - 1, _MOST_STRANGERS).round().astype(int)).tolist()
    threshold, matches = gallery.engine.bundle.threshold(fmr), set()
    for place in strangers:
        passed = np.flatnonzero(gallery.scores(*_face_of(store, gallery, place), stranger=place)[0] >= threshold)
        matches |= {(min(place, other), max(place, other)) for other in passed.tolist() if other != place}
    # Both ways round, a pair of people is one trial.
    pairs = math.comb(people, 2) - math.comb(people - len(strangers), 2)
    bound = upper_bound(len(matches), pairs)
    text = f"{len(matches)} of {pairs:,} pairs of the enrolled people pass as each other"
    rate = f"a false match rate of {len(matches) / pairs:.2g}, or at most {bound:.2g} with 95% confidence"
    if not matches:
        enough = "" if bound <= fmr else f"; too few to show {fmr:g}"
        return Finding("ok", "strangers", f"{text}: {rate}{enough}")
    named = first_few([f"{gallery.names[one]} and {gallery.names[other]}" for one, other in sorted(matches)], 5)
    advice = "unless they are twins or one person, enrol them again in better light, or set a lower fmr"
    return Finding("warn", "strangers", f"{text} ({named}): {rate}; {advice}")


def _face_of(store: Store, gallery: Gallery, place: int) -> tuple[Array, Array]:
    """The features and quality of their middle sample; or of their template, if they came with none."""
    if not (samples := store.samples(gallery.names[place])):
        return as_probes(gallery.templates[[place]])
    features, quality = gallery.engine.describe([Sample(samples[len(samples) // 2])])
    return features[:, 0], quality
