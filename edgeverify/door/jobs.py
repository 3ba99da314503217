"""The requests that wait for the camera. Those that can open the door go first."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field

from edgeverify.base.errors import DoorError
from edgeverify.door.control.listener import Caller
from edgeverify.door.control.protocol import Request
from edgeverify.door.events import Trigger

MOST_WAITING = 16


@dataclass(eq=False)
class Job:
    request: Request
    trigger: Trigger
    callers: list[Caller] = field(default_factory=list)
    asked: float = field(default_factory=time.monotonic)

    @property
    def door(self) -> bool:
        return self.request.kind == "open"


class Jobs:
    """Any thread may add to it. One takes from it."""

    def __init__(self) -> None:
        self._door, self._others = deque[Job](), deque[Job]()
        self._current: Job | None = None
        self._changed = threading.Condition()

    def add(self, job: Job) -> None:
        """A request to open that repeats one which is waiting or running is the same visit, and shares its answer."""
        with self._changed:
            for earlier in filter(None, (self._current, *self._door)):
                if job.door and earlier.request == job.request:
                    if len(earlier.callers) >= MOST_WAITING and job.callers:
                        raise DoorError("the service is busy; try again")
                    earlier.callers, earlier.asked = earlier.callers + job.callers, job.asked
                    return
            queue = self._door if job.door else self._others
            if len(queue) >= MOST_WAITING:
                raise DoorError("the service is busy; try again")
            queue.append(job)
            self._changed.notify()

    def take(self, patience: float) -> Job | None:
        with self._changed:
            queue = self._changed.wait_for(lambda: self._door or self._others, patience)
            self._current = queue.popleft() if queue else None
            return self._current

    def close_current(self) -> None:
        """Its answer is known, so from now on the same request is a new visit."""
        with self._changed:
            self._current = None

    def should_yield(self, job: Job) -> bool:
        """Whatever someone asked for comes before walk-up, and whatever can open the door before all else."""
        with self._changed:
            if job.trigger is Trigger.WALK_UP:
                return bool(self._door or self._others)
            return not job.door and bool(self._door)
