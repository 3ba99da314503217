"""Putting a door together from its settings, and taking it apart safely."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial

from edgeverify.base.errors import StoreError
from edgeverify.capture.camera import Camera
from edgeverify.door.control.desk import Desk
from edgeverify.door.control.listener import Listener
from edgeverify.door.events import Event, Events
from edgeverify.door.inputs.readers import Reader
from edgeverify.door.lock import Lock
from edgeverify.door.outputs.hooks import Hooks
from edgeverify.door.outputs.lines import open_line
from edgeverify.door.service import DoorService
from edgeverify.store.tenancy import serving
from edgeverify.verifier import Verifier


@contextmanager
def assembled(verifier: Verifier, show: Callable[[Event], None]) -> Iterator[DoorService]:
    """A service that is ready to run. `show` is given every event, on a thread of its own."""
    settings = verifier.settings
    if verifier.store.bundle_digest() is None:
        raise StoreError(f"{settings.home} has no bundle; run: edgeverify enroll, or edgeverify bundle install")
    with ExitStack() as parts:
        parts.enter_context(serving(settings.home))
        listener = parts.enter_context(closing(Listener(settings.home)))
        hooks = parts.enter_context(closing(Hooks(settings)))
        events = parts.enter_context(closing(Events()))
        events.subscribe(show)
        events.subscribe(hooks.deliver)
        lock = None
        if settings.relay:
            lock = Lock(open_line(settings.relay, settings.relay_active_low), settings.pulse)
            parts.callback(lock.close)
        camera = parts.enter_context(Camera(settings.device, settings.rotation, resident=True))
        verifier.galleries.engine().load()
        service = DoorService(verifier, camera, lock, events)
        if settings.reader:
            parts.callback(Reader(settings.reader, service.on_card, partial(events.report, "reader")).close)
        desk = Desk(settings.home, camera, events, service.on_request)
        listener.start(desk.answer)
        events.publish(desk.status())
        yield service
