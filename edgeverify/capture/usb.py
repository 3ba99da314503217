"""USB cameras, through V4L2."""

import errno
import fcntl
import math
import os
import struct
from contextlib import suppress
from pathlib import Path

import cv2

from edgeverify.base.errors import CameraError
from edgeverify.capture.age import ByQueue
from edgeverify.capture.exposure import STEPS
from edgeverify.capture.video import SILENCE, OpenCvDriver

# From linux/videodev2.h.
_QUERY_CAPABILITIES, _REQUEST_BUFFERS = 0x80685600, 0xC0145608
_QUERY_CONTROL, _BACKLIGHT_COMPENSATION = 0xC0445624, 0x0098091C
_CAPTURES, _MEDIA_CONTROLLED = 0x1, 0x20000000
_BUFFERS = 4
"""OpenCV asks V4L2 for this many."""
_NOT_CAMERAS = (b"bcm2835-isp", b"unicam", b"rp1-cfe", b"pispbe")
"""A Pi's own video nodes, which open and then never give a frame."""


def _gives_video(descriptor: int) -> bool:
    try:
        answer = fcntl.ioctl(descriptor, _QUERY_CAPABILITIES, bytes(104))
    except OSError:
        return False
    (abilities,) = struct.unpack_from("I", answer, 88)
    return abilities & (_CAPTURES | _MEDIA_CONTROLLED) == _CAPTURES and not answer.startswith(_NOT_CAMERAS)


def _diagnose(path: Path) -> None:
    """Raise if it is missing, forbidden, busy or no camera. OpenCV gives one message for all four."""
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        try:
            if not _gives_video(descriptor):
                raise CameraError(f"{path} is not a camera's video node; see /dev/v4l/by-id, or use pi for a ribbon")
            fcntl.ioctl(descriptor, _REQUEST_BUFFERS, struct.pack("5I", 0, 1, 1, 0, 0))
        finally:
            os.close(descriptor)
    except PermissionError as error:
        raise CameraError(f"{path} is forbidden to this user; add the user to the group video") from error
    except OSError as error:
        if error.errno == errno.EBUSY:
            raise CameraError(f"{path} is busy; stop the program that is using it") from error
        if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO):
            raise CameraError(f"{path} is missing; check the cable, or pick a name from /dev/v4l/by-id") from error
        raise CameraError(f"{path} can't be opened: {error.strerror}; plug it in again") from error


def _most_compensation(path: Path) -> int | None:
    """The highest value of the camera's backlight compensation, if it has that control."""
    with suppress(OSError), path.open("rb", buffering=0) as device:
        answer = fcntl.ioctl(device, _QUERY_CONTROL, struct.pack("I64x", _BACKLIGHT_COMPENSATION))
        return struct.unpack_from("i", answer, 44)[0]
    return None


def find_usb_camera() -> Path | None:
    """The first camera, by a name that survives a reboot where it has one."""
    nodes = [*sorted(Path("/dev/v4l/by-id").glob("*")), *sorted(Path("/dev").glob("video*"))]
    for path in nodes:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_NONBLOCK)
        except PermissionError:
            return path  # Opening it will say what to do.
        except OSError:
            continue
        usable = _gives_video(descriptor)
        os.close(descriptor)
        if usable:
            return path
    return None


class Usb(OpenCvDriver):
    def __init__(self, path: Path) -> None:
        _diagnose(path)
        os.environ["OPENCV_VIDEOIO_V4L_SELECT_TIMEOUT"] = str(int(SILENCE))
        super().__init__(str(path), str(path.resolve()), cv2.CAP_V4L2, [])
        if not self._capture.isOpened():
            raise CameraError(f"{path} offers no picture format that can be read; try another camera")
        self.dating = ByQueue(depth=_BUFFERS)
        # Only wishes: whatever the camera gives instead is used as it comes.
        self._capture.set(cv2.CAP_PROP_FOURCC, cv2.VideoWriter.fourcc(*"MJPG"))
        self._capture.set(cv2.CAP_PROP_FRAME_WIDTH, 640)
        self._capture.set(cv2.CAP_PROP_FRAME_HEIGHT, 480)
        self._step, self._most = 0, _most_compensation(path)
        self._usual = None if self._most is None else self._capture.get(cv2.CAP_PROP_BACKLIGHT)

    def expose(self, step: int) -> None:
        """By backlight compensation, which leaves exposure automatic: a crash can't leave the camera blind."""
        if step != self._step and self._most is not None and self._usual is not None:
            self._capture.set(
                cv2.CAP_PROP_BACKLIGHT, math.ceil(self._usual + (self._most - self._usual) * step / STEPS)
            )
        self._step = step

    def close(self) -> None:
        self.expose(0)  # The camera would keep it for the next program.
        super().close()
