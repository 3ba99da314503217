"""From offered samples to a stored person: one face only, with a word on look-alikes and poor pictures."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.errors import InputError, StoreError
from edgeverify.bundle.engine import Engine
from edgeverify.checking.gallery import Gallery
from edgeverify.enrolling.sampling import Candidate, Candidates
from edgeverify.face.sample import Sample
from edgeverify.store.people import Person, Store, now_or_after

MAX_SAMPLES = 100
_LOOK_ALIKE_RATE = 1e-4


@dataclass(frozen=True, kw_only=True)
class Enrolment:
    name: str
    samples: int
    """How many the person now has."""
    warnings: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """Samples of one person, with their features and quality."""

    samples: list[Sample]
    features: Array
    quality: Array
    warnings: list[str]


def template_of(engine: Engine, samples: Sequence[bytes]) -> bytes:
    return as_bytes(engine.enrol(*engine.describe([Sample(data) for data in samples])))


def as_bytes(template: Array) -> bytes:
    if not np.isfinite(template).all():
        raise InputError("these pictures give no usable template; use other pictures")
    return template.astype("<f4").tobytes()


def person_to_change(store: Store, name: str, add: bool, replace: bool) -> Person | None:
    """Whoever has this name already. Raises unless the options say what to do with them."""
    person = store.find(name)
    if person and not (add or replace):
        raise StoreError(f"{person.name} is already enrolled; use --add for more samples, or --replace to start again")
    if person and add and not person.samples:
        raise StoreError(f"{person.name} came as a template, with no samples to add to; use --replace")
    return person


def prepare(engine: Engine, name: str, candidates: Candidates, known: bytes | None = None) -> Prepared:
    """Keep the samples that show one person: the one of the `known` template, or else of most of the pictures."""
    usable = list({candidate.sample: candidate for candidate in candidates.usable}.values())
    warnings = [f"left out {line}" for line in candidates.skipped]
    if len(usable) > MAX_SAMPLES:
        warnings.append(f"only {MAX_SAMPLES} of the {len(usable)} samples are used; more would add nothing")
        usable = [usable[index] for index in np.linspace(0, len(usable) - 1, MAX_SAMPLES).astype(int)]
    features, quality = engine.describe([candidate.sample for candidate in usable])
    if known is None:
        same = _majority(engine, usable, features, quality)
    else:
        scores = engine.score(features[:, 0], quality, np.frombuffer(known, "<f4")[None])[:, 0]
        same = scores >= engine.bundle.likeness_threshold
        if not same.any():
            raise InputError(
                f"{_labels(usable)}: this is not the face enrolled as {name}; if it should be, use --replace"
            )
    kept = [candidate for candidate, keep in zip(usable, same, strict=True) if keep]
    strangers = {candidate.label for candidate in usable} - {candidate.label for candidate in kept}
    warnings += [f"left out {label}: it seems to show someone else" for label in sorted(strangers)]
    weaknesses = Counter(candidate.quality.weakness for candidate in kept)
    if weaknesses.pop(None, 0) < min(2, len(kept)):
        faults = " or ".join(map(str, weaknesses))
        warnings.append(f"the samples of {name} are poor ({faults}); expect rejections until you --add better ones")
    return Prepared(samples=[o.sample for o in kept], features=features[same], quality=quality[same], warnings=warnings)


def _labels(candidates: list[Candidate]) -> str:
    labels = list(dict.fromkeys(candidate.label for candidate in candidates))
    return ", ".join(labels[:6]) + (", ..." if len(labels) > 6 else "")


def _majority(engine: Engine, candidates: list[Candidate], features: Array, quality: Array) -> Array:
    singles = np.stack([engine.enrol(features[[index]], quality[[index]]) for index in range(len(candidates))])
    scores = engine.score(features[:, 0], quality, singles)
    alike = (scores + scores.T) / 2 >= engine.bundle.likeness_threshold
    np.fill_diagonal(alike, True)
    core = alike[alike.sum(1).argmax()]
    # Like half of the others in the core: one chance likeness among many photos must not let a stranger in.
    same = 2 * ((alike & core).sum(1) - core) >= np.maximum(core.sum() - core, len(candidates) > 1)
    if 2 * same.sum() <= len(candidates):
        raise InputError(f"{_labels(candidates)}: these seem to show different people; give pictures of one person")
    return same


def save(store: Store, others: Gallery, name: str, new: Prepared, person: Person | None, add: bool) -> Enrolment:
    """Write the person. Call it inside a transaction."""
    engine, samples, features, quality = others.engine, new.samples, new.features, new.quality
    if person and add:
        old = [sample for data in store.samples(name) if (sample := Sample(data)) not in samples]
        if len(old) + len(samples) > MAX_SAMPLES:
            raise StoreError(f"{name} would have more than {MAX_SAMPLES} samples; use --replace with the best pictures")
        if old:
            old_features, old_quality = engine.describe(old)
            samples, features, quality = old + samples, np.r_[old_features, features], np.r_[old_quality, quality]
    now = now_or_after(store.removed(name), person.samples_changed if person else 0)
    template, enrolled = as_bytes(engine.enrol(features, quality)), person.enrolled if person and add else now
    store.put(name, template, [sample.data for sample in samples], enrolled=enrolled, changed=now)
    return Enrolment(name=name, samples=len(samples), warnings=(*new.warnings, *_look_alikes(others, name, new)))


def _look_alikes(others: Gallery, name: str, new: Prepared) -> list[str]:
    if not others.names:
        return []
    scores = others.engine.score(new.features[:8, 0], new.quality[:8], others.templates).max(0)
    threshold = others.engine.bundle.threshold(_LOOK_ALIKE_RATE)
    closest = [others.names[index] for index in np.argsort(-scores)[:3] if scores[index] >= threshold]
    advice = "either may be accepted as the other, so check that they are two people, and give them cards"
    return [f"{name} looks like {other}, who is already enrolled; {advice}" for other in closest]
