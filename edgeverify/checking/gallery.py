"""The people that an attempt is compared with, and the engine that their templates belong to."""

from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import Stopwatch
from edgeverify.base.errors import UnknownPersonError
from edgeverify.bundle.engine import Engine, stack_templates
from edgeverify.face.observe import Observation
from edgeverify.store.installed import InstalledBundle
from edgeverify.store.people import Store


@dataclass(frozen=True, eq=False)
class Gallery:
    engine: Engine
    names: list[str]
    templates: Array

    @classmethod
    def of(cls, engine: Engine, templates: dict[str, bytes]) -> "Gallery":
        return cls(engine, list(templates), stack_templates(templates.values()))

    def same_as(self, other: "Gallery") -> bool:
        return self is other or (
            self.engine is other.engine
            and self.names == other.names
            and np.array_equal(self.templates, other.templates)
        )

    def threshold(self, fmr: float, looks: int = 1) -> float:
        """Each person and each look is one more chance for an impostor, so they share the rate."""
        return self.engine.bundle.threshold(fmr / (len(self.names) * looks))

    def score(self, seen: Observation, watch: Stopwatch) -> Array:
        """One score for each person."""
        with watch.stage("register"):
            crops = self.engine.register(seen.image, [seen.face.points])
        with watch.stage("score"):
            return self.engine.score(self.engine.embed(crops), seen.quality.vector[None], self.templates)[0]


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
                self._last = key, Gallery.of(self.engine(), self._store.templates(name))
        return self._last[1]
