"""A stand-in for a person who turns: one frontal photo on a surface that is shaped like a head."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.face.register import as_points
from filming import SIDE, Portrait, Random, Trace, moved

_COARSE = 3
"""Pixels to each row at which the surface is worked out."""
_YAW_AT_45_DEGREES = 0.55


def _bump(across: Array, down: Array) -> Array:
    return np.exp(-(across**2) - down**2)


class Head:
    """Lengths are in the units of the mean face, whose eyes are 35 apart."""

    def __init__(self, portrait: Portrait, random: Random) -> None:
        self._portrait, face = portrait, portrait.face
        self._columns = np.arange(SIDE, dtype=float)
        pixels = self._columns + 1j * ((np.arange(SIDE // _COARSE) + 0.5) * SIDE / (SIDE // _COARSE) - 0.5)[:, None]
        x, y = np.moveaxis(face.pose.inverse()(as_points(pixels)), -1, 0)
        tip_x, tip_y = face.pose.inverse()(face.points[2])
        radius = np.hypot((x - 56) / random.uniform(44, 52), (y - 52) / random.uniform(72, 82))
        skull = random.uniform(34, 46) * np.sqrt(np.clip(1 - radius**2, 0, 1))
        nose = _bump((x - tip_x) / random.uniform(7, 10), (y - tip_y) / np.where(y < tip_y, 19, 8))
        sockets = _bump((abs(x - 56) - 18) / 11, (y - 52) / 8)
        lips = _bump((x - 56) / 15, (y - 92) / 12)
        depth = skull + random.uniform(12, 19) * nose - random.uniform(2, 5) * sockets + random.uniform(2, 6) * lips
        # The neck is behind the face. Around the head, the picture stretches to meet what stays still.
        follows, unit = np.clip((1.6 - radius) / 0.6, 0, 1), abs(face.pose.gain)
        self._depth, self._across = (depth + random.uniform(0, 18)) * follows * unit, (x - 56) * follows * unit
        self._lean = np.gradient(cv2.GaussianBlur(depth, (0, 0), 2), axis=1).clip(-1, 1) * random.normal(0, 0.3)

    def turned(self, yaw: float) -> Image:
        angle = math.atan(yaw / _YAW_AT_45_DEGREES)
        lands = self._columns + self._depth * math.sin(angle) + self._across * (math.cos(angle) - 1) * 0.7
        if angle >= 0:  # What is nearer hides what it moves over.
            lands = np.maximum.accumulate(lands, axis=1)
        else:
            lands = np.minimum.accumulate(lands[:, ::-1], axis=1)[:, ::-1]
        sources = np.array([np.interp(self._columns, row, self._columns) for row in lands], np.float32)
        shade = cv2.resize((1 + self._lean * math.sin(angle)).astype(np.float32), (SIDE, SIDE))
        lit = cv2.multiply(self._portrait.image, cv2.merge([shade] * 3), dtype=cv2.CV_8U)
        rows = np.repeat(np.arange(SIDE, dtype=np.float32)[:, None], SIDE, axis=1)
        return cv2.remap(
            lit, cv2.resize(sources, (SIDE, SIDE)), rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
        )


def turning(portrait: Portrait, trace: Trace, random: Random) -> Iterator[Image]:
    """With the blur of its speed. Where the filmed face was lost, this one can't be found either."""
    head, exposure = Head(portrait, random), random.uniform(0.005, 0.033)
    speeds = abs(np.gradient(trace.yaw, trace.seconds)) * 0.7 * portrait.face.width
    for yaw, gain, lost, speed in zip(trace.yaw, trace.gain, trace.lost, speeds, strict=True):
        smear = (SIDE // 3, SIDE // 3) if lost else (1 + round(speed * exposure), 1)
        yield cv2.blur(moved(head.turned(yaw), gain, 0), smear)
