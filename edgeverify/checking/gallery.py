"""The people that an attempt is compared with, and the engine that their templates belong to."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.base.decision import Stopwatch
from edgeverify.base.errors import UnknownPersonError
from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.face.quality import Quality
from edgeverify.face.register import Face
from edgeverify.store.people import Store


@dataclass(frozen=True, eq=False)
class Gallery:
    engine: Engine
    names: list[str]
    templates: Array

    @classmethod
    def of(cls, engine: Engine, templates: dict[str, bytes]) -> "Gallery":
        values = np.frombuffer(b"".join(templates.values()), "<f4")
        return cls(engine, list(templates), values.reshape(len(templates), -1) if templates else values)

    def same_as(self, other: "Gallery") -> bool:
        return self is other or (
            self.engine is other.engine
            and self.names == other.names
            and np.array_equal(self.templates, other.templates)
        )

    def threshold(self, fmr: float, looks: int = 1) -> float:
        """Each person and each look is one more chance for an impostor, so they share the rate."""
        return self.engine.bundle.threshold(fmr / (len(self.names) * looks))

    def score(self, image: Image, face: Face, quality: Quality, watch: Stopwatch) -> Array:
        """One score for each person."""
        with watch.stage("register"):
            crops = self.engine.register(image, [face.points])
        with watch.stage("score"):
            return self.engine.score(self.engine.embed(crops), quality.vector[None], self.templates)[0]


class Galleries:
    """Galleries as the store has them now. They are read again only when it has changed."""

    def __init__(self, store: Store, threads: int) -> None:
        self._store, self._threads = store, threads
        self._engine: Engine | None = None
        self._last: tuple[object, Gallery] | None = None
        self._all: tuple[object, dict[str, bytes]] | None = None

    def engine(self) -> Engine:
        """Of the installed bundle; of the built-in one, while there is none."""
        digest = self._store.bundle_digest()
        if self._engine is None or digest not in (None, self._engine.bundle.digest):
            if self._engine is not None:
                self._engine = self._last = None
                gc.collect()  # The tracebacks of past faults hold the old networks in cycles.
            self._engine = Engine(self._store.bundle() or classic_bundle(), self._threads)
        return self._engine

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
            with self._store.database.transaction(write=False):  # The bundle and its templates as of one moment.
                self._last = key, Gallery.of(self.engine(), self._store.templates(name))
        return self._last[1]

    @contextmanager
    def changing(self, name: str) -> Iterator[Gallery]:
        """A transaction that changes one person, given all the others. A run of these reads the store only once."""
        database = self._store.database
        with database.transaction():
            cached, self._all = self._all, None
            theirs, ours = database.version()
            templates = cached[1] if cached and cached[0] == (theirs, ours) else self._store.templates(lenient=True)
            if person := self._store.find(name):
                templates.pop(person.name, None)
            yield Gallery.of(self.engine(), templates)
            templates |= self._store.templates(name)
        self._all = (theirs, ours + 1), templates
