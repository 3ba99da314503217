"""Network cameras, through OpenCV's FFmpeg."""

import io
import time

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.base.errors import CameraError
from edgeverify.base.names import without_secrets
from edgeverify.capture.age import ByQueue, ByTimestamp
from edgeverify.capture.video import MAX_PIXELS, SILENCE, OpenCvDriver

_TIMED = ("rtsp", "rtsps", "rtp", "rtmp", "rtmps", "srt")
"""These always carry the camera's own times. For others, FFmpeg may make times up from a guessed frame rate."""
_OPEN_TIMEOUT = 8.0


class Stream(OpenCvDriver):
    def __init__(self, url: str) -> None:
        limits = [
            cv2.CAP_PROP_OPEN_TIMEOUT_MSEC,
            int(_OPEN_TIMEOUT * 1000),
            cv2.CAP_PROP_READ_TIMEOUT_MSEC,
            int(SILENCE * 1000),
        ]
        connected = time.monotonic()
        # Each further decoding thread would hold back one more frame.
        super().__init__(without_secrets(url), url, cv2.CAP_FFMPEG, [*limits, cv2.CAP_PROP_N_THREADS, 1])
        capture = self._capture
        if not capture.isOpened():
            raise CameraError(f"{self.name} gives no video; check the address, the password and the network")
        if url.partition(":")[0].lower() in _TIMED:
            self.dating = ByTimestamp(lambda: capture.get(cv2.CAP_PROP_POS_MSEC) / 1000, connected)
        else:
            self.dating = ByQueue()
        # Each JPEG stands alone. Taken as they come and decoded only when wanted, they never pile up.
        jpegs = isinstance(self.dating, ByQueue) and capture.get(cv2.CAP_PROP_FOURCC) == cv2.VideoWriter.fourcc(*"MJPG")
        self._undecoded = jpegs and capture.set(cv2.CAP_PROP_FORMAT, -1)

    def retrieve(self) -> Image | None:
        frame = super().retrieve()
        return _decoded(frame.tobytes()) if frame is not None and self._undecoded else frame


def _decoded(jpeg: bytes) -> Image | None:
    # Not by OpenCV, whose decoder prints a warning for each frame of many webcams.
    from PIL.JpegImagePlugin import JpegImageFile

    try:
        picture = JpegImageFile(io.BytesIO(jpeg))
        if picture.width * picture.height > MAX_PIXELS:
            return None
        return cv2.cvtColor(np.asarray(picture.convert("RGB")), cv2.COLOR_RGB2BGR)
    except Exception:  # Pillow raises many types on a damaged picture.
        return None
