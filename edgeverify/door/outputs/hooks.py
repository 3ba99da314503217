"""Commands that run after a door attempt: no shell, a time limit, and never in the door's way."""

import logging
import os
import re
import signal
import subprocess
import threading
from collections.abc import Sequence
from contextlib import suppress

from edgeverify.base.decision import Decision, Outcome
from edgeverify.base.settings import Settings
from edgeverify.door.events import Event, Result

_MOST_AT_ONCE = 8

logger = logging.getLogger(__name__)


class Hook:
    def __init__(self, command: Sequence[str], seconds: float) -> None:
        self._command, self._seconds = command, seconds
        self._room = threading.BoundedSemaphore(_MOST_AT_ONCE)
        self._running: set[int] = set()

    def start(self, decision: Decision) -> None:
        if not self._command:
            return
        if not self._room.acquire(blocking=False):
            logger.warning("%s was not run: %d are still running", self._command[0], _MOST_AT_ONCE)
            return
        threading.Thread(target=self._run, args=(decision,), name="hook", daemon=True).start()

    def _run(self, decision: Decision) -> None:
        values = {"name": decision.name or "", "outcome": str(decision.outcome), "reason": decision.reason}
        program, *arguments = self._command
        # In one pass, so that a name which holds braces stays as it is.
        arguments = [re.sub(r"\{(name|outcome|reason)\}", lambda found: values[found[1]], each) for each in arguments]
        environment = {
            name: value for name, value in os.environ.items() if not name.startswith(("EDGEVERIFY_", "NOTIFY_"))
        }
        environment |= {f"EDGEVERIFY_{name.upper()}": value for name, value in values.items()}
        try:
            with subprocess.Popen(
                [program, *arguments], stdin=subprocess.DEVNULL, stdout=2, env=environment, start_new_session=True
            ) as child:
                self._running.add(child.pid)
                try:
                    if status := child.wait(self._seconds):
                        logger.warning("%s exited with %d", program, status)
                except subprocess.TimeoutExpired:
                    logger.warning("%s was stopped after %g s; see hook_timeout", program, self._seconds)
                    _kill(child.pid)
                self._running.discard(child.pid)
        except (OSError, ValueError) as error:
            logger.warning("%s can't be run: %s; check config.toml", program, error)
        finally:
            self._room.release()

    def close(self) -> None:
        for child in list(self._running):
            _kill(child)


def _kill(group: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(group, signal.SIGKILL)


def _is_refusal(decision: Decision) -> bool:
    """An empty doorway is none, and neither is a fault, unless a face had failed to match by then."""
    if decision.outcome is Outcome.ERROR:
        return decision.threshold is not None and (decision.score is None or decision.score < decision.threshold)
    return decision.outcome is not Outcome.NO_FACE


class Hooks:
    """`on_accept` and `on_reject`, as a sink of events."""

    def __init__(self, settings: Settings) -> None:
        self._on_accept = Hook(settings.on_accept, settings.hook_timeout)
        self._on_reject = Hook(settings.on_reject, settings.hook_timeout)

    def deliver(self, event: Event) -> None:
        if not (isinstance(event, Result) and event.door):
            return
        if event.decision.accepted:
            self._on_accept.start(event.decision)
        elif _is_refusal(event.decision):
            self._on_reject.start(event.decision)

    def close(self) -> None:
        self._on_accept.close()
        self._on_reject.close()
