"""The feature extractor: a bundle that has its networks and crops, and nothing fitted yet."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np

from edgeverify.bundle.archive import CLASSIC, Bundle
from edgeverify.bundle.manifest import CropShape, Manifest
from edgeverify.face.register import Crop
from edgeverify_export.graphs.channels import CHANNELS, CROPS, EMBEDDERS
from edgeverify_export.networks import hub
from edgeverify_export.networks.sface import convert_sface
from edgeverify_export.networks.yunet import convert_yunet

ADAPTER = Path(__file__).with_name("sface-adapter.npz")
_DETECTOR_SCORE = 0.5
_EYE_STEP = 0.04
"""In eye distances: about one pixel of the papers' 64×49."""


def eye_shifts(perturb: bool) -> list[list[float]]:
    """The eyes as they are, then the papers' 24 perturbations: each eye stays, or moves a step in one of four ways."""
    moves = np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)] if perturb else [(0, 0)]) * _EYE_STEP
    return [[*left, *right] for left in moves.tolist() for right in moves.tolist()]


@cache
def network(member: str, detector: str, models: Path | None) -> bytes:
    if member == "sface.tflite":
        return convert_sface(hub.fetch(hub.SFACE, models), ADAPTER.read_bytes())
    if member == "detector.onnx" and detector == "yunet":
        return convert_yunet(hub.fetch(hub.YUNET, models))
    return (CLASSIC / member).read_bytes()


def network_names(manifest: Manifest) -> list[str]:
    return ["detector.onnx", "refiner.onnx", *(entry.member for entry in manifest.embedders.values())]


def build_extractor(channels: Iterable[str], detector: str, perturb: bool, models: Path | None) -> Bundle:
    sources = sorted({CHANNELS[channel].source for channel in channels})
    embedders = {name: EMBEDDERS[name] for name in sources if name in EMBEDDERS}
    crops = [embedders[name].crop if name in embedders else name for name in sources]
    licences = {"edgeverify": "Apache-2.0"}
    if detector == "yunet":
        licences["YuNet"] = hub.YUNET.licence
    if "sface" in embedders:
        licences["SFace"] = f"{hub.SFACE.licence}; training data undisclosed"
    manifest = Manifest(
        name="extractor",
        detector_score=_DETECTOR_SCORE,
        crops={name: _shape(CROPS[name]) for name in crops},
        embedders=embedders,
        eye_shifts=eye_shifts(perturb),
        licences=licences,
    )
    return Bundle.sealed(manifest, {name: network(name, detector, models) for name in network_names(manifest)})


def _shape(crop: Crop) -> CropShape:
    return CropShape(crop.width, crop.height, crop.targets.round(4).tolist())
