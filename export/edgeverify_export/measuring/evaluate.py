"""How good a bundle is on someone's own people and camera, by the same steps as the board takes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from edgeverify.base.arrays import Array
from edgeverify.base.decision import Stopwatch
from edgeverify.base.errors import InputError, NoFaceError, UsageError, suggestion
from edgeverify.bundle.archive import Bundle
from edgeverify.bundle.engine import Engine
from edgeverify.capture.photos import read_photo
from edgeverify.checking.gallery import Gallery
from edgeverify.enrolling.roster import Row, column_name
from edgeverify.enrolling.sampling import candidates_from_pictures
from edgeverify.enrolling.templates import MixedFacesError, prepare
from edgeverify.face.observe import Observation, observe_nearest
from edgeverify_export.data.division import Division
from edgeverify_export.data.jobs import in_parallel
from edgeverify_export.data.people import by_person, number_people
from edgeverify_export.rates import Trials, equal_error, lowest_supported_rate

MAX_TRIALS = 100_000_000
_CHUNK = 200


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
    """For each person, the pictures that a board would keep, and their template; none if it would refuse them."""
    cv2.setNumThreads(1)
    engine, results = Engine(bundle), list[tuple[list[Row], Array | None]]()
    for photos in people:
        try:
            kept = prepare(engine, photos[0].person, candidates_from_pictures(engine, [row.path for row in photos]))
        except (NoFaceError, MixedFacesError):
            results.append(([], None))
        else:
            used = [row for row in photos if str(row.path) in kept.labels]
            results.append((used, engine.enrol(kept.features, kept.quality)))
    return results


def _probe(bundle: Bundle, rows: list[Row], names: list[str], templates: Array) -> Array:
    """Each person's cohort is the one that a board would give them, less whoever the probe shows."""
    cv2.setNumThreads(1)
    gallery, places = Gallery(Engine(bundle), names, templates), {name: place for place, name in enumerate(names)}
    scores = np.full((len(rows), len(templates)), -np.inf, np.float32)
    for index, row in enumerate(rows):
        seen = observe_nearest(read_photo(row.path)[0], gallery.engine.locator)
        if isinstance(seen, Observation):
            scores[index] = gallery.score(seen, Stopwatch(), stranger=places.get(row.person))
    return scores


def run_trials(bundle: Bundle, division: Division) -> Evaluation:
    """Try every probe against every enrolled person."""
    people, probes = list(division.enrolment.values()), division.probes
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
    batches = [
        (bundle, probes[start : start + _CHUNK], list(enrolled), templates) for start in range(0, len(probes), _CHUNK)
    ]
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
        "research": evaluation.bundle.manifest.research,
        "target_fmr": fmr,
        "threshold": threshold,
        "people": len(evaluation.enrolled),
        "probes": len(evaluation.probes),
        **rates(trials),
        "eer": equal_error(genuine, impostor)[1] if len(genuine) and len(impostor) else None,
        "pairs": pairs,
        "lowest_supported_rate": lowest_supported_rate(pairs),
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
