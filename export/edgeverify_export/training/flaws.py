"""Faces with known flaws, and faces that are merely poor, for the inspector to tell apart."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.enrolling.inspection import Inspection
from edgeverify.face.register import MEAN_FACE, Crop, Face, as_points
from edgeverify_export.data.conditions import covers, optics
from edgeverify_export.data.conditions.kinds import TRAINED, at_a_door
from edgeverify_export.data.conditions.shot import Shot, any_direction, bump, either_way
from edgeverify_export.data.degrade import degrade

STAGE = Crop(112, 112, (MEAN_FACE - (56, 66)) * 0.8 + 55.5)
"""Flaws are drawn at this size, which is small enough to be quick, and wider than what the inspector sees."""
_HARMLESS = tuple(sorted(set(TRAINED) - {"mask", "sunglasses", "motion", "defocus"}))
_ROOMY = 1.8
"""Face widths. In a tighter picture, a strong squeeze would show the picture's edge, and be known by that."""
_SOUND = Inspection(mouth_covered=0, eyes_covered=0, negative=0, smear=0, stretch=0)


def flawed(source: Shot, fabrics: Sequence[Image], random: np.random.Generator) -> tuple[Shot, Inspection]:
    """The face on the stage, with each flaw by a chance of its own, and what the inspector should make of it."""
    truth = _SOUND
    if random.random() < 0.35:
        most = 0.85 if min(source.size) >= _ROOMY * source.face.width else 0.25
        truth = replace(truth, stretch=either_way(random) * random.uniform(0, most))
    shot = _staged(source, truth.stretch)
    if (chance := random.random()) < 0.2:
        shot = covers.mask(shot, random, random.uniform(0.5, 1)) if chance < 0.06 else _veiled(shot, fabrics, random)
        truth = replace(truth, mouth_covered=1)
    if (chance := random.random()) < 0.12:
        shot = _dark_glasses(shot, random) if chance < 0.07 else _blindfolded(shot, fabrics, random)
        truth = replace(truth, eyes_covered=1)
    if random.random() < 0.25:
        offsets = _blur_offsets(random) * random.uniform(0.5, 8)
        shot, truth = optics.spread(shot, offsets), replace(truth, smear=_longest_deviation(offsets))
    if (chance := random.random()) < 0.45:
        shot = at_a_door(shot, random, _HARMLESS, int(random.integers(1, 3)))
    elif chance < 0.6:
        shot = shot.showing(degrade(shot.image, shot.face, random, random.uniform(0.3, 0.9)))
    if random.random() < 0.07:
        shot, truth = shot.showing(255 - shot.image), replace(truth, negative=1)
    return shot, truth


def _staged(source: Shot, stretch: float) -> Shot:
    """Registered on the stage, and `exp(stretch)` times as wide for its height as it was."""
    placement = STAGE.placement(source.face.points).inverse()
    gain, shift = placement.gain, placement.shift
    upright = np.array([[gain.real, -gain.imag, shift.real], [gain.imag, gain.real, shift.imag]])
    gains = np.exp([stretch / 2, -stretch / 2])
    matrix = upright * gains[:, None] + np.c_[np.zeros((2, 2)), STAGE.width / 2 * (1 - gains)]
    image = cv2.warpAffine(source.image, matrix, (STAGE.width, STAGE.height), borderMode=cv2.BORDER_REPLICATE)
    return Shot(image, Face(source.face.points @ matrix[:, :2].T + matrix[:, 2]))


def _blur_offsets(random: np.random.Generator) -> Array:
    """A stroke, a disc or a bell, with a deviation of 1 along its longest way."""
    bell = random.normal(size=200) + 1j * random.normal(size=200)
    offsets = (optics.stroke(random), optics.stroke(random), optics.disc(), bell - bell.mean())[random.integers(4)]
    return offsets / _longest_deviation(offsets)


def _longest_deviation(offsets: Array) -> float:
    return float(np.sqrt(np.linalg.eigvalsh(np.cov(as_points(offsets).T))[-1]))


def _dark_glasses(shot: Shot, random: np.random.Generator) -> Shot:
    return covers.sunglasses(shot, random, 2)  # At this severity they pass next to nothing of the eyes.


def _veiled(shot: Shot, fabrics: Sequence[Image], random: np.random.Generator) -> Shot:
    """Cloth of any cut, from somewhere on the nose down to the chin or beyond."""
    left, right, nose, *mouth = shot.landmarks.tolist()
    top = nose + ((left + right) / 2 - nose) * random.uniform(-0.15, 0.75)
    chin = sum(mouth) / 2 + 1j * random.uniform(13, 60)
    wide, narrow, sag = random.uniform(27, 55), random.uniform(12, 50), random.uniform(-5, 10)
    half = np.array([top + wide + 1j * sag, (top + chin) / 2 + max(wide, narrow), chin + narrow - 1j * sag])
    outline = np.r_[top, half, chin, (half - 2 * np.array([wide, max(wide, narrow), narrow]))[::-1]]
    return _clothed(shot, outline + random.normal(0, 1.5, len(outline)) * 1j, fabrics, random)


def _blindfolded(shot: Shot, fabrics: Sequence[Image], random: np.random.Generator) -> Shot:
    """Goggles, a visor, or a hat pulled down over the eyes."""
    left, right = shot.landmarks[:2].tolist()
    beside, below = random.uniform(11, 30), 1j * random.uniform(6, 14)
    above = 1j * (random.uniform(6, 16) if random.random() < 0.7 else 60)
    outline = np.array([left - beside - above, right + beside - above, right + beside + below, left - beside + below])
    return _clothed(shot, outline, fabrics, random)


def _clothed(shot: Shot, outline: Array, fabrics: Sequence[Image], random: np.random.Generator) -> Shot:
    """Plain, striped, checked or printed; half of the time about as light as the skin."""
    places, area = shot.places(), covers.area_of(shot, outline)
    skin = np.array(cv2.mean(shot.image, (area > 0.5).astype(np.uint8))[:3])
    colour = skin * random.uniform(0.7, 1.4) if random.random() < 0.5 else np.full(3, random.uniform(10, 250))
    pattern = np.ones_like(area)
    for _ in range(random.integers(3)):
        bearing = 1j if random.random() < 0.5 else any_direction(random)
        waves = np.sin((places * bearing).real * random.uniform(0.2, 1.2) + random.uniform(0, 6))
        pattern *= 1 + random.uniform(0, 0.7) ** 2 * np.tanh((waves - random.uniform(0, 0.95)) * random.uniform(1, 9))
    pattern *= 1 - random.uniform(0, 0.5) * (1 - bump(places, 35, 45))
    cloth = pattern[..., None] * colour.astype(np.float32)
    if random.random() < 0.3:
        fabric = fabrics[int(random.integers(len(fabrics)))]
        top, left = (random.integers(length - STAGE.width) for length in fabric.shape[:2])
        cloth += (fabric[top : top + STAGE.height, left : left + STAGE.width] - cloth) * random.uniform(0.3, 1)
    area = cv2.GaussianBlur(area, (0, 0), random.uniform(0.3, 1.5))
    return shot.showing(cv2.blendLinear(shot.showing(cloth).image, shot.image, area, 1 - area))
