"""How good a bundle is on someone's own people and camera, by the same steps as the board takes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import Stopwatch
from edgeverify.base.errors import InputError, NoFaceError, UsageError, suggestion
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.files import is_video
from edgeverify.capture.photos import read_photo
from edgeverify.checking.gallery import Gallery
from edgeverify.enrolling.roster import Row, column_name, read_dataset
from edgeverify.enrolling.sampling import candidate_from_photo
from edgeverify.face.observe import Observation, observe
from edgeverify_export.data.extract import in_parallel, require_files
from edgeverify_export.fitting.features import by_person, number_people
from edgeverify_export.rates import Trials, equal_error

MAX_TRIALS = 100_000_000
_CHUNK = 200


def read_photos(source: Path, split: str | None = None) -> list[Row]:
    rows = [row for row in read_dataset(source) if not is_video(row.path)]
    splits = sorted({row.get("split") for row in rows} - {""})
    if split is not None and split.lower() not in splits:
        raise UsageError(f"{source} has no split {split!r}; {suggestion(split, splits) if splits else 'drop --split'}")
    if not rows:
        raise InputError(f"{source} holds only videos; give photos")
    return [row for row in rows if split is None or row.get("split") == split.lower()]


def divide(rows: Sequence[Row], count: int | None) -> tuple[list[Row], list[Row]]:
    """The pictures to enrol and to probe with: each person's first `count`; or else first session; or else first 3."""
    enrolled: list[Row] = []
    banca = {row.get("session") for row in rows} >= set(map(str, range(1, 13)))
    for photos in by_person(rows).values():
        photos = [row for row in photos if row.get("claimed") in ("", row.person)]
        sessions = sorted({row.get("session") for row in photos}, key=lambda session: (len(session), session))
        photos.sort(key=lambda row: sessions.index(row.get("session")))
        if count is None and len(sessions) > 1:
            enrolled += [row for row in photos if row.get("session") == sessions[0]]
        elif len(photos) > (count or 1):
            enrolled += photos[: count or min(3, len(photos) - 1)]
    # BANCA's sessions 1, 5 and 9 are for enrolment. A copy of an enrolled file would flatter the result.
    require_files(rows)
    sizes, used = {row.path.stat().st_size for row in enrolled}, {(row.person, _digest(row)) for row in enrolled}
    return enrolled, [
        row
        for row in rows
        if not (banca and row.get("session") in ("1", "5", "9"))
        and not (row.path.stat().st_size in sizes and (row.person, _digest(row)) in used)
    ]


def _digest(row: Row) -> bytes:
    return hashlib.sha256(row.path.read_bytes()).digest()


@dataclass(frozen=True, kw_only=True)
class Evaluation:
    bundle: Bundle
    enrolled: dict[str, list[Row]]
    """By person, the pictures that went into their template."""
    not_enrolled: list[str]
    probes: list[Row]
    scores: Array
    """(probes, people). A probe with no usable face has −∞."""
    trials: Trials


def _enrol(bundle: Bundle, people: list[list[Row]]) -> list[tuple[list[Row], Array | None]]:
    cv2.setNumThreads(1)
    engine, results = Engine(bundle), []
    for photos in people:
        samples = {}
        for index, row in enumerate(photos):
            try:
                samples[index] = candidate_from_photo(engine, read_photo(row.path)[0], "").sample
            except NoFaceError:
                continue
        template = engine.enrol(*engine.describe(list(samples.values()))) if samples else None
        results.append(([photos[index] for index in samples], template))
    return results


def _probe(bundle: Bundle, rows: list[Row], templates: Array) -> Array:
    cv2.setNumThreads(1)
    gallery = Gallery(Engine(bundle), [], templates)
    scores = np.full((len(rows), len(templates)), -np.inf, np.float32)
    for index, row in enumerate(rows):
        seen = observe(read_photo(row.path)[0], gallery.engine.locator.main_face)
        if isinstance(seen, Observation):
            scores[index] = gallery.score(seen, Stopwatch())
    return scores


def run_trials(bundle: Bundle, enrolment: Sequence[Row], probes: list[Row]) -> Evaluation:
    """Try every probe against every enrolled person."""
    people = list(by_person(enrolment).values())
    if not people or not probes:
        raise InputError("nobody has both pictures to enrol and others to probe with; add pictures, or lower --enroll")
    if len(people) * len(probes) > MAX_TRIALS:
        raise InputError(
            f"{len(people)} people and {len(probes)} probes make over {MAX_TRIALS:,} trials; use a --split"
        )
    jobs = [(bundle, people[start : start + _CHUNK // 4]) for start in range(0, len(people), _CHUNK // 4)]
    results = [result for part in in_parallel(_enrol, jobs, "enrolling") for result in part]
    enrolled = {rows[0].person: rows for rows, _ in results if rows}
    if not enrolled:
        raise NoFaceError("no enrolment picture shows a usable face; check the data")
    templates = np.stack([template for _, template in results if template is not None])
    batches = [(bundle, probes[start : start + _CHUNK], templates) for start in range(0, len(probes), _CHUNK)]
    numbers = number_people([rows[0] for rows in enrolled.values()] + probes)
    return Evaluation(
        bundle=bundle,
        enrolled=enrolled,
        not_enrolled=[photos[0].person for photos in people if photos[0].person not in enrolled],
        probes=probes,
        scores=np.concatenate(list(in_parallel(_probe, batches, "checking"))),
        trials=Trials(numbers[len(enrolled) :], numbers[: len(enrolled)]),
    )


def find_column(rows: Sequence[Row], name: str) -> str:
    columns = [*rows[0].columns] or ["person"]
    if column_name(name) not in columns:
        raise UsageError(f"the data has no column {name!r}; {suggestion(name, columns)}")
    return column_name(name)


def breakdown(evaluation: Evaluation, column: str) -> dict[str, Trials]:
    """The trials for each value. A column that describes people, such as sex, compares them within their group."""

    def value(row: Row) -> str:
        return row.person if column == "person" else row.get(column)

    probes = np.array([value(row) for row in evaluation.probes])
    templates = np.array([value(rows[0]) for rows in evaluation.enrolled.values()])
    everyone = by_person([*evaluation.probes, *(rows[0] for rows in evaluation.enrolled.values())])
    of_people = column != "person" and all(len(set(map(value, rows))) == 1 for rows in everyone.values())
    return {
        str(each): evaluation.trials.only(probes == each, templates == each if of_people else True)
        for each in np.unique(probes)
    }


def summarise(evaluation: Evaluation, fmr: float, columns: Sequence[str] = ()) -> dict[str, Any]:
    """Everything that `evaluate` reports."""
    scores, trials, threshold = evaluation.scores, evaluation.trials, evaluation.bundle.threshold(fmr)

    def rates(part: Trials) -> dict[str, Any]:
        return dict(zip(("fmr", "fnmr"), (rate.to_json() for rate in part.rates(scores >= threshold)), strict=True))

    genuine, impostor = trials.split(scores)
    pairs = len(trials.pairs(scores))
    return {
        "bundle": evaluation.bundle.name,
        "research": evaluation.bundle.manifest["research"],
        "target_fmr": fmr,
        "threshold": threshold,
        "people": len(evaluation.enrolled),
        "probes": len(evaluation.probes),
        **rates(trials),
        "eer": equal_error(genuine, impostor)[1] if len(genuine) and len(impostor) else None,
        "pairs": pairs,
        "lowest_supported_rate": min(1.0, 3 / max(pairs, 1)),
        "no_face": [
            str(row.path) for row, each in zip(evaluation.probes, scores, strict=True) if np.isneginf(each).all()
        ],
        "not_enrolled": evaluation.not_enrolled,
        "by": {column: {k: rates(part) for k, part in breakdown(evaluation, column).items()} for column in columns},
        "closest_impostors": _closest(evaluation),
        "enrolled": {person: [str(row.path) for row in rows] for person, rows in evaluation.enrolled.items()},
    }


def _closest(evaluation: Evaluation, count: int = 5) -> list[dict[str, Any]]:
    scores, names = np.where(evaluation.trials.impostor, evaluation.scores, -np.inf), list(evaluation.enrolled)
    closest: dict[frozenset[str], dict[str, Any]] = {}
    for probe in np.argsort(-scores.max(1)):
        row, claimed, score = evaluation.probes[probe], names[scores[probe].argmax()], float(scores[probe].max())
        if len(closest) == count or score == -np.inf:
            break
        entry = {"path": str(row.path), "person": row.person, "claimed": claimed, "score": score}
        closest.setdefault(frozenset((row.person, claimed)), entry)
    return list(closest.values())
