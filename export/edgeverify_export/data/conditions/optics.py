"""Where the camera is, what its lens does, and what moves while the shutter is open."""

from collections.abc import Callable

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.face.register import Face, as_points
from edgeverify_export.data.conditions.shot import (
    UNITS_PER_METRE,
    Shot,
    any_direction,
    between,
    bump,
    either_way,
    relief,
)

_GRID = 24
"""A smooth distortion is solved at this many places each way, and interpolated between them."""
_SOLVING_STEPS, _DAMPING = 7, 0.9
_PATH_SAMPLES = 48


def wide_lens(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Close to a doorbell's fisheye, and off its axis: the nose grows, the ears shrink and the face bends."""
    metres = 1 / between(random, 1.5, 6, severity)
    turn = complex(*random.normal(0, (0.08, 0.2))) * severity
    return _seen_from(shot, metres, turn, between(random, 0, 0.9, severity) * any_direction(random))


def camera_height(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """From the lintel, or from the height of the handle."""
    turn = complex(random.normal(0, 0.12) * severity, either_way(random) * between(random, 0.15, 0.65, severity))
    return _seen_from(shot, random.uniform(0.4, 1), turn, 0)


def _seen_from(shot: Shot, metres: float, turn: complex, off_axis: complex) -> Shot:
    """Through an equidistant lens. `turn` and `off_axis` are radians across and down: the head's, and its bearing."""
    nose, distance = complex(shot.landmarks[2]), metres * UNITS_PER_METRE

    def project(places: Array) -> Array:
        flat, depth = _turned(places, relief(places, nose), turn)
        flat, ahead = _turned(flat, distance - depth, off_axis)
        radius = np.abs(flat) + 1e-9
        return flat / radius * np.arctan2(radius, ahead) * distance

    return _distorted(shot, project)


def _turned(flat: Array, depth: Array, turn: complex) -> tuple[Array, Array]:
    """Points in space, rotated so that the axis of depth leans towards `turn` by its length."""
    angle, towards = abs(turn), np.exp(1j * np.angle(turn))
    along = flat / towards
    leaning = along.real * np.cos(angle) + depth * np.sin(angle)
    return (leaning + 1j * along.imag) * towards, depth * np.cos(angle) - along.real * np.sin(angle)


def _distorted(shot: Shot, move: Callable[[Array], Array]) -> Shot:
    """Each place goes where `move` says. The face then keeps its size and position, so it stays in the picture."""
    before, after = shot.landmarks, move(shot.landmarks)
    gain = np.vdot(after - after.mean(), before) / np.sum(np.abs(after - after.mean()) ** 2)
    shift = before.mean() - gain * after.mean()
    # The grid has a margin of one cell, as resizing does not extrapolate.
    cells = [-(-length // _GRID) for length in shot.size]
    across, down = ((np.arange(-1, _GRID + 1) + 0.5) * cell - 0.5 for cell in cells)
    wanted = sources = shot.place_of(across + 1j * down[:, None])
    for _ in range(_SOLVING_STEPS):
        sources = sources + _DAMPING * (wanted - gain * move(sources) - shift)
    field = cv2.resize(shot.to_picture(as_points(sources)).astype(np.float32), None, fx=cells[0], fy=cells[1])
    field = field[cells[1] :, cells[0] :][: shot.size[1], : shot.size[0]]
    image = cv2.remap(shot.image, field[..., 0], field[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return Shot(image, Face(shot.to_picture(as_points(gain * after + shift))))


def squeeze(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Pixels that are not square, shown as if they were: a stream of 16:9 at 4:3, or the reverse."""
    stretch = np.exp(either_way(random) * between(random, 0.1, 0.4, severity) / 2)
    gains, centre = np.array([stretch, 1 / stretch]), as_points(np.array(shot.face.centre))
    matrix = np.c_[np.diag(gains), centre * (1 - gains)]
    image = cv2.warpAffine(shot.image, matrix, shot.size, borderMode=cv2.BORDER_REPLICATE)
    return Shot(image, Face(shot.face.points * gains + matrix[:, 2]))


def motion(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """The head moves along a slight curve, in any direction."""
    return spread(shot, stroke(random) * between(random, 3, 17, severity))


def defocus(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Nearer than a fixed lens can focus: each point becomes a disc."""
    return spread(shot, disc() * between(random, 1, 5, severity))


def stroke(random: np.random.Generator) -> Array:
    """Places along a path of length 1."""
    time = np.linspace(-0.5, 0.5, _PATH_SAMPLES)
    path = (time + 1j * random.normal(0, 0.4) * time**2) * any_direction(random)
    return path - path.mean()


def disc() -> Array:
    """Places all over a disc of radius 1, spread as evenly as a sunflower's seeds."""
    turns = np.arange(4 * _PATH_SAMPLES)
    return np.sqrt(turns / len(turns)) * np.exp(1j * np.pi * (3 - np.sqrt(5)) * turns)


def spread(shot: Shot, offsets: Array) -> Shot:
    """The mean of the picture moved by each of these offsets."""
    pixels = as_points(offsets * shot.scale).round().astype(int)
    reach = np.abs(pixels).max()
    kernel = np.zeros((2 * reach + 1, 2 * reach + 1), np.float32)
    np.add.at(kernel, (pixels[:, 1] + reach, pixels[:, 0] + reach), 1 / len(pixels))
    return shot.showing(cv2.filter2D(shot.image, -1, kernel))


def raindrops(shot: Shot, random: np.random.Generator, severity: float) -> Shot:
    """Drops on the window: each is a small lens, far out of focus, that shifts and smears what is behind it."""
    places = shot.places()
    wet, shift = np.zeros_like(places.real), np.zeros_like(places)
    for _ in range(round(between(random, 2, 7, severity))):
        offsets, radius = places - complex(*random.uniform(-40, 40, 2)), random.uniform(9, 20)
        drop = bump(offsets, radius, radius)
        wet, shift = np.maximum(wet, drop), shift + drop * offsets * random.uniform(0.2, 0.7)
    field = shot.to_picture(as_points(places + shift)).astype(np.float32)
    bent = cv2.remap(shot.image, field[..., 0], field[..., 1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    smeared, share = cv2.GaussianBlur(bent, (0, 0), 3 * shot.scale), (1.5 * wet).clip(0, 1)
    return shot.showing(cv2.blendLinear(smeared, bent, share, 1 - share))
