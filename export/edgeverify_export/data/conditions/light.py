"""The light at a door, and what the sensor makes of it. Light adds and multiplies before the tone curve."""

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify_export.data.conditions.shot import Shot, any_direction, between, bump, relief, silhouette

_GAMMA = 2.2
_TO_LINEAR = ((np.arange(256) / 255) ** _GAMMA).astype(np.float32)
_READ_NOISE = 1.5
"""Electrons."""
_SKIN_IN_INFRARED = 0.3
"""The level that automatic exposure gives a face, out of 1."""


def backlight(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """The sky sets the exposure, so the face is dark, and the sky's stray light veils it."""
    places = shot.places()
    opening = (random.uniform(0, 2) + (places * any_direction(random)).real / 40).clip(0, 1)  # The rest is porch.
    sky = (1 - silhouette(places, random)) ** 3 * opening * random.uniform(0.5, 2)
    exposure = 2 ** -between(random, 1.5, 5.5, severity)
    bloom = cv2.blur(sky, (round(24 * shot.scale) + 1,) * 2) * random.uniform(0, 0.6)
    stray = (bloom + random.uniform(0.02, 0.25)) * exposure
    light = _linear(shot.image) * exposure + _tinted(sky + stray, random, 0.06)
    return _exposed(shot, light, random, electrons=random.uniform(1500, 8000))


def glare(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """A low sun or a lamp beside the head: a wide halo and a streak, which burn out part of the face."""
    offsets = shot.places() - any_direction(random) * random.uniform(50, 80)
    halo = 1 / (1 + np.abs(offsets / random.uniform(18, 35)) ** 2)
    streak = bump(offsets * any_direction(random), 90, random.uniform(2, 6))
    flare = (halo + 0.3 * streak) * between(random, 0.4, 2.4, severity)
    return _exposed(shot, _linear(shot.image) * 0.7 + _tinted(flare, random, 0.15), random, electrons=6000)


def hard_light(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """The sun or a porch lamp, from above or one side, with the edge of a shadow across the face half of the time."""
    places = shot.places()
    bearing = complex(np.exp(-1j * random.uniform(-0.2, np.pi + 0.2)))
    lit = _facing(shot, places, bearing, between(random, 0.6, 1.5, severity))
    if random.random() < 0.5:
        edge = (places * any_direction(random)).real + random.uniform(-10, 30)
        lit *= (0.5 + edge / random.uniform(3, 20)).clip(0, 1)
    sun, ambient = random.uniform(1, 2.6), 2 ** -between(random, 1, 4.5, severity)
    light = _linear(shot.image) * _tinted(sun * lit + ambient, random, 0.15)
    return _exposed(shot, light, random, electrons=6000)


def dusk(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Few photons of a coloured light, and a gain that makes up only part of the loss."""
    exposure = np.full(shot.image.shape[:2], 2 ** -between(random, 0.5, 4.5, severity), np.float32)
    electrons = 2 ** -between(random, -10.5, -7.5, severity) / exposure[0, 0] ** 0.5
    return _exposed(shot, _linear(shot.image) * _tinted(exposure, random, 0.3 * severity), random, electrons)


def infrared(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Night vision: lamps beside the lens, skin that is pale and waxy whatever its tone, and shining pupils."""
    places = shot.places()
    red = cv2.transform(_linear(shot.image), np.array([[0, 0.15, 0.85]]))
    # It sinks into the skin before it returns, and the lens is not focused for it.
    albedo = cv2.GaussianBlur(red, (0, 0), between(random, 0.4, 1.7, severity) * shot.scale) ** random.uniform(0.5, 0.9)
    beam = _facing(shot, places, 1, 0) ** random.uniform(0.5, 2) * (0.1 + 0.9 * silhouette(places, random))
    light = albedo * beam
    light *= _SKIN_IN_INFRARED * 2 ** random.uniform(-1, 1.2) / (np.average(light, weights=bump(places, 25, 30)) + 1e-4)
    shine = random.uniform(0, 1)
    for eye in shot.landmarks[:2].tolist():
        light += shine * bump(places - eye, 1.4, 1.4)
    return _exposed(shot, light, random, electrons=2 ** -between(random, -11, -7.5, severity))


def _linear(image: Image) -> Array:
    return cv2.LUT(image, _TO_LINEAR)


def _tinted(plane: Array, random: np.random.Generator, spread: float) -> Array:
    """One plane of light as three, of some colour near white."""
    return cv2.merge([plane * gain for gain in np.exp(random.normal(0, spread, 3)).tolist()])


def _facing(shot: Shot, places: Array, bearing: complex, slant: float) -> Array:
    """Lambert's cosine, for a lamp `slant` radians from the camera towards `bearing`."""
    down, across = np.gradient(relief(places, complex(shot.landmarks[2])) * shot.scale)
    towards = across * bearing.real + down * bearing.imag
    cosine = (float(np.cos(slant)) - float(np.sin(slant)) * towards) / np.sqrt(1 + across**2 + down**2)
    return cosine.clip(0)


def _exposed(shot: Shot, light: Array, random: np.random.Generator, electrons: float) -> Shot:
    """Shot noise and read noise, for a pixel that is white at this many electrons, then the tone curve."""
    electrons = float(electrons)
    grain: Array = random.standard_normal(light.shape[:2], np.float32)
    if light.ndim == 3:  # A camera smooths away most of the noise in colour, and leaves that in brightness.
        grain = cv2.merge([grain] * 3)
    noisy = light + grain * np.sqrt(light * electrons + _READ_NOISE**2) / electrons
    levels = 255 * noisy.clip(1e-6, 1) ** (1 / _GAMMA)
    return shot.showing(levels if levels.ndim == 3 else cv2.merge([levels] * 3))
