"""The people that an attempt is compared with, and the engine that their templates belong to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import Stopwatch
from edgeverify.base.errors import UnknownPersonError
from edgeverify.bundle.engine import Engine, as_probes, stack_templates
from edgeverify.checking.cohort import COHORT, Cohort, window
from edgeverify.face.observe import Observation
from edgeverify.store.installed import InstalledBundle
from edgeverify.store.people import Store

_LEAST_PEOPLE = 3
"""For a cohort. One other person may be a twin."""
_AT_ONCE = COHORT + 1
"""The cohorts of this many people are worked out together."""


@dataclass(frozen=True, eq=False)
class Gallery:
    engine: Engine
    names: list[str]
    """Of the people who are claimed."""
    templates: Array
    """Of them and their cohorts, in the order of enrolment."""
    first: int = 0
    """The place among these of the first who is claimed."""

    @classmethod
    def of(cls, engine: Engine, templates: dict[str, bytes]) -> "Gallery":
        return cls(engine, list(templates), stack_templates(templates.values()))

    @classmethod
    def of_one(cls, engine: Engine, name: str, templates: dict[str, bytes]) -> "Gallery":
        """`templates` has theirs, among those of the people enrolled before and after them."""
        place = list(templates).index(name)
        near = window(place, len(templates))
        return cls(engine, [name], stack_templates(templates.values())[near.start : near.stop], place - near.start)

    @property
    def _claimed(self) -> range:
        return range(self.first, self.first + len(self.names))

    def same_as(self, other: "Gallery") -> bool:
        """Whether a match against one holds for the other. A change in the cohort alone undoes none."""
        return self is other or (
            self.engine is other.engine
            and self.names == other.names
            and np.array_equal(self.templates[self._claimed], other.templates[other._claimed])
        )

    def threshold(self, fmr: float, looks: int = 1) -> float:
        """Each person and each look is one more chance for an impostor, so they share the rate."""
        return self.engine.bundle.threshold(fmr / (len(self.names) * looks))

    def score(self, seen: Observation, watch: Stopwatch, stranger: int | None = None) -> Array:
        """One score for each person."""
        with watch.stage("register"):
            crops = self.engine.register(seen.image, [seen.face.points])
        with watch.stage("score"):
            return self.scores(self.engine.embed(crops), seen.quality.vector[None], stranger)[0]

    def scores(self, features: Array, quality: Array, stranger: int | None = None) -> Array:
        """(faces, people), each tightened by that person's cohort.

        To measure false matches with the face of someone who is enrolled, give their place as `stranger`. They are
        then in nobody's cohort, as a real stranger would not be.
        """
        scores = self.engine.score(features, quality, self.templates)
        if self.engine.bundle.manifest.research or len(self.templates) < _LEAST_PEOPLE:
            return scores[:, self._claimed]
        parts = []
        for near, cohort in self._cohorts:
            theirs = cohort.without(stranger - near.start) if stranger is not None and stranger in near else cohort
            parts.append(theirs.tightened(scores[:, near.start : near.stop]))
        return np.concatenate(parts, axis=1)

    @cached_property
    def _cohorts(self) -> list[tuple[range, Cohort]]:
        """Each with the places of the people whom it covers."""
        cohorts, people = [], len(self.templates)
        for start in range(0, len(self.names), _AT_ONCE):
            claimed = self._claimed[start : start + _AT_ONCE]
            near = range(window(claimed[0], people).start, window(claimed[-1], people).stop)
            templates = self.templates[near.start : near.stop]
            likeness = self.engine.score(*as_probes(templates), templates)
            cohorts.append((near, Cohort.of(likeness, range(claimed.start - near.start, claimed.stop - near.start))))
        return cohorts


class Galleries:
    """Galleries as the store has them now. They are read again only when it has changed."""

    def __init__(self, store: Store, installed: InstalledBundle) -> None:
        self._store, self.engine = store, installed.engine
        self._last: tuple[object, Gallery] | None = None

    def everyone(self) -> Gallery:
        return self._read(None)

    def claimed(self, name: str | None) -> Gallery:
        """The named person, or with no name everyone."""
        if name is None and not self._store.count_for_identification():
            raise UnknownPersonError(f"nobody is enrolled in {self._store.home}; run: edgeverify enroll")
        if not self._store.database.exists() or not (gallery := self._read(name)).names:
            raise self._store.unknown(name or "anyone")
        return gallery

    def _read(self, name: str | None) -> Gallery:
        key = name, self._store.database.version()
        if self._last is None or self._last[0] != key:
            self._last = None  # So that it holds no old networks while new ones load.
            with self._store.database.transaction(write=False):  # The bundle and its templates as of one moment.
                self._last = key, self._build(name)
        return self._last[1]

    def _build(self, name: str | None) -> Gallery:
        if name is not None and (person := self._store.find(name)):
            return Gallery.of_one(self.engine(), person.name, self._store.templates_around(person, COHORT))
        return Gallery.of(self.engine(), self._store.templates(name))
