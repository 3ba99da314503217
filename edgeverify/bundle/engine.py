"""A bundle, loaded: locate, register, embed, enrol and score."""

import json
from collections.abc import Collection, Sequence
from functools import cached_property

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image, Network, Points
from edgeverify.base.errors import BundleError
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.manifest import PASSIVE, REFERENCE
from edgeverify.bundle.networks import load_network
from edgeverify.bundle.passive import PassiveJudge
from edgeverify.face.locate import REFINER_CROP, Locator
from edgeverify.face.quality import QUALITY_FACTORS, measure_quality
from edgeverify.face.register import MEAN_FACE, Crop, Face, with_shifted_eyes
from edgeverify.face.sample import Sample

_TOLERANCE = 0.05
"""Relative. Processors round int8 arithmetic differently by a tenth of this; a wrong kernel is off by far more."""


def stack_templates(templates: Collection[bytes]) -> Array:
    """(people, values), from templates as a store or a bundle keeps them."""
    values = np.frombuffer(b"".join(templates), "<f4")
    return values.reshape(len(templates), -1) if templates else values


def as_probes(templates: Array) -> tuple[Array, Array]:
    """Their features and quality. A template is its samples' means of those, then two values of the bundle's own."""
    features, quality = np.split(templates[:, :-2], [-len(QUALITY_FACTORS)], axis=1)
    return np.ascontiguousarray(features), np.ascontiguousarray(quality)


def _require_close(step: str, output: Array, reference: list[float]) -> None:
    expected = np.reshape(reference, output.shape)
    if not np.linalg.norm(output - expected) <= _TOLERANCE * np.linalg.norm(expected) + 1e-3:
        raise ValueError(f"its {step} step gives other results here")


class Engine:
    def __init__(self, bundle: Bundle, threads: int = 1) -> None:
        self.bundle, self._threads = bundle, threads
        self._crops = {
            name: Crop(shape.width, shape.height, np.array(shape.targets, float))
            for name, shape in bundle.manifest.crops.items()
        }
        self._networks: dict[str, Network] = {}

    def _network(self, member: str) -> Network:
        if member not in self._networks:
            try:
                self._networks[member] = load_network(member, self.bundle.members[member], self._threads)
            except Exception as error:  # Neither runtime has a base class for its errors.
                raise BundleError(
                    f"{member} of the bundle {self.bundle.name} can't be loaded; export it again"
                ) from error
        return self._networks[member]

    def load(self) -> None:
        """Load now all that a check needs, so that no attempt waits for it."""
        for member in self.bundle.members.keys() - {"enrol.onnx"}:
            if not member.endswith(".json"):
                self._network(member)

    @cached_property
    def locator(self) -> Locator:
        least_score = self.bundle.manifest.detector_score
        return Locator(self._network("detector.onnx"), self._network("refiner.onnx"), least_score)

    @cached_property
    def passive(self) -> PassiveJudge | None:
        entry = self.bundle.manifest.passive
        return PassiveJudge(entry, self._network(PASSIVE)) if entry else None

    def register(self, image: Image, placings: Sequence[Points]) -> dict[str, Array]:
        """Each crop that the bundle needs, as (placings, rows, columns, 3)."""
        return {name: np.array([crop.cut(image, points) for points in placings]) for name, crop in self._crops.items()}

    def sources(self, crops: dict[str, Array]) -> dict[str, Array]:
        """The crops, and what the bundle's networks make of them."""
        return crops | {
            name: self._network(entry.member)(image=crops[entry.crop])[0]
            for name, entry in self.bundle.manifest.embedders.items()
        }

    def embed(self, crops: dict[str, Array]) -> Array:
        """(faces, features)."""
        return self._network("embed.onnx")(**self.sources(crops))[0]

    def describe(self, samples: Sequence[Sample]) -> tuple[Array, Array]:
        """Features, (samples, copies, features), and quality, (samples, measures). Copy 0 has the eyes unshifted."""
        features, quality = [], []
        for sample in samples:
            image = sample.image()
            placings = [with_shifted_eyes(sample.face.points, shift) for shift in self.bundle.manifest.eye_shifts]
            features.append(self.embed(self.register(image, placings)))
            quality.append(measure_quality(image, sample.face).vector)
        return np.stack(features), np.stack(quality)

    def enrol(self, features: Array, quality: Array) -> Array:
        """One template from what `describe` gave."""
        return self._network("enrol.onnx")(features=features, quality=quality)[0]

    def score(self, features: Array, quality: Array, templates: Array) -> Array:
        """(faces, people). What is not a finite number becomes −∞, which no threshold accepts."""
        scores = self._network("score.onnx")(features=features, quality=quality, templates=templates)[0]
        return np.where(np.isfinite(scores), scores, -np.inf)

    def reference_outputs(self, picture: Array) -> dict[str, Array]:
        """What each step makes of a small picture, for comparing one machine with another."""
        image = cv2.resize(picture.astype(np.uint8), (128, 128), interpolation=cv2.INTER_LINEAR_EXACT)
        face = Face(MEAN_FACE + 8)
        features = self.embed(self.register(image, [face.points, face.points * 0.9 + 9]))
        quality = np.tile(measure_quality(image, face).vector, (2, 1))
        copies = np.repeat(features[:1, None], len(self.bundle.manifest.eye_shifts), axis=1)
        template = self.enrol(copies, quality[:1])
        return {
            "detector": self._network("detector.onnx")(image=image[None])[0],
            "refiner": self._network("refiner.onnx")(image=REFINER_CROP.cut(image, face.points)[None])[1] - 32,
            "features": features,
            "template": template,
            "scores": self.score(features, quality, template[None]),
        }

    def self_test(self) -> int:
        """Reproduce the reference outputs, or raise. Returns the length of a template."""
        self.load()
        try:
            reference = json.loads(self.bundle.members[REFERENCE])
            outputs = self.reference_outputs(np.array(reference["picture"]))
            for step, output in outputs.items():
                _require_close(step, output, reference["outputs"][step])
            if self.passive:
                _require_close("passive", self.passive.reference_output(), self.passive.entry.reference)
        except Exception as error:
            fault = " ".join(str(error).split())[:120]
            raise BundleError(
                f"the bundle {self.bundle.name} fails its self-test ({fault}); export it again"
            ) from error
        return len(outputs["template"])
