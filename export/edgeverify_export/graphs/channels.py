"""Channels: what is measured in a registered face, before any projection."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edgeverify.bundle.manifest import Embedder
from edgeverify.face.register import MEAN_FACE, Crop
from edgeverify_export.graphs.images import intensity
from edgeverify_export.graphs.tensor import INT64, Tensor, at_least, integers, join, mean, sqrt, unit

PIXEL_CROP = Crop(49, 64, np.array([(12.0, 22.0), (36.0, 22.0)]))
"""The papers' 64×49, registered by the eyes alone. They don't say where the eyes go; these places are ours."""
TEXTURE_CROP = Crop(48, 64, (MEAN_FACE - (56, 63)) * 0.62 + (23.5, 31.5))
LEARNED_MARGIN = 16
LEARNED_CROP = Crop(80, 96, MEAN_FACE - LEARNED_MARGIN)
"""SFace's crop without its top and sides. The margin is whole cells, so the two networks' features line up."""
SFACE_CROP = Crop(112, 112, MEAN_FACE)
CROPS = {"pixel_crop": PIXEL_CROP, "texture_crop": TEXTURE_CROP, "learned_crop": LEARNED_CROP, "sface_crop": SFACE_CROP}

_PIXELS = PIXEL_CROP.width * PIXEL_CROP.height
_ORIENTATIONS = 8


def equalise(plane: Tensor) -> Tensor:
    """Histogram equalisation: (faces, pixels) of 0 to 255 gives each pixel's share of pixels no brighter."""
    levels = plane.op("Round").op("Cast", to=INT64)
    empty = plane.slice(0, 256) * 0
    counts = empty.op("ScatterElements", levels, plane * 0 + 1, axis=1, reduction="add")
    return counts.op("CumSum", np.array(1)).op("GatherElements", levels, axis=1) / _PIXELS


def colour(index: int) -> Callable[[Tensor], Tensor]:
    return lambda crop: equalise(crop.float().take(index).reshape(-1, _PIXELS))


def grey(crop: Tensor) -> Tensor:
    return equalise(intensity(crop).reshape(-1, _PIXELS))


def stacked(crop: Tensor) -> Tensor:
    return join([colour(index)(crop) for index in (2, 1, 0)])


def texture(crop: Tensor) -> Tensor:
    """Histograms of gradient orientation at two scales, each cell normalised for contrast."""
    angles = np.arange(_ORIENTATIONS) * 2 * np.pi / _ORIENTATIONS
    sobel = np.outer([1, 2, 1], [-1, 0, 1]) / 8
    kernels = np.array([np.cos(angle) * sobel + np.sin(angle) * sobel.T for angle in angles])[:, None]
    fine = (intensity(crop).transpose(0, 3, 1, 2) + 8).op("Log")
    coarse = fine.op("AveragePool", kernel_shape=(2, 2), strides=(2, 2))
    scales = []
    for plane in (fine, coarse):
        edges = plane.op("Pad", integers(0, 0, 1, 1, 0, 0, 1, 1), mode="edge").op("Conv", kernels)
        votes = (edges - edges.reduce("Max", 1, keep=True) * 0.6).op("Relu")  # Only the nearest orientations vote.
        cells = votes.op("AveragePool", kernel_shape=(6, 6), strides=(4, 4), pads=(1, 1, 1, 1))
        scales.append(sqrt(cells / at_least(mean(cells, 1, keep=True) + 5e-4, 1e-9)).op("Flatten"))
    return join(scales)


@dataclass(frozen=True)
class Channel:
    source: str
    """A crop, or the output of a network."""
    measure: Callable[[Tensor], Tensor]
    """(faces, …) gives (faces, values)."""


EMBEDDING_SIZE = 128
EMBEDDERS = {"sface": Embedder("sface.tflite", "sface_crop"), "learned": Embedder("learned.onnx", "learned_crop")}
CHANNELS = {
    "intensity": Channel("pixel_crop", grey),
    "red": Channel("pixel_crop", colour(2)),
    "green": Channel("pixel_crop", colour(1)),
    "blue": Channel("pixel_crop", colour(0)),
    "rgb": Channel("pixel_crop", stacked),
    "texture": Channel("texture_crop", texture),
    "learned": Channel("learned", unit),
    "neural": Channel("sface", unit),
}
