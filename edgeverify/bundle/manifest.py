"""What a bundle says of itself."""

import itertools
import json
import math
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from typing import Any

from edgeverify.base.errors import BundleError

FORMAT = 1
MAX_CROPS, MAX_CROP_SIDE, MAX_COPIES = 8, 512, 64
REFERENCE, PASSIVE = "reference.json", "passive.onnx"
_REQUIRED = {"detector.onnx", "refiner.onnx", "embed.onnx", "enrol.onnx", "score.onnx", REFERENCE}


@dataclass(frozen=True)
class CropShape:
    width: int
    height: int
    targets: list[list[float]]
    """Where the eyes, or all five points, belong in it."""


@dataclass(frozen=True)
class Embedder:
    member: str
    crop: str


@dataclass(frozen=True, kw_only=True)
class PassiveNetwork:
    """Tells a live face from paper or a screen. It has no part in a template or a score."""

    name: str
    views: dict[str, float]
    """For each of its inputs, how many times the face's square is enlarged."""
    threshold: float
    reference: list[float]
    """Its logits for a test pattern, which a board must reproduce."""

    @property
    def sound(self) -> bool:
        return 0 < self.threshold < 1 and 0 < len(self.views) <= MAX_CROPS and min(self.views.values()) >= 1


@dataclass(frozen=True, kw_only=True)
class FittedExpert:
    channel: str
    space: str
    measure: str
    sigma: float | None
    weight: float
    low: float
    high: float
    """The range of its scores in tuning."""


@dataclass(frozen=True, kw_only=True)
class TrainingSet:
    name: str
    world_pictures: int
    dev_pictures: int


@dataclass(frozen=True, kw_only=True)
class Measurement:
    """The error rates at one site, each with its counts and interval."""

    site: str
    target_fmr: float
    fmr: dict[str, float | None]
    fnmr: dict[str, float | None]


@dataclass(frozen=True, kw_only=True)
class CalibrationSite:
    name: str
    pairs: int
    lowest_supported_rate: float


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The fields from `research` on are those of a fit. A bundle without them can only extract features."""

    format: int = FORMAT
    name: str
    detector_score: float
    crops: dict[str, CropShape]
    embedders: dict[str, Embedder]
    eye_shifts: list[list[float]]
    """For each copy of an enrolment sample, how its eyes are moved."""
    licences: dict[str, str]
    passive: PassiveNetwork | None = None
    sha256: dict[str, str] = field(default_factory=dict)
    research: bool = True
    recipe: dict[str, Any] = field(default_factory=dict)
    """As the exporter's `Recipe` has it. The board only shows it."""
    experts: list[FittedExpert] = field(default_factory=list)
    training_sets: list[TrainingSet] = field(default_factory=list)
    thresholds: list[list[float]] = field(default_factory=list)
    """Pairs of a false match rate and its score, loosest first."""
    likeness_rate: float = 0.0
    lowest_supported_rate: float = 0.0
    measured: list[Measurement] = field(default_factory=list)
    calibrated_for: CalibrationSite | None = None
    digest: str = ""

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def threshold(self, rate: float) -> float:
        """The score that an impostor reaches at this rate, interpolated in the rate's logarithm."""
        loosest_rate, loosest = self.thresholds[0]
        if rate >= loosest_rate:
            return loosest
        for (loose_rate, loose), (tight_rate, tight) in itertools.pairwise(self.thresholds):
            if math.isclose(rate, tight_rate):
                return tight  # Exactly: interpolating to the end can fall short of it by a rounding.
            if rate > tight_rate:
                return loose + (tight - loose) * math.log(loose_rate / rate) / math.log(loose_rate / tight_rate)
        raise BundleError(f"the bundle {self.name} has no threshold for a rate of {rate:g}; ask for a higher --fmr")

    def check(self, members: Collection[str]) -> None:
        """Raise ValueError unless all holds that the runtime relies on, apart from what the self-test shows."""
        json.dumps(self.recipe, allow_nan=False)
        rates, scores = zip(*self.thresholds, strict=True)
        sides = [side for crop in self.crops.values() for side in (crop.width, crop.height)]
        rules = {
            "format": self.format == FORMAT,
            "members": set(members) >= _REQUIRED | {embedder.member for embedder in self.embedders.values()},
            "passive": self.passive is None or (self.passive.sound and PASSIVE in members),
            "recipe": "fusion" in self.recipe,
            "rates": min(rates) > 0 and list(rates) == sorted(set(rates), reverse=True),
            "thresholds": list(scores) == sorted(scores),
            "crops": len(self.crops) <= MAX_CROPS and all(0 < side <= MAX_CROP_SIDE for side in sides),
            "eye_shifts": 0 < len(self.eye_shifts) <= MAX_COPIES,
            "detector_score": 0 < self.detector_score < 1,
            "likeness_rate": min(rates) <= self.likeness_rate < 1,
            "lowest_supported_rate": self.lowest_supported_rate > 0,
        }
        if broken := [name for name, holds in rules.items() if not holds]:
            raise ValueError(", ".join(broken))
