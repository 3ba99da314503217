"""From pictures to registered crops and embeddings: on all cores, a chunk at a time, and cached."""

import hashlib
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import cv2
import numpy as np

from edgeverify.base.arrays import Array, Image
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.photos import read_photo
from edgeverify.enrolling.inspection import INSPECTOR, flaw_of
from edgeverify.enrolling.roster import Row
from edgeverify.face.advice import Advice
from edgeverify.face.observe import Observation, observe
from edgeverify.face.quality import QUALITY_FACTORS
from edgeverify.face.register import MEAN_FACE, Face, Similarity, with_shifted_eyes
from edgeverify_export.data.conditions.doors import AnyDoor, Door, close_up
from edgeverify_export.data.conditions.shot import Shot
from edgeverify_export.data.degrade import degrade
from edgeverify_export.data.jobs import cache, in_parallel
from edgeverify_export.data.people import require_files

_CHUNK = 256
_VERSION = 2
"""Raise this when the same pictures would give other chunks."""


@dataclass(frozen=True, kw_only=True)
class Variant:
    """Which variant of each picture is extracted."""

    marked: bool = False
    """Registered by the manifest's eyes, where it has them."""
    perturbed: bool = False
    hard: int = 0
    """0 for the picture itself; otherwise which of its degraded copies."""
    door: Door | AnyDoor | None = None
    """Where it is shown as if it had been taken."""


@dataclass(frozen=True, kw_only=True)
class Chunk:
    found: Array
    """(rows): whether there is a usable face. The other arrays hold zeros where there is not."""
    enrollable: Array
    """(rows): whether a board would also enrol it."""
    quality: Array
    sources: dict[str, Array]
    """Each (rows, copies, …)."""


def extract(extractor: Bundle, rows: Sequence[Row], variant: Variant, label: str) -> Iterator[Chunk]:
    inspector = hashlib.sha256(INSPECTOR.read_bytes()).hexdigest()
    identity = replace(extractor.manifest, eye_shifts=[], digest=inspector).to_json()
    compute = cache().cache(_chunk, ignore=["rows", "extractor"])
    return _in_chunks(compute, rows, _CHUNK // 8 if variant.perturbed else _CHUNK, label, extractor, identity, variant)


def digests(rows: Sequence[Row]) -> list[str]:
    """Equal for identical pictures, however they are saved."""
    parts = _in_chunks(cache().cache(_digests, ignore=["rows"]), rows, _CHUNK, "comparing pictures")
    return [digest for part in parts for digest in part]


def _in_chunks(compute: Any, rows: Sequence[Row], size: int, label: str, *more: object) -> Iterator[Any]:
    """What is not in the cache is computed first, in parallel. The results are then read one at a time."""
    require_files(rows)
    jobs = []
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        files = [
            (str(row.path.resolve()), (stat := row.path.stat()).st_size, stat.st_mtime_ns, row.eyes) for row in part
        ]
        jobs.append((part, repr((_VERSION, files)), *more))
    missing = [job for job in jobs if not compute.check_call_in_cache(*job)]
    for _ in in_parallel(compute.call_and_shelve, missing, label):
        pass
    return (compute(*job) for job in jobs)


def _digests(rows: Sequence[Row], key: str) -> list[str]:
    return [hashlib.sha256(read_photo(row.path)[0].data).hexdigest() for row in rows]


def _chunk(rows: Sequence[Row], key: str, extractor: Bundle, identity: object, variant: Variant) -> Chunk:
    cv2.setNumThreads(1)
    engine = Engine(extractor)
    shifts = extractor.manifest.eye_shifts[: None if variant.perturbed else 1]
    kept = {*extractor.manifest.embedders, *extractor.manifest.crops}
    kept -= {entry.crop for entry in extractor.manifest.embedders.values()}
    blank = engine.sources(engine.register(np.zeros((1, 1, 3), np.uint8), [MEAN_FACE] * len(shifts)))
    sources = {name: np.zeros((len(rows), *blank[name].shape), blank[name].dtype) for name in kept}
    found, quality = np.zeros(len(rows), bool), np.zeros((len(rows), len(QUALITY_FACTORS)), np.float32)
    enrollable = found.copy()
    for index, row in enumerate(rows):
        if not isinstance(seen := _observe(engine, row, variant), Observation):
            continue
        found[index], quality[index] = True, seen.quality.vector
        enrollable[index] = flaw_of(seen.image, seen.face) is None
        crops = engine.register(seen.image, [with_shifted_eyes(seen.face.points, shift) for shift in shifts])
        for name, values in engine.sources(crops).items():
            if name in kept:
                sources[name][index] = values
    return Chunk(found=found, enrollable=enrollable, quality=quality, sources=sources)


def _observe(engine: Engine, row: Row, variant: Variant) -> Observation | Advice:
    image, scale = read_photo(row.path)
    if variant.marked and row.eyes:
        face: Face | None = _marked(engine, image, np.reshape(row.eyes, (2, 2)) / scale)
    else:
        face = engine.locator.main_face(image)
    if face is None or not (variant.hard or variant.door):
        return observe(image, lambda _: face)
    if variant.door:
        shot = variant.door(close_up(image, face))
    else:
        random = np.random.default_rng([zlib.crc32(image.data), variant.hard])
        shot = Shot(degrade(image, face, random, random.uniform(0.5, 1.1)), face)
    # The copy is located afresh, so that it also has the locator's errors on a poor picture.
    return observe(shot.image, partial(engine.locator.refine, face=shot.face))


def _marked(engine: Engine, image: Image, eyes: Array) -> Face:
    """The marked eyes, with the nose and mouth from the refiner, or failing that from the mean face."""
    guess = Face(Similarity.fit(MEAN_FACE[:2], eyes)(MEAN_FACE))
    return Face(np.vstack([eyes, (engine.locator.refine(image, guess) or guess).points[2:]]))
