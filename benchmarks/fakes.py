"""Simulated fakes: one photo on bent paper, and stills shown in turn."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from filming import SIDE, Portrait, Random, wander

Bend = Callable[[Array, Random], Array]
"""From places across the bend, in face widths from the nose, to the paper's slope there, in radians."""


def curved(places: Array, random: Random) -> Array:
    return -np.clip((places - random.normal(0, 0.08)) * random.uniform(0.8, 3), -1.3, 1.3)


def folded(places: Array, random: Random) -> Array:
    return -np.sign(places - random.normal(0, 0.03)) * random.uniform(0.3, 0.9)


def pleated(places: Array, random: Random) -> Array:
    """A ridge at the nose, and folds each way beside it."""
    phase = (places - random.normal(0, 0.03)) / random.uniform(0.12, 0.45)
    return -np.sign(np.sin(np.pi * phase)) * random.uniform(0.3, 0.9)


BENDS: dict[str, Bend] = {"curved": curved, "folded": folded, "pleated": pleated}


def _rotation(*vector: float) -> Array:
    return cv2.Rodrigues(np.array(vector, float))[0]


class Sheet:
    """Paper that is straight along one axis. Its coordinates are across the bend, along it, and towards the camera."""

    def __init__(self, portrait: Portrait, bend: Bend, axis: float, random: Random) -> None:
        """`axis` is in radians from upright."""
        self._portrait, self._axis, width = portrait, _rotation(0, 0, axis), portrait.face.width
        self._places = np.linspace(-1.5, 1.5, 301) * width
        self._slopes = bend(self._places / width, random)
        self._distance = random.uniform(2.5, 6) * width
        rows, columns = np.mgrid[:SIDE, :SIDE] - SIDE / 2
        self._rays = np.array([columns, rows, np.full(rows.shape, -self._distance)], np.float32).reshape(3, -1)
        self._wall = np.full((SIDE, SIDE, 3), random.uniform(60, 200) + random.normal(0, 12, 3)).astype(np.uint8)

    def shown(self, yaw: float, pitch: float = 0, flex: float = 1, picture: Image | None = None) -> Image:
        """Each ray is followed to the paper, in the plane across the bend. `picture` replaces the portrait."""
        picture = self._portrait.image if picture is None else picture
        profile = np.cumsum(np.exp(1j * self._slopes * flex)) * (self._places[1] - self._places[0])
        profile -= profile[len(profile) // 2]
        to_sheet = (_rotation(pitch, yaw, 0) @ self._axis).T
        eye, rays = to_sheet @ (0, 0, self._distance), to_sheet.astype(np.float32) @ self._rays
        sights = profile - complex(eye[0], eye[2])
        bearings, middle = np.arctan2(sights.real, -sights.imag), len(profile) // 2
        bearings[middle:] = np.maximum.accumulate(bearings[middle:])
        bearings[middle::-1] = np.minimum.accumulate(bearings[middle::-1])
        wanted = np.arctan2(rays[0], -rays[2])
        across = np.interp(wanted, bearings, self._places, -1e4, 1e4)
        along = eye[1] + rays[1] * np.interp(wanted, bearings, abs(sights)) / np.hypot(rays[0], rays[2])
        x, y = (self._axis[:2, :2] @ (across, along) + self._portrait.face.points[2][:, None]).astype(np.float32)
        maps = x.reshape(SIDE, SIDE), y.reshape(SIDE, SIDE)
        return cv2.remap(picture, *maps, cv2.INTER_LINEAR, self._wall.copy(), cv2.BORDER_TRANSPARENT)


def swing(rate: float, seconds: float, random: Random) -> Array:
    """From −1 to 1: a moment's rest, then from side to side."""
    moments = np.maximum(np.arange(round(seconds * rate)) / rate - 0.7, 0)
    return np.sin(2 * np.pi * moments / random.uniform(1.5, 4.5)) * random.choice((-1, 1))


def waved_print(portrait: Portrait, bend: Bend, rate: float, seconds: float, random: Random) -> Iterator[Image]:
    """Half are bent about an upright axis, which imitates a turn best, and the rest about any."""
    axis = random.normal(0, 0.08) if random.random() < 0.5 else random.uniform(-np.pi / 2, np.pi / 2)
    sheet, yaws = Sheet(portrait, bend, axis, random), swing(rate, seconds, random) * random.uniform(0.5, 1)
    pitches, flexes = (wander(len(yaws), rate, random) * random.uniform(0, 0.15) for _ in range(2))
    return map(sheet.shown, yaws, pitches, 1 + flexes)


def there_and_back(count: int) -> list[int]:
    """From the middle to one end, to the other, and back, over and over."""
    return list(itertools.islice(itertools.cycle([*range(count), *range(count - 2, 0, -1)]), count // 2, 1000))


def slideshow(stills: Sequence[Image], hold: float, fade: float, rate: float, seconds: float) -> Iterator[Image]:
    """`stills` are in order of pose."""
    order = there_and_back(len(stills))
    for moment in np.maximum(np.arange(round(seconds * rate)) / rate - 0.5, 0):
        index, into = divmod(moment, hold + fade)
        share = max(into - hold, 0) / fade if fade else 0
        yield cv2.addWeighted(stills[order[int(index)]], 1 - share, stills[order[int(index) + 1]], share, 0)
