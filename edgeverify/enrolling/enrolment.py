"""Enrolling a person in a store, with a word on look-alikes."""

import itertools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from edgeverify.base.errors import StoreError, UnknownPersonError, UsageError
from edgeverify.base.names import clean_name
from edgeverify.base.settings import DEFAULT_FMR, Settings
from edgeverify.bundle.engine import Engine, stack_templates
from edgeverify.enrolling.install import first_bundle, install
from edgeverify.enrolling.sampling import Candidates
from edgeverify.enrolling.templates import Known, Prepared, Scorer, as_bytes, prepare
from edgeverify.face.sample import Sample
from edgeverify.store.dossier import MAX_SAMPLES
from edgeverify.store.installed import InstalledBundle
from edgeverify.store.people import Person, Store

_SAMPLES_COMPARED, _LOOK_ALIKES_NAMED = 8, 3


@dataclass(frozen=True, kw_only=True)
class EnrolmentResult:
    name: str
    samples: int
    """How many the person now has."""
    warnings: tuple[str, ...]


def refuse_both(add: bool, replace: bool) -> None:
    if add and replace:
        raise UsageError("--add and --replace contradict each other; give one")


class Enroller:
    def __init__(
        self, store: Store, installed: InstalledBundle, settings: Settings, scorer: Callable[[str], Scorer]
    ) -> None:
        """`scorer` gives the one for a member's name."""
        self._store, self._installed, self._settings, self._scorer = store, installed, settings, scorer
        self._templates: tuple[object, dict[str, bytes]] | None = None

    def ensure_bundle(self) -> None:
        """In a store with no bundle, install `neural`; or, where that can't be built, `classic` with a warning."""
        if self._store.bundle_digest() is None:
            bundle = first_bundle(self._settings.models)
            with self._store.database.transaction():
                if self._store.bundle_digest() is None:  # Unless another process was quicker.
                    install(self._store, bundle, self._settings.threads)

    def enrol(
        self, name: str, collect: Callable[[Engine], Candidates], *, add: bool, replace: bool, force: bool
    ) -> EnrolmentResult:
        """`collect` takes the pictures, once it is clear that the name can be used."""
        refuse_both(add, replace)
        if force and not add:
            raise UsageError("--force only eases the test of --add; give both, or neither")
        name = clean_name(name)
        self._person_to_change(name, add, replace)
        self.ensure_bundle()
        candidates = collect(self._installed.engine())
        with self._changing(name) as others:
            engine, person = self._installed.engine(), self._person_to_change(name, add, replace)
            name = person.name if person else name
            known = self._known(engine, name, force) if person and add else None
            new = prepare(engine, name, candidates, known)
            count = self._save(engine, name, new, add=known is not None)
            warnings = *new.warnings, *_look_alikes(engine, others, name, new)
            return EnrolmentResult(name=name, samples=count, warnings=warnings)

    def _known(self, engine: Engine, name: str, force: bool) -> Known:
        """Whoever is added to a member passes as them from then on, so they must first match as a door would need."""
        strict = engine.bundle.threshold(min(self._settings.fmr, DEFAULT_FMR))
        return Known(self._scorer(name), engine.bundle.likeness_threshold if force else strict)

    def _person_to_change(self, name: str, add: bool, replace: bool) -> Person | None:
        """Whoever has this name already. Raises unless the options say what to do with them."""
        self._store.refuse_if_held(name)
        person = self._store.find(name)
        if add and not person and self._store.removed(name):
            raise UnknownPersonError(
                f"{name} was removed, so there is nobody to add to; without --add, this enrols them"
            )
        if person and not (add or replace):
            raise StoreError(
                f"{person.name} is already enrolled; use --add for more samples, or --replace to start again"
            )
        if person and add and not person.samples:
            raise StoreError(f"{person.name} came as a template, with no samples to add to; use --replace")
        return person

    @contextmanager
    def _changing(self, name: str) -> Iterator[dict[str, bytes]]:
        """A transaction that changes one person, given the others' templates. A run of these reads them only once."""
        store, database = self._store, self._store.database
        with database.transaction():
            cached, self._templates = self._templates, None
            theirs, ours = database.version()
            templates = cached[1] if cached and cached[0] == (theirs, ours) else store.templates(lenient=True)
            if person := store.find(name):
                templates.pop(person.name, None)
            yield templates
            templates |= store.templates(name)
        self._templates = (theirs, ours + 1), templates

    def _save(self, engine: Engine, name: str, new: Prepared, add: bool) -> int:
        """Returns how many samples the person now has."""
        samples, features, quality = new.samples, new.features, new.quality
        old = [Sample(data) for data in self._store.samples(name)] if add else []
        if old:
            fresh = np.array([sample not in old for sample in samples])
            samples = list(itertools.compress(samples, fresh))
            if len(old) + len(samples) > MAX_SAMPLES:
                raise StoreError(
                    f"{name} would have more than {MAX_SAMPLES} samples; use --replace with the best pictures"
                )
            old_features, old_quality = engine.describe(old)
            features, quality = np.r_[old_features, features[fresh]], np.r_[old_quality, quality[fresh]]
        if samples:
            template = as_bytes(engine.enrol(features, quality))
            self._store.enrol(name, template, [sample.data for sample in samples], add=add)
        return len(old) + len(samples)


def _look_alikes(engine: Engine, others: dict[str, bytes], name: str, new: Prepared) -> list[str]:
    if not others:
        return []
    features, quality = new.features[:_SAMPLES_COMPARED, 0], new.quality[:_SAMPLES_COMPARED]
    scores, names = engine.score(features, quality, stack_templates(others.values())).max(axis=0), list(others)
    threshold = engine.bundle.threshold(DEFAULT_FMR)
    closest = [names[index] for index in np.argsort(-scores)[:_LOOK_ALIKES_NAMED] if scores[index] >= threshold]
    advice = "either may be accepted as the other, so check that they are two people, and give them cards"
    return [f"{name} looks like {other}, who is already enrolled; {advice}" for other in closest]
