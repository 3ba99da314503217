"""The answer to an attempt, with its evidence."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Any

from edgeverify.base.errors import explain
from edgeverify.base.names import without_secrets

STAGES = ("capture", "detect", "register", "score", "total")


class Outcome(StrEnum):
    ACCEPT = "accept"
    REJECT = "reject"
    NO_FACE = "no_face"
    LOCKED = "locked"
    UNKNOWN_PERSON = "unknown_person"
    ERROR = "error"

    @property
    def exit_code(self) -> int:
        return {"accept": 0, "reject": 1, "no_face": 3, "locked": 4, "unknown_person": 5, "error": 6}[self]


class LivenessMode(StrEnum):
    """The values of the setting `liveness`."""

    OFF = "off"
    TURN = "turn"
    PASSIVE = "passive"


class Liveness(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_CHECKED = "not_checked"


@dataclass(frozen=True, kw_only=True)
class Match:
    score: float
    threshold: float

    @property
    def accepted(self) -> bool:
        return self.score >= self.threshold  # Written this way round, NaN never passes.

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True, kw_only=True)
class Decision:
    outcome: Outcome
    name: str | None = None
    source: str = ""
    score: float | None = None
    threshold: float | None = None
    reason: str = ""
    liveness: Liveness = Liveness.NOT_CHECKED
    checks: tuple[str, ...] = ()
    """The names of the liveness checks that ran."""
    frames: int = 0
    bundle: str | None = None
    latency_ms: dict[str, float] = field(default_factory=lambda: dict.fromkeys(STAGES, 0.0))
    retry_after: int | None = None
    """Seconds until a lock-out ends."""

    @property
    def accepted(self) -> bool:
        return self.outcome is Outcome.ACCEPT

    def __bool__(self) -> bool:
        """So that `if verifier.check(...)` fails closed."""
        return self.accepted

    @classmethod
    def locked(cls, seconds: int) -> "Decision":
        reason = f"too many failed attempts; try again in {seconds} s, or run: edgeverify unlock"
        return cls(outcome=Outcome.LOCKED, reason=reason, retry_after=seconds)

    @classmethod
    def error(cls, error: BaseException, name: str | None = None, source: str = "") -> "Decision":
        reason, source = without_secrets(explain(error)), without_secrets(source)
        return cls(outcome=Outcome.ERROR, reason=reason, name=name, source=source)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)


class Stopwatch:
    """Adds up the time of each stage of one attempt."""

    def __init__(self) -> None:
        self._began = time.perf_counter()
        self._seconds = dict.fromkeys(STAGES, 0.0)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - began

    def milliseconds(self) -> dict[str, float]:
        seconds = self._seconds | {"total": time.perf_counter() - self._began}
        return {name: round(value * 1000, 2) for name, value in seconds.items()}
