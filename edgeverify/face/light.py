"""How a face is lit, judged by how many grey levels are left to show its features. Dark skin in good light has many."""

from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.capture.exposure import Metering
from edgeverify.face.advice import Advice
from edgeverify.face.register import MEAN_FACE, Crop, Face

DARK, BURNT_OUT = 16, 235
"""Grey levels."""
_AROUND = Crop(24, 24, (MEAN_FACE - (56, 55)) * 0.13 + 11.5)
_AMPLE_TONES = 40
_BRIGHTER = 2
"""Light is from behind if a fifth of the surroundings has this many times the face's level."""
_SHADOW, _SHADOW_SHARE, _BURNT_SHARE = 45, 0.25, 0.15
"""Someone too dark to be found puts this share of the picture's middle under this level, with that share burnt out."""


@dataclass(frozen=True, kw_only=True)
class Light:
    tones: float
    """The grey levels that the eyes, nose and mouth span, without the sensor's noise."""
    level: float
    """Their median."""
    from_behind: bool
    """Whether the tones are few because the camera exposes for something brighter."""

    @property
    def metering(self) -> Metering:
        if self.from_behind:
            return Metering.TOO_DARK
        return Metering.TOO_BRIGHT if self.level > BURNT_OUT - _AMPLE_TONES else Metering.RIGHT


def measure_light(features: Array, image: Image, face: Face) -> Light:
    """`features` is the smoothed grey of the face's middle."""
    levels = np.sort(features, axis=None)
    low, level, high = (float(levels[round(share * len(levels))]) for share in (0.05, 0.5, 0.92))
    from_behind = high - low < _AMPLE_TONES and _surroundings(image, face) > _BRIGHTER * max(level, DARK * 2)
    return Light(tones=high - low, level=level, from_behind=from_behind)


def _surroundings(image: Image, face: Face) -> float:
    """The level of the brightest fifth: of what is around the head, or of the whole picture if that is more."""
    views = _AROUND.cut(image, face.points), cv2.resize(image, (24, 24), interpolation=cv2.INTER_NEAREST)
    levels = [np.sort(cv2.cvtColor(view, cv2.COLOR_BGR2GRAY), axis=None) for view in views]
    return float(max(each[-len(each) // 5] for each in levels))


def why_no_face(image: Image) -> Advice:
    """What the light may have to do with it."""
    grey = image[::8, ::8].max(axis=2)
    middle = grey[len(grey) // 6 : len(grey) * 5 // 6 + 1, grey.shape[1] // 3 : grey.shape[1] * 2 // 3 + 1]
    if np.mean(grey >= DARK) < 0.005:
        return Advice.TOO_DARK
    if np.mean(middle < _SHADOW) > _SHADOW_SHARE and np.mean(grey > BURNT_OUT) > _BURNT_SHARE:
        return Advice.BACKLIT
    return Advice.NO_FACE


def metering_without_face(image: Image) -> Metering:
    if why_no_face(image) is Advice.BACKLIT:
        return Metering.TOO_DARK
    return Metering.TOO_BRIGHT if np.mean(image[::8, ::8] > BURNT_OUT) > 1 - _BURNT_SHARE else Metering.RIGHT
