"""Any camera, read on a thread of its own: an old frame is never given, and no caller waits past its deadline."""

import math
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import Protocol, Self, runtime_checkable

import cv2

from edgeverify.base.arrays import Image
from edgeverify.base.errors import CameraError, EdgeVerifyError
from edgeverify.base.names import without_secrets
from edgeverify.capture.age import MAX_AGE, Arrival, ByQueue, Dating, timed
from edgeverify.capture.exposure import Exposure
from edgeverify.capture.frames import Frame
from edgeverify.capture.ribbon import Ribbon, has_ribbon_program
from edgeverify.capture.stream import Stream
from edgeverify.capture.usb import Usb, find_usb_camera
from edgeverify.capture.video import SILENCE, Recording

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_REOPEN_AFTER = 0.5
_BEHIND = 0.25
"""Seconds. A frame older than this that was already waiting has newer ones behind it, and is not worth decoding."""
_CATCH_UP = 6.0
"""Seconds in which a stream that has just been opened must start to give fresh frames."""
_RECOVERED_AFTER = 2.5
"""Seconds of fresh frames after which a camera is reported to work again."""


class Driver(Protocol):
    dating: Dating

    def grab(self) -> bool:
        """Wait for the next frame, without decoding it if possible. False at the end of a recording."""

    def retrieve(self) -> Image | None:
        """The frame last grabbed; None if it is corrupt."""

    def close(self) -> None: ...


@runtime_checkable
class Adjustable(Protocol):
    def expose(self, step: int) -> None:
        """Raise the exposure this many steps above the camera's own choice."""


def find_camera() -> str:
    if usb := find_usb_camera():
        return str(usb)
    if has_ribbon_program():
        return "pi"
    raise CameraError("no camera was found; plug one in, or name one with --device")


def _path_of(spec: str) -> Path:
    return Path(f"/dev/video{spec}" if spec.isdecimal() else spec)


def _is_recording(spec: str) -> bool:
    if spec == "pi" or "://" in spec:
        return False
    path = _path_of(spec)
    if path.is_relative_to("/dev"):  # A camera that is unplugged is still no file.
        return path.is_file()
    with suppress(PermissionError):
        return not path.is_char_device()
    return True


def open_driver(spec: str) -> Driver:
    if spec == "pi":
        return Ribbon()
    if "://" in spec:
        return Stream(spec)
    return Recording(_path_of(spec)) if _is_recording(spec) else Usb(_path_of(spec))


class Camera:
    """Starts opening at once. A `resident` one reopens whatever is lost, and plays a video file in a loop."""

    def __init__(
        self,
        spec: str | None = None,
        rotation: int = 0,
        *,
        resident: bool = False,
        on_state: Callable[[str | None], None] = lambda _: None,
    ) -> None:
        """`on_state` is told each fault, and None while the camera works."""
        self.rotation, self._on_state = rotation, on_state
        self.name = without_secrets(spec) if spec else "camera"
        self.fault: CameraError | None = None
        """Why there are no frames at present."""
        self.spec = spec
        """As given; or, once it has been found, the camera that was chosen."""
        self._automatic, self._rotation, self._resident = spec is None, _ROTATIONS.get(rotation), resident
        self._changed, self._closed = threading.Condition(), threading.Event()
        self._driver: Driver | None = None
        self._latest: Frame | None = None
        self._readers, self._finished = 0, False
        self._exposure = Exposure()
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    @property
    def plays_a_file(self) -> bool:
        return self.spec is not None and _is_recording(self.spec)

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        began = heard = time.monotonic()
        last: Frame | None = None
        with self._changed:
            self._readers += 1
            old_fault = self.fault if self._resident else None
        try:
            while True:
                with self._changed:
                    while not (
                        (frame := self._latest)
                        and frame is not last
                        and frame.time >= max(began, time.monotonic() - MAX_AGE)
                    ):
                        now = time.monotonic()
                        if self.fault and self.fault is not old_fault:
                            raise self.fault
                        if now >= deadline and (last is None or now - heard > min(1.0, (now - began) / 2)):
                            raise self._silent(now - heard)
                        if self._finished or now >= deadline:
                            return
                        if last and now - heard > SILENCE:
                            raise self._silent(now - heard)
                        self._changed.wait(min(deadline - now, 0.5))
                last = frame
                yield frame
                if (heard := time.monotonic()) >= deadline:
                    return
        finally:
            with self._changed:
                self._readers -= 1

    def _silent(self, seconds: float) -> CameraError:
        return CameraError(f"{self.name} gave no frame in {seconds:.1f} s; check the cable, or run: edgeverify doctor")

    def _run(self) -> None:
        while not self._closed.is_set():
            try:
                self.spec = find_camera() if self._automatic or self.spec is None else self.spec
                with closing(open_driver(self.spec)) as self._driver:
                    self._read(self._driver)
            except Exception as error:  # Whatever goes wrong here must reach the caller, as the camera's fault.
                cause = str(error) if isinstance(error, EdgeVerifyError) else f"{self.name} failed ({error!r})"
                with self._changed:
                    self.fault = CameraError(without_secrets(cause))
                    self._changed.notify_all()
                if self._resident and not self._closed.is_set():
                    self._on_state(without_secrets(cause))
                    self._closed.wait(_REOPEN_AFTER)
            if not self._resident:
                break
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _read(self, driver: Driver) -> None:
        if isinstance(driver, Recording) and not self._resident:
            # A recording has no present of its own, so it starts with the attempt and none of it is missed.
            while not self._readers and not self._closed.wait(0.005):
                pass
        first_frame = first_fresh = math.inf
        adjustable = driver if isinstance(driver, Adjustable) else None
        while not self._closed.is_set() and (arrival := timed(driver.grab)):
            captured, now = driver.dating.earliest(arrival), arrival.arrived
            first_frame = min(first_frame, now)
            if now - captured > MAX_AGE:
                # A local camera holds a few frames at most. What a stream holds back goes only with its connection.
                if isinstance(driver, Stream) and (first_fresh < now or now - first_frame > _CATCH_UP):
                    raise self._lagging(arrival)
                continue
            first_fresh, self.fault = min(first_fresh, now), None
            if now - first_fresh >= _RECOVERED_AFTER or isinstance(driver, Recording):
                self._on_state(None)
            backlog = isinstance(driver.dating, ByQueue) and isinstance(driver, Stream) and not arrival.waited
            if self._readers and not (backlog and now - captured > _BEHIND):
                self._publish(driver.retrieve(), captured, metered=adjustable is not None)
            if adjustable:
                adjustable.expose(self._exposure.step(now))

    def _lagging(self, arrival: Arrival) -> CameraError:
        if arrival.waited and (pause := arrival.arrived - arrival.asked) > MAX_AGE / 2:
            return CameraError(
                f"{self.name} paused for {pause:.1f} s, so its frames may be old; check the network, use the camera's "
                "sub-stream, and set it to 5 frames a second or more"
            )
        return CameraError(
            f"{self.name} lags by more than {MAX_AGE:g} s, so its frames can't be trusted; use the camera's "
            "sub-stream or a smaller picture, and check the network"
        )

    def _publish(self, image: Image | None, captured: float, *, metered: bool) -> None:
        if image is not None:
            image = image if self._rotation is None else cv2.rotate(image, self._rotation)
            with self._changed:
                self._latest = Frame(image, captured, partial(self._exposure.meter, captured) if metered else None)
                self._changed.notify_all()

    def close(self) -> None:
        self._closed.set()
        if isinstance(self._driver, Ribbon):
            self._driver.interrupt()
        self._thread.join(0.2)  # A driver that is stuck ends by its own timeout.

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
