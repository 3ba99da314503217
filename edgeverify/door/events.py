"""What a door tells the world, and telling it without ever waiting for a listener."""

import logging
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from enum import StrEnum
from typing import Any, ClassVar, Generic, TypeVar

from edgeverify.base.decision import Decision

MOST_QUEUED = 256
_LAST_CHANCE = 1.0
"""Seconds for which a sink that is being closed may still take what is queued."""

Item = TypeVar("Item")
logger = logging.getLogger(__name__)


class Trigger(StrEnum):
    CARD = "card"
    SOCKET = "socket"
    WALK_UP = "walk_up"


@dataclass(frozen=True, kw_only=True)
class Event:
    kind: ClassVar[str]

    def to_json(self) -> dict[str, Any]:
        return {"event": self.kind} | asdict(self)


@dataclass(frozen=True, kw_only=True)
class Ready(Event):
    kind = "ready"
    store: str
    camera: str
    faults: dict[str, str]


@dataclass(frozen=True, kw_only=True)
class Fault(Event):
    kind = "fault"
    part: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Recovered(Event):
    kind = "recovered"
    part: str
    reason: None = None


@dataclass(frozen=True, kw_only=True)
class AttemptEvent(Event):
    trigger: Trigger
    door: bool
    """Whether this attempt can open the door."""


@dataclass(frozen=True, kw_only=True)
class Started(AttemptEvent):
    kind = "attempt"
    name: str | None


@dataclass(frozen=True, kw_only=True)
class Hinted(AttemptEvent):
    kind = "hint"
    hint: str


@dataclass(frozen=True, kw_only=True)
class Result(AttemptEvent):
    kind = "result"
    decision: Decision

    def to_json(self) -> dict[str, Any]:
        entry = super().to_json()
        decision = entry.pop("decision")
        return entry | decision


class Sink(Generic[Item]):
    """Hands items to `deliver` on a thread of its own. If that falls behind, the oldest are dropped."""

    def __init__(self, deliver: Callable[[Item], None]) -> None:
        self._deliver, self._queue = deliver, deque[Item](maxlen=MOST_QUEUED)
        self._changed, self._closed = threading.Condition(), False
        self._thread = threading.Thread(target=self._run, name="sink", daemon=True)
        self._thread.start()

    def put(self, item: Item) -> None:
        with self._changed:
            self._queue.append(item)
            self._changed.notify()

    def close(self, patience: float = _LAST_CHANCE) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()
        self._thread.join(patience)

    def _run(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._queue or self._closed)
                if not self._queue:
                    return
                item = self._queue.popleft()
            try:
                self._deliver(item)
            except Exception as error:  # One item that can't be delivered must not cost the sink all the rest.
                logger.warning("an event was lost: %r", error)


class Events:
    """Passes each event to every sink. Any thread may use it."""

    def __init__(self) -> None:
        self._sinks: list[Sink[Event]] = []
        self._faults: dict[str, str] = {}
        self._changing = threading.RLock()

    def subscribe(self, deliver: Callable[[Event], None], first: Event | None = None) -> Sink[Event]:
        sink = Sink(deliver)
        with self._changing:
            if first:
                sink.put(first)
            self._sinks.append(sink)
        return sink

    def unsubscribe(self, sink: Sink[Event]) -> None:
        with self._changing:
            self._sinks = [each for each in self._sinks if each is not sink]
        sink.close(patience=0)

    def publish(self, event: Event) -> None:
        with self._changing:
            for sink in self._sinks:
                sink.put(event)

    def report(self, part: str, fault: str | None) -> None:
        """The state of one part of the door. Only a change is published, so that an idle service writes nothing."""
        with self._changing:
            if fault and part not in self._faults:
                self._faults[part] = fault
                self.publish(Fault(part=part, reason=fault))
            elif not fault and part in self._faults:
                del self._faults[part]
                self.publish(Recovered(part=part))

    def faults(self) -> dict[str, str]:
        with self._changing:
            return dict(self._faults)

    def close(self) -> None:
        with self._changing:
            sinks, self._sinks = self._sinks, []
        for sink in sinks:
            sink.close()
