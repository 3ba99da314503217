"""The installed bundle, loaded."""

import gc

from edgeverify.bundle.archive import classic_bundle
from edgeverify.bundle.engine import Engine
from edgeverify.store.people import Store


class InstalledBundle:
    """Loads the store's bundle once, and again whenever another is installed."""

    def __init__(self, store: Store, threads: int) -> None:
        self._store, self._threads = store, threads
        self._engine: Engine | None = None

    def engine(self) -> Engine:
        """Of the built-in bundle, while the store has none."""
        digest = self._store.bundle_digest()
        if self._engine is not None and digest not in (None, self._engine.bundle.digest):
            self._engine = None
            gc.collect()  # The tracebacks of past faults hold the old networks in cycles.
        if self._engine is None:
            self._engine = Engine(self._store.bundle() or classic_bundle(), self._threads)
        return self._engine
