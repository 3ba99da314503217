"""What would make a sample unsafe to enrol.

A template of a mask, a smear or a silhouette matches every other mask, smear or silhouette. The network that notices
them belongs to no bundle, so it guards every store. It sees a grey face at a fixed brightness and contrast.
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

from edgeverify.base.arrays import Image
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify.face.advice import Advice
from edgeverify.face.locate import REFINER_CROP
from edgeverify.face.quality import measure_quality
from edgeverify.face.register import Face

INSPECTOR = Path(__file__).with_name("inspector.onnx")
INSPECTED_CROP = REFINER_CROP
_SURE = 0.7
_MOST_SMEAR, _NARROWEST, _WIDEST = 3.0, -0.37, 0.45
"""Night vision, a thin stream and a wide lens stay under these. The cohorts take care of such looks."""
_LEAST_TONES, _LEAST_BACKLIT_TONES = 12, 22


@dataclass(frozen=True, kw_only=True)
class Inspection:
    mouth_covered: float
    eyes_covered: float
    negative: float
    """Each of these three is a probability."""
    smear: float
    """The deviation of the blur along its longest way, in the pixels of `MEAN_FACE`, where a face is 78 wide."""
    stretch: float
    """The logarithm of how many times too wide the face is for its height."""


@cache
def _inspector() -> OnnxNetwork:
    return OnnxNetwork(INSPECTOR.read_bytes())


def inspect(image: Image, face: Face) -> Inspection:
    (readings,) = _inspector()(image=INSPECTED_CROP.cut(image, face.points)[None])
    names = (field.name for field in fields(Inspection))
    return Inspection(**dict(zip(names, readings[0].tolist(), strict=True)))


def flaw_of(image: Image, face: Face) -> Advice | None:
    """Why this face must not be enrolled. Written so that a reading that is not a number is a flaw."""
    light, found = measure_quality(image, face).light, inspect(image, face)
    sound = {
        Advice.SILHOUETTE: light.tones >= _LEAST_BACKLIT_TONES or not light.from_behind,
        Advice.FAINT: light.tones >= _LEAST_TONES,
        Advice.NEGATIVE: found.negative < _SURE,
        Advice.MOUTH_COVERED: found.mouth_covered < _SURE,
        Advice.EYES_COVERED: found.eyes_covered < _SURE,
        Advice.SMEARED: found.smear < _MOST_SMEAR,
        Advice.SQUEEZED: _NARROWEST < found.stretch < _WIDEST,
    }
    return next((flaw for flaw, holds in sound.items() if not holds), None)
