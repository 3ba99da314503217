"""What a long run learns from: `world` faces and invented ones, each with what SFace makes of it.

They are prepared a chunk at a time and kept, so that preparing can be interrupted, and more can be added later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edgeverify.base.arrays import Array
from edgeverify.enrolling.roster import Row
from edgeverify.face.locate import Locator
from edgeverify.face.quality import yaw
from edgeverify.face.register import Face
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.data.people import number_people
from edgeverify_export.training.invention import invented_face
from edgeverify_export.training.layers import fast_precision
from edgeverify_export.training.material import mirrored_shot, rows_of
from edgeverify_export.training.portraits import kept, packed, portrait, unpacked
from edgeverify_export.training.targets import pulled_together, unit
from edgeverify_export.training.teacher import SFace, as_array

SETS = ("fairface", "faces94", "imm", "lfw", "muct")
CHUNK = 1024
_TEACHER_BATCH = 8
"""Larger batches are slower, as they don't fit the processor's cache."""
_LEVELS_PER_DEVIATION = 20
"""Inner features are kept as bytes."""
_SIMILAR_POSES = 400
"""An invented face's two parents are at most this far apart when the real faces are ordered by yaw."""

Chunk = dict[str, Array]


@dataclass(frozen=True)
class Tap:
    """A layer of SFace whose output is kept, reduced to its first principal components."""

    layer: int
    stride: int
    components: int


TAPS = {"middle": Tap(22, 8, 48), "last": Tap(26, 16, 96)}


@dataclass(frozen=True)
class Lessons:
    chunks: Sequence[Chunk]
    """Those of real faces come first, and alone have `people`."""

    @cached_property
    def _places(self) -> list[tuple[Chunk, int]]:
        return [(chunk, index) for chunk in self.chunks for index in range(len(chunk["points"]))]

    @cached_property
    def people(self) -> Array:
        """Who each real face is."""
        return np.concatenate([chunk["people"] for chunk in self.chunks if "people" in chunk])

    @cached_property
    def targets(self) -> Array:
        embeddings = np.concatenate([chunk["embedding"] for chunk in self.chunks])
        return unit(pulled_together(embeddings, self.people.tolist()))

    def __len__(self) -> int:
        return len(self._places)

    def shot(self, index: int) -> Shot:
        return unpacked(*self._places[index])

    def features(self, tap: str, indices: Array) -> Array:
        """(faces, components, rows, columns), with a variance of about 1."""
        places = (self._places[index] for index in indices)
        return np.stack([chunk[tap][index] for chunk, index in places]).astype(np.float32) / _LEVELS_PER_DEVIATION


def prepare_lessons(faces: Path, folder: Path, locator: Locator, teacher: SFace, invented: int) -> Lessons:
    """Every `world` face that is found, then at least this many invented ones."""
    rows = [row for row in rows_of(faces, SETS) if row.get("split") == "world"]
    people = number_people(rows)
    axes = kept(folder / "axes.npz", lambda: _principal_axes(teacher, rows[:: len(rows) // CHUNK + 1], locator))

    def real_chunk(start: int) -> Chunk:
        shots = [portrait(row, locator) for row in rows[start : start + CHUNK]]
        found = [start + index for index, shot in enumerate(shots) if shot]
        return _taught([shot for shot in shots if shot], teacher, axes) | {"people": people[found]}

    real = Lessons(_chunks(folder, "real", len(rows), real_chunk))
    turns = np.array([abs(yaw(Face(points))) for chunk in real.chunks for points in chunk["points"]])

    def invented_chunk(start: int) -> Chunk:
        random, by_pose = np.random.default_rng(start), np.argsort(turns)
        return _taught([_invented(real, by_pose, random) for _ in range(CHUNK)], teacher, axes)

    return Lessons([*real.chunks, *_chunks(folder, "invented", invented, invented_chunk)])


def _chunks(folder: Path, name: str, count: int, compute: Callable[[int], Chunk]) -> list[Chunk]:
    starts = tqdm(range(0, count, CHUNK), f"{name} lessons", mininterval=10)
    return [kept(folder / f"{name}-{start}.npz", partial(compute, start)) for start in starts]


def _invented(real: Lessons, by_pose: Array, random: np.random.Generator) -> Shot:
    """Its parents look the same way, or it would have two noses."""
    ranks = (random.integers(len(by_pose)) + random.integers(_SIMILAR_POSES, size=2)).clip(max=len(by_pose) - 1)
    to_the_right = random.random() < 0.5
    parents = (real.shot(index) for index in by_pose[ranks])
    first, second = (shot if (yaw(shot.face) > 0) == to_the_right else mirrored_shot(shot) for shot in parents)
    return Shot(invented_face(first.image, second.image, random), Face((first.face.points + second.face.points) / 2))


def _outputs(teacher: SFace, shots: Sequence[Shot]) -> dict[str, torch.Tensor]:
    layers = {name: tap.layer for name, tap in TAPS.items()} | {"embedding": -1}
    parts = []
    with torch.no_grad(), fast_precision():
        for images in torch.from_numpy(np.stack([shot.image for shot in shots])).split(_TEACHER_BATCH):
            stages = list(teacher.stages(images))
            parts.append({name: stages[layer] for name, layer in layers.items()})
    return {name: torch.cat([part[name] for part in parts]).float() for name in layers}


def _principal_axes(teacher: SFace, rows: Sequence[Row], locator: Locator) -> dict[str, Array]:
    """For each tap, the mean map, and (channels, components) scaled to give a mean variance of 1."""
    outputs = _outputs(teacher, [shot for row in rows if (shot := portrait(row, locator))])
    axes = {}
    for name, tap in TAPS.items():
        mean = outputs[name].mean(0)
        variances, vectors = torch.linalg.eigh((outputs[name] - mean).transpose(0, 1).flatten(1).cov())
        axes[name] = as_array(vectors[:, -tap.components :] / variances[-tap.components :].mean().sqrt())
        axes[f"{name}_mean"] = as_array(mean)
    return axes


def _taught(shots: Sequence[Shot], teacher: SFace, axes: dict[str, Array]) -> Chunk:
    outputs = _outputs(teacher, shots)
    chunk = packed(shots) | {"embedding": as_array(outputs["embedding"].flatten(1))}
    for name in TAPS:
        centred = outputs[name].sub_(torch.from_numpy(axes[f"{name}_mean"]))
        reduced = torch.einsum("fcyx,ck->fkyx", centred, torch.from_numpy(axes[name]))
        chunk[name] = (as_array(reduced) * _LEVELS_PER_DEVIATION).round().clip(-127, 127).astype(np.int8)
    return chunk
