"""Things that people wear, drawn from the five points so that they follow a turned head."""

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.register import as_points
from edgeverify_export.data.conditions.shot import Shot, between, bump

_FRACTION_BITS = 4
"""OpenCV draws at fractions of a pixel when coordinates are given in fixed point."""
_CIRCLE = np.exp(2j * np.pi * np.arange(24) / 24)
_MASK_COLOURS = (225, 195, 150), (230, 230, 230), (35, 32, 30)
"""Surgical blue, white and black."""


def mask(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """From the chin to just under the nose, or up to its bridge."""
    left, right, nose, *mouth = shot.landmarks.tolist()
    eyes, lips = (left + right) / 2, sum(mouth) / 2
    top = nose + (eyes - nose) * between(random, -0.3, 0.85, severity)
    cheeks, chin = 1j * (top.imag + random.uniform(4, 10)), lips + 1j * random.uniform(24, 30)
    half = np.array([top + 7, cheeks + 39, 1j * lips.imag + 37, chin + 23 - 9j, chin + 9])
    mirrored = half - 2 * np.array([7, 39, 37, 23, 9])
    places = shot.places()
    pleats = 1 + random.uniform(0, 0.1) * np.sin((places.imag - places.real**2 / 200) * random.uniform(0.4, 0.9))
    known = random.integers(len(_MASK_COLOURS) + 1)
    colour = _MASK_COLOURS[known] if known < len(_MASK_COLOURS) else random.uniform(20, 230, 3)
    shading = pleats * (0.6 + 0.4 * bump(places - nose, 35, 45)) * random.uniform(0.7, 1.05)
    return _covered(shot, area_of(shot, np.r_[half, mirrored[::-1]]), shading, np.array(colour))


def sunglasses(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Round to square lenses that pass little of the eyes and mirror some of the sky, in a frame."""
    left, right = shot.landmarks[:2].tolist()
    width, height = abs(right - left) * random.uniform(0.38, 0.47), random.uniform(9, 14)
    lens = _CIRCLE / (np.abs(_CIRCLE.real) ** 4 + np.abs(_CIRCLE.imag) ** 4) ** random.uniform(0, 0.25)
    lens = lens.real * width + 1j * (lens.imag * height + 2)
    glass = area_of(shot, left + lens, right + lens)
    bar = np.array([left - 22 - 4j, right + 22 - 4j, right + 22 - 2j, left - 22 - 2j])
    rim = random.uniform(1.05, 1.2)
    frame = (area_of(shot, left + lens * rim, right + lens * rim, bar) - glass).clip(0)
    sky = 1 + random.uniform(0, 2) * bump(shot.places() - left + 10j, 200, 9)
    opacity = min(1, between(random, 0.65, 1.15, severity))
    tinted = _covered(shot, glass * opacity, sky, random.uniform(5, 35, 3))
    return _covered(tinted, frame, np.ones_like(frame), random.uniform(0.7, 1, 3) * random.choice((25, 25, 160)))


def cap(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """A peak pulled down to the brows, with the eyes in its shadow."""
    brim = shot.landmarks[:2].mean().imag - between(random, 20, 3, severity)
    places = shot.places()
    shadow = between(random, 0.2, 0.8, severity) * bump(places - 1j * brim, 60, 18)
    shaded = shot.showing(shot.image * (1 - shadow)[..., None])
    crown = 47 * _CIRCLE.real + 1j * (brim + np.where(_CIRCLE.imag < 0, 52, -5) * _CIRCLE.imag + 5)
    return _covered(shaded, area_of(shot, crown), 0.6 + 0.4 * bump(places + 45j, 45, 30), random.uniform(15, 200, 3))


def area_of(shot: Shot, *outlines: Array) -> Array:
    """(rows, columns): how much of each pixel lies inside any of these outlines of places."""
    area = np.zeros(shot.image.shape[:2], np.uint8)
    for outline in outlines:
        corners = (shot.to_picture(as_points(outline)) * 2**_FRACTION_BITS).round().astype(np.int32)
        cv2.fillPoly(area, [corners], 255, cv2.LINE_AA, _FRACTION_BITS)
    return area.astype(np.float32) / 255


def _covered(shot: Shot, area: Array, shading: Array, colour: Array) -> Shot:
    cover = cv2.merge([cv2.convertScaleAbs(shading, alpha=level) for level in colour.tolist()])
    return shot.showing(cv2.blendLinear(cover, shot.image, area, 1 - area))
