"""Video files, through OpenCV's FFmpeg."""

import os
import time
from collections.abc import Generator
from pathlib import Path

import cv2

from edgeverify.base.arrays import Image
from edgeverify.base.errors import CameraError, InputError
from edgeverify.base.named_files import open_input
from edgeverify.capture.age import ByQueue, Dating
from edgeverify.capture.frames import Frame

MAX_PIXELS = 8192 * 4320
MAX_SECONDS = 1800
SILENCE = 3.0
"""Seconds without a frame after which a camera counts as lost."""


class OpenCvDriver:
    """What the drivers built on `cv2.VideoCapture` share."""

    dating: Dating

    def __init__(self, name: str, source: str, backend: int, parameters: list[int]) -> None:
        # Their messages would repeat ours, and can hold a stream's password.
        os.environ["OPENCV_FFMPEG_LOGLEVEL"] = "-8"
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
        self.name, self._capture = name, cv2.VideoCapture(source, backend, parameters)

    def grab(self) -> bool:
        if not self._capture.grab():
            raise CameraError(
                f"{self.name} stopped giving frames; check its cable or network, or run: edgeverify doctor"
            )
        return True

    def retrieve(self) -> Image | None:
        decoded, image = self._capture.retrieve()
        return image if decoded else None

    def close(self) -> None:
        self._capture.release()


class Recording(OpenCvDriver):
    """A video file. As a camera's driver, it plays in real time."""

    def __init__(self, path: Path) -> None:
        self._file = open_input(path)
        # By descriptor, because OpenCV can't take a name that is not UTF-8, and FFmpeg reads meaning into some.
        super().__init__(str(path), f"/dev/fd/{self._file.fileno()}", cv2.CAP_FFMPEG, [])
        self._capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        self.dating = ByQueue(depth=0)  # It has no present of its own, so a frame is from when it is asked for.
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self._interval, self._count, self._began = 1 / (rate if 0.01 <= rate <= 1000 else 25), 0, time.monotonic()
        pixels = self._capture.get(cv2.CAP_PROP_FRAME_WIDTH) * self._capture.get(cv2.CAP_PROP_FRAME_HEIGHT)
        if pixels > MAX_PIXELS or self._capture.get(cv2.CAP_PROP_FRAME_COUNT) * self._interval > MAX_SECONDS:
            self.close()
            raise InputError(f"{path} is larger than 8K or longer than {MAX_SECONDS // 60} minutes; cut it down")

    def _advance(self) -> bool:
        if self._capture.grab():
            self._count += 1
            return self._count * self._interval <= MAX_SECONDS
        if not self._count:
            raise InputError(f"{self.name} is empty, damaged or not a video; copy it again from its source")
        return False

    def grab(self) -> bool:
        time.sleep(max(0.0, self._began + self._count * self._interval - time.monotonic()))
        return self._advance()

    def frames(self) -> Generator[Frame, None, None]:
        """Every frame, as fast as they are taken, timed by their place in the video."""
        try:
            while self._advance():
                if (image := self.retrieve()) is not None:
                    yield Frame(image, self._count * self._interval)
        finally:
            self.close()

    def close(self) -> None:
        super().close()
        self._file.close()
