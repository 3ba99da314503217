"""Putting a door together from its settings, and taking it apart safely."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path

from edgeverify.base.decision import LivenessMode
from edgeverify.base.errors import DoorError, StoreError
from edgeverify.base.settings import Settings
from edgeverify.bundle.engine import Engine
from edgeverify.capture.camera import Camera
from edgeverify.door.claim import Claim, note_claim
from edgeverify.door.control.desk import Desk
from edgeverify.door.control.listener import Listener
from edgeverify.door.events import Event, Events, Fault, Recovered
from edgeverify.door.inputs.readers import Reader
from edgeverify.door.lock import Lock
from edgeverify.door.outputs.hooks import Hooks
from edgeverify.door.outputs.lines import open_line
from edgeverify.door.service import DoorService
from edgeverify.liveness.modes import missing_passive, require_runnable
from edgeverify.store import log
from edgeverify.store.tenancy import serving
from edgeverify.verifier import Verifier

logger = logging.getLogger(__name__)


@contextmanager
def assembled(verifier: Verifier, show: Callable[[Event], None]) -> Iterator[DoorService]:
    """A service that is ready to run. `show` is given every event, on a thread of its own."""
    settings = verifier.settings
    if verifier.store.bundle_digest() is None:
        raise StoreError(f"{settings.home} has no bundle; run: edgeverify enroll, or edgeverify bundle install")
    with ExitStack() as parts:
        parts.enter_context(serving(settings.home))
        verifier.store.database.check_reserve()
        listener = parts.enter_context(closing(Listener(settings.home)))
        hooks = parts.enter_context(closing(Hooks(settings)))
        events = parts.enter_context(closing(Events()))
        events.subscribe(show)
        events.subscribe(hooks.deliver)
        events.subscribe(partial(_log_fault, settings.home))
        lock = parts.enter_context(_lock(settings, events))
        report = partial(events.report, "camera")
        camera = parts.enter_context(Camera(settings.device, settings.rotation, resident=True, on_state=report))
        _load(verifier.galleries.engine(), settings.liveness)
        service = DoorService(verifier, camera, lock, events)
        if settings.reader:
            parts.callback(Reader(settings.reader, service.on_card, partial(events.report, "reader")).close)
        desk = Desk(settings.home, camera, events, service.on_request)
        listener.start(desk.answer)
        events.publish(desk.status())
        yield service


def _load(engine: Engine, liveness: LivenessMode) -> None:
    require_runnable(liveness, engine.bundle)
    if liveness is LivenessMode.TURN and (missing := missing_passive(engine.bundle)):
        logger.warning("%s", missing)
    engine.load()


@contextmanager
def _lock(settings: Settings, events: Events) -> Iterator[Lock | None]:
    if (claim := Claim.of(settings)) is None:
        note_claim(settings.home, None)
        yield None
        return
    try:
        with closing(Lock(open_line(claim.relay, claim.active_low), settings.pulse)) as lock:
            note_claim(settings.home, claim)
            yield lock
    except DoorError as error:
        events.report("lock", str(error))
        raise


def _log_fault(home: Path, event: Event) -> None:
    if isinstance(event, Fault | Recovered):
        log.record(home, log.FaultEntry(part=event.part, reason=event.reason))
