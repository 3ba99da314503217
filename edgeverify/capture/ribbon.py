"""The Raspberry Pi's ribbon camera, through an `rpicam-vid` child process."""

import select
import shutil
import subprocess
import time

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.base.errors import CameraError
from edgeverify.capture.age import ByQueue, Dating
from edgeverify.capture.video import SILENCE

PROGRAM = "rpicam-vid"
WIDTH, HEIGHT = 640, 480  # A width that is a multiple of 128 leaves the rows unpadded.
_FIRST_FRAME = 8.0
_STOPS = 1.5
"""For each step of exposure."""
_BUFFERS = 7
"""`rpicam-vid` has six for video; one more can be on its way through the pipe."""


def has_ribbon_program() -> bool:
    return shutil.which(PROGRAM) is not None


class Ribbon:
    def __init__(self) -> None:
        self._planes = bytearray(WIDTH * HEIGHT * 3 // 2)
        self._start(step=0)

    def _start(self, step: int) -> None:
        size = ["--width", str(WIDTH), "--height", str(HEIGHT), "--framerate", "30"]
        exposure = ["--ev", f"{step * _STOPS:g}"]
        command = [PROGRAM, "-n", "-t", "0", "--codec", "yuv420", *size, *exposure, "--flush", "-o", "-"]
        try:
            self._child = subprocess.Popen(
                command, bufsize=0, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
        except OSError as error:
            raise CameraError(f"{PROGRAM} can't be started: {error.strerror}; install rpicam-apps-lite") from error
        self._step, self._patience = step, _FIRST_FRAME
        self.dating: Dating = ByQueue(depth=_BUFFERS)

    def grab(self) -> bool:
        pipe, rest, deadline = self._child.stdout, memoryview(self._planes), time.monotonic() + self._patience
        assert pipe is not None
        while rest:
            # It doesn't exit when the sensor stops, so silence is the only sign.
            if not select.select([pipe], [], [], max(0.0, deadline - time.monotonic()))[0]:
                raise CameraError("the Pi camera gives no frames; check both ends of the ribbon")
            if not (count := pipe.readinto(rest)):  # type: ignore[attr-defined]
                raise CameraError(
                    f"{PROGRAM} stopped: the Pi camera is missing or busy; try: rpicam-hello --list-cameras"
                )
            rest = rest[count:]
        self._patience = SILENCE
        return True

    def retrieve(self) -> Image:
        # The values are full range, which OpenCV's own I420 conversion would stretch.
        planes = np.frombuffer(self._planes, np.uint8)
        luma, chroma = planes[: WIDTH * HEIGHT].reshape(HEIGHT, WIDTH), planes[WIDTH * HEIGHT :]
        blue, red = (cv2.resize(plane, (WIDTH, HEIGHT)) for plane in chroma.reshape(2, HEIGHT // 2, WIDTH // 2))
        return cv2.cvtColor(cv2.merge([luma, red, blue]), cv2.COLOR_YCrCb2BGR)

    def expose(self, step: int) -> None:
        if step != self._step:  # It takes its settings only as it starts.
            self.close()
            self._start(step)

    def interrupt(self) -> None:
        self._child.kill()

    def close(self) -> None:
        with self._child:
            self.interrupt()
