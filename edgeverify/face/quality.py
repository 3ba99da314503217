"""How good a picture of a face is."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.face.advice import Advice
from edgeverify.face.light import BURNT_OUT, DARK, Light, measure_light
from edgeverify.face.register import MEAN_FACE, Crop, Face, as_complex

QUALITY_FACTORS = ("light", "sharpness", "grain", "pose")
"""What `Quality.vector` holds. Bundles are calibrated on these, so a change to them is a change of format."""
MIN_WIDTH = 32
_INNER_FACE = Crop(48, 48, (MEAN_FACE - (56, 70)) * 0.75 + 23.5)
_FEATURES = np.s_[2:46, 7:41]
"""The part of it that no background reaches."""
_LEAST_CONTRAST, _LEAST_BACKLIT_TONES, _FEW_TONES = 4, 7, 28
"""Grey levels."""


@dataclass(frozen=True, kw_only=True)
class Quality:
    width: float
    yaw: float
    shadows: float
    highlights: float
    """The grey levels that a tenth of the face is below, and above. Highlights depend least on skin tone."""
    sharpness: float
    """Detail of a few pixels, over the face's whole contrast."""
    grain: float
    """Detail of one pixel over that of a few: high for noise, low for blur."""
    light: Light

    @property
    def vector(self) -> Array:
        """Each about 0 for a good picture."""
        ratios = min(self.highlights + 1, 160) / 160, self.sharpness / 0.2, self.grain / 0.6
        return np.array([*(math.log(max(ratio, 0.05)) for ratio in ratios), min(abs(self.yaw), 0.8)], np.float32)

    @property
    def fault(self) -> Advice | None:
        """Why this face can't be scored."""
        if self.width < MIN_WIDTH:
            return Advice.TOO_SMALL
        if self.light.from_behind and (self.highlights < DARK or self.light.tones < _LEAST_BACKLIT_TONES):
            return Advice.BACKLIT
        if self.highlights < DARK:
            return Advice.TOO_DARK
        if self.shadows > BURNT_OUT or self.highlights - self.shadows < _LEAST_CONTRAST:
            return Advice.WASHED_OUT
        return None

    @property
    def weakness(self) -> str | None:
        """Why this face would make a poor enrolment sample."""
        weaknesses = {
            "small": self.width < 56,
            "washed out": self.shadows > 200,
            "lit from behind": self.light.tones < _FEW_TONES and self.light.from_behind,
            "dim": self.light.tones < _FEW_TONES,
            "blurred": self.sharpness < 0.09,
            "turned away": abs(self.yaw) > 0.45,
        }
        return next((name for name, holds in weaknesses.items() if holds), None)


def yaw(face: Face) -> float:
    """The nose's sideways place in the affine frame of the eyes and mouth, in eye distances.

    Tilting a flat picture moves all five points together, and leaves this nearly as it is. Turning a head does not.
    """
    left, right, nose, *mouth = as_complex(face.points).tolist()
    middle, across = (left + right) / 2, right - left
    down = sum(mouth) / 2 - middle
    area = (across * down.conjugate()).imag
    return ((nose - middle) * down.conjugate()).imag / area if area else math.inf


def measure_quality(image: Image, face: Face) -> Quality:
    grey = cv2.cvtColor(_INNER_FACE.cut(image, face.points), cv2.COLOR_BGR2GRAY).astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (5, 5), 0.8)
    finest = cv2.norm(grey, smooth) / 48
    fine = cv2.norm(smooth, cv2.GaussianBlur(smooth, (9, 9), 1.6)) / 48
    levels = np.sort(grey, axis=None)
    return Quality(
        width=face.width,
        yaw=yaw(face),
        shadows=float(levels[len(levels) // 10]),
        highlights=float(levels[-len(levels) // 10]),
        sharpness=fine / (cv2.meanStdDev(smooth)[1].item() + 0.1),
        grain=finest / (fine + 0.01),
        light=measure_light(smooth[_FEATURES], image, face),
    )
