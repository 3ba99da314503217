"""Hard copies of good pictures: poor light, poor lenses and poor sensors, drawn at random."""

import cv2
import numpy as np

from edgeverify.base.arrays import Image
from edgeverify.face.register import Face


def relight(image: Image, face: Face, random: np.random.Generator, severity: float) -> Image:
    """Light from one side, dimmed, with a colour cast and another tone curve."""
    rows, columns = image.shape[:2]
    direction = random.normal(0, (1.5, 0.6)) * 2 * severity / face.width
    across = ((np.arange(columns) - face.centre.real) * direction[0]).astype(np.float32)
    down = ((np.arange(rows) - face.centre.imag) * direction[1]).astype(np.float32)
    shade = 1 + np.tanh(across + down[:, None]) * np.float32(random.uniform(0.3, 0.8))
    gain = np.exp(random.uniform(-1.7, 0.35) * severity + random.normal(0, 0.14 * severity, 3))
    curve = (np.arange(256)[:, None] / 255) ** np.exp(random.normal(0, 0.3 * severity)) * 255 * gain
    toned = cv2.LUT(image, (curve + random.uniform(0, 12) * severity).astype(np.float32)[None])
    return cv2.convertScaleAbs(cv2.multiply(toned, cv2.merge([shade] * 3)))


def blur(image: Image, face: Face, random: np.random.Generator, severity: float) -> Image:
    """Out of focus, or moving."""
    spread = random.uniform(0.3, 1) * severity * face.width / 45 + 0.05
    across, down = (spread, spread) if random.random() < 0.6 else random.permutation([spread * 1.6, 0.05])
    return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)


def sense(image: Image, random: np.random.Generator, severity: float) -> Image:
    """Sensor noise, then compression."""
    noise = random.standard_normal(image.shape, np.float32) * np.float32(random.uniform(1, 9) * severity)
    noisy = cv2.add(image, noise, dtype=cv2.CV_8U)
    quality = int(95 - random.uniform(20, 75) * severity)
    decoded = cv2.imdecode(cv2.imencode(".jpg", noisy, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
    assert decoded is not None
    return decoded


def monochrome(image: Image, random: np.random.Generator) -> Image:
    """Any mix of the channels; the red-heavy ones stand in for infrared."""
    return cv2.transform(image, np.tile(random.dirichlet((1, 2, 2)), (3, 1)))


def degrade(image: Image, face: Face, random: np.random.Generator, severity: float = 1.0) -> Image:
    """Some or all of the faults above, on a picture of the same size."""
    if random.random() < 0.65:
        image = relight(image, face, random, severity)
    if random.random() < 0.55:
        image = blur(image, face, random, severity)
    if random.random() < 0.7:
        # A small sensor sees the face with fewer pixels, so its noise and blocks are coarser.
        rows, columns = image.shape[:2]
        scale = min(1.0, random.uniform(28, 110) / severity / face.width)
        size = max(1, round(columns * scale)), max(1, round(rows * scale))
        image = sense(cv2.resize(image, size, interpolation=cv2.INTER_AREA), random, severity)
        image = cv2.resize(image, (columns, rows))
    return monochrome(image, random) if random.random() < 0.15 else image
