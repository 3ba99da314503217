"""Any camera, read on a thread of its own: frames are always fresh, and no caller waits past its deadline."""

import threading
import time
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Protocol, Self

import cv2

from edgeverify.base.arrays import Image
from edgeverify.base.errors import CameraError, EdgeVerifyError
from edgeverify.base.names import without_secrets
from edgeverify.capture.frames import Frame
from edgeverify.capture.ribbon import Ribbon, has_ribbon_program
from edgeverify.capture.usb import Usb, find_usb_camera
from edgeverify.capture.video import SILENCE, Recording, Stream

_ROTATIONS = {90: cv2.ROTATE_90_CLOCKWISE, 180: cv2.ROTATE_180, 270: cv2.ROTATE_90_COUNTERCLOCKWISE}
_STALL, _BACKLOG = 0.5, 0.25
"""After a wait longer than the first, what arrives within the second may be as old as the wait."""
_REOPEN_AFTER = 0.5


class Driver(Protocol):
    def grab(self) -> bool:
        """Wait for the next frame, without decoding it if possible. False at the end of a recording."""

    def retrieve(self) -> Image | None:
        """The frame last grabbed; None if it is corrupt."""

    def close(self) -> None: ...


def find_camera() -> str:
    if usb := find_usb_camera():
        return str(usb)
    if has_ribbon_program():
        return "pi"
    raise CameraError("no camera was found; plug one in, or name one with --device")


def open_driver(spec: str) -> Driver:
    if spec == "pi":
        return Ribbon()
    if "://" in spec:
        return Stream(spec)
    path = Path(f"/dev/video{spec}" if spec.isdecimal() else spec)
    return (
        Usb(path) if path.is_char_device() or (path.is_relative_to("/dev") and not path.is_file()) else Recording(path)
    )


class Camera:
    """Starts opening at once. A `resident` one reopens whatever is lost, and plays a video file in a loop."""

    def __init__(self, spec: str | None = None, rotation: int = 0, *, resident: bool = False) -> None:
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
        self._thread = threading.Thread(target=self._run, name="camera", daemon=True)
        self._thread.start()

    def frames(self, deadline: float) -> Generator[Frame, None, None]:
        began = heard = time.monotonic()
        last: Frame | None = None
        with self._changed:
            self._readers += 1
            old_fault = self.fault if self._resident else None
        try:
            while True:
                with self._changed:
                    while not ((frame := self._latest) and frame is not last and frame.time >= began):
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
                if self._resident:
                    self._closed.wait(_REOPEN_AFTER)
            if not self._resident:
                break
        with self._changed:
            self._finished = True
            self._changed.notify_all()

    def _read(self, driver: Driver) -> None:
        stalled_since = stalled_until = 0.0
        if isinstance(driver, Recording) and not self._resident:
            # A recording has no present of its own, so it starts with the attempt and none of it is missed.
            while not self._readers and not self._closed.wait(0.005):
                pass
        while not self._closed.is_set():
            # A frame is dated by when the wait for it began: it can't have left the camera's queue any earlier.
            asked = time.monotonic()
            if not driver.grab():
                return
            if (arrived := time.monotonic()) - asked > _STALL:
                stalled_since, stalled_until = asked, arrived + _BACKLOG
            self.fault = None
            if self._readers and (image := driver.retrieve()) is not None:
                image = image if self._rotation is None else cv2.rotate(image, self._rotation)
                with self._changed:
                    self._latest = Frame(image, stalled_since if arrived < stalled_until else asked)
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
