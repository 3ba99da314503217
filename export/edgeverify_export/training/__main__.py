"""Trains the detector, the refiner and the inspector, and writes them as ONNX."""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch

from edgeverify.bundle.archive import CLASSIC
from edgeverify.bundle.networks import OnnxNetwork
from edgeverify_export.networks import hub
from edgeverify_export.networks.yunet import convert_yunet
from edgeverify_export.training.detector import train_detector
from edgeverify_export.training.inspector import train_inspector
from edgeverify_export.training.material import empty_scenes, labelled_faces, with_bystanders
from edgeverify_export.training.portraits import neural_locator
from edgeverify_export.training.refiner import train_refiner

STEPS = {"detector": 5_000, "refiner": 24_000, "inspector": 12_000}


def train(name: str, faces: Path, models: Path | None, output: Path, steps: int) -> bytes:
    torch.manual_seed(0)
    random = np.random.default_rng(0)
    if name == "inspector":
        return train_inspector(faces, empty_scenes(faces), neural_locator(models), steps, random)
    examples, scenes = labelled_faces(faces, ("world", "dev")), empty_scenes(faces)
    yunet = OnnxNetwork(convert_yunet(hub.fetch(hub.YUNET, models)))
    if name == "refiner":
        own = output / "detector.onnx"  # Each detector makes false finds of its own kind.
        detector = OnnxNetwork((own if own.exists() else CLASSIC / own.name).read_bytes())
        return train_refiner(examples, scenes, [yunet, detector], steps, random)
    return train_detector([with_bystanders(example, yunet) for example in examples], scenes, steps, random)


def main() -> None:
    parser = argparse.ArgumentParser("python -m edgeverify_export.training", description=__doc__)
    parser.add_argument("faces", type=Path, help="the manifests, model-labelled-points.csv and no-face/")
    parser.add_argument("output", type=Path, help="the folder to write to")
    parser.add_argument("--models", type=Path, help="a folder with YuNet and SFace, instead of their hub")
    parser.add_argument("--only", choices=STEPS, action="append", help="train only this network")
    parser.add_argument("--length", type=float, default=1.0, help="a multiple of the usual number of steps")
    options = parser.parse_args()
    torch.set_num_threads(1)  # The networks are too small to share out; run --only in several processes instead.
    cv2.setNumThreads(1)
    options.output.mkdir(parents=True, exist_ok=True)
    for name in options.only or STEPS:
        model = train(name, options.faces, options.models, options.output, round(STEPS[name] * options.length))
        (options.output / f"{name}.onnx").write_bytes(model)


if __name__ == "__main__":
    main()
