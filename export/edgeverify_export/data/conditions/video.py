"""What happens between the sensor and us: few pixels, few bits, and frames mixed with each other."""

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.face.register import Similarity, resized, warp
from edgeverify_export.data.conditions.shot import Shot, any_direction, between, either_way


def thin_stream(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """A starved video codec, which smears. Lossy WebP is a VP8 key frame, with its prediction and deblocking."""
    quality = round(between(random, 50, 1, severity))
    return _coded(shot, between(random, 70, 32, severity), ".webp", [cv2.IMWRITE_WEBP_QUALITY, max(quality, 1)])


def mjpeg(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """A cheap USB camera, which sharpens hard and then leaves blocks and ringing."""
    sharpening = random.uniform(0, 1.5)
    soft = cv2.GaussianBlur(shot.image, (0, 0), 2 * shot.scale)
    sharpened = shot.showing(cv2.addWeighted(shot.image, 1 + sharpening, soft, -sharpening, 0))
    quality = round(between(random, 60, 10, severity))
    return _coded(sharpened, between(random, 70, 28, severity), ".jpg", [cv2.IMWRITE_JPEG_QUALITY, max(quality, 1)])


def _coded(shot: Shot, face_width: float, suffix: str, options: list[int]) -> Shot:
    """Sent with the face at most this many pixels wide, and enlarged again."""
    small, _ = resized(shot.image, shot.face.points, min(1, face_width / shot.face.width))
    decoded = cv2.imdecode(cv2.imencode(suffix, small, options)[1], cv2.IMREAD_COLOR)
    assert decoded is not None
    return shot.showing(cv2.resize(decoded, shot.size))


def ghosting(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Temporal noise reduction, which leaves a moving face with a faint copy of the frame before."""
    share = random.uniform(0.25, 0.45)
    earlier = _moved(shot, any_direction(random) * between(random, 2, 9, severity))
    return shot.showing(cv2.addWeighted(shot.image, 1 - share, earlier, share, 0))


def interlacing(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """An analogue camera: odd and even lines are a field apart, so a moving face is combed."""
    step = complex(either_way(random), random.normal(0, 0.3)) * between(random, 1, 5, severity)
    line = max(1, round(random.uniform(1, 2.4) * shot.scale))
    odd = np.arange(len(shot.image)) // line % 2 == 1
    return shot.showing(np.where(odd[:, None, None], _moved(shot, step), _moved(shot, -step)))


def _moved(shot: Shot, step: complex) -> Image:
    return warp(shot.image, Similarity(1, step * shot.scale), *shot.size)
