"""A whole study: from the data to the files of its report."""

import csv
import io
import itertools
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from pathlib import Path

import numpy as np

from edgeverify.base.disk import unused, write_atomically
from edgeverify.base.errors import InputError
from edgeverify.base.names import printable
from edgeverify.bundle.archive import Bundle
from edgeverify.enrolling.roster import Row
from edgeverify_export.data.division import Division
from edgeverify_export.data.extract import Variant
from edgeverify_export.data.jobs import cache, in_parallel, trim_cache
from edgeverify_export.data.people import is_attack, read_photos, training_rows
from edgeverify_export.fitting.features import features_of, require_apart, train_spaces
from edgeverify_export.graphs.measures import DIRECTIONAL
from edgeverify_export.model.recipe import Expert, Recipe
from edgeverify_export.model.spaces import Space, View
from edgeverify_export.networks.extractor import build_extractor
from edgeverify_export.rates import Trials
from edgeverify_export.reports.pages import claim_folder
from edgeverify_export.study.experiment import Findings, Group, has_client_thresholds, run_experiment
from edgeverify_export.study.grid import Grid, Setup
from edgeverify_export.study.page import write_page
from edgeverify_export.study.protocols import BANCA, GROUPS, MOST_CLIENTS, PLAIN, assign_people, manifest_of, parts_of
from edgeverify_export.study.results import Study

COLUMNS = (
    "protocol",
    "registration",
    "channel",
    "space",
    "measure",
    "fusion",
    "cohort",
    "threshold",
    "far",
    "frr",
    "ter",
)


def run_study(data: Path, train: Sequence[Path], folder: Path, grid: Grid, models: Path | None) -> Study:
    study, given, title = Study(), read_photos(data), data.resolve().name
    rows = assign_people(given, needs_world=not train)
    claim_folder(folder)
    if rows is not given:
        path = folder / "split.csv"
        manifest = manifest_of(rows, folder)
        path = path if path.exists() and path.read_bytes() == manifest else unused(path)  # It may have been edited.
        write_atomically(path, manifest)
        study.notes.append(f"people were split at random, with a fixed seed; to change that, edit and study {path}")
        data = path
    world = [row for source in train for row in training_rows(read_photos(source))]
    if train and not world:
        raise InputError(f"{train[0]} has splits, but no world rows to train on; give other --train data")
    world = world or [row for row in rows if row.get("split") == "world"]
    test = [row for row in rows if row.get("split") != "world"]
    protocols = _supported(grid, test, study.notes)
    if not protocols:
        return study

    recipe, setups = grid.recipe(), grid.setups()
    extractor = build_extractor(recipe.channels, recipe.detector, recipe.perturb, models)
    require_apart(world, test)
    registrations = ["marked", "automatic"] if all(row.eyes for row in test) else ["automatic"]
    if len(registrations) == 1:
        study.notes.append("marked registration is skipped: it needs the eye columns filled for every picture")
    curves = {}
    for registration in registrations:
        spaces = train_spaces(extractor, recipe, world, marked=registration == "marked")
        groups = build_groups(extractor, spaces, protocols, registration == "marked", study.notes)
        experiment = cache().cache(run_experiment)
        outcomes = in_parallel(experiment, [(pair, spaces, setups) for pair in groups.values()], "protocols")
        for (protocol, pair), findings in zip(groups.items(), outcomes, strict=True):
            study.rows |= {(protocol, registration, s, kind): r for (s, kind), r in findings.results.items()}
            curves[protocol, registration] = findings.sigma_curves
            _write_scores(folder / "scores" / f"{protocol}-{registration}.npz", findings, pair, protocols[protocol])
    if study.rows:
        _write_best(study, recipe, folder, list(train) or [data])
        _write_results(study, folder / "results.csv")
        write_page(folder, title, [source.name for source in train], study, curves)
    trim_cache()
    return study


def _supported(grid: Grid, rows: list[Row], notes: list[str]) -> dict[str, tuple[Division, Division]]:
    outcomes = {protocol: parts_of(protocol, rows) for protocol in grid.protocols or BANCA}
    if not grid.protocols and all(isinstance(outcome, str) for outcome in outcomes.values()):
        outcomes[PLAIN] = parts_of(PLAIN, rows)
    reasons = {name: outcome for name, outcome in outcomes.items() if isinstance(outcome, str)}
    for reason in dict.fromkeys(reasons.values()):
        notes.append(f"skipped {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}")
    if any(len({row.person for row in rows if row.get("group") == group}) > MOST_CLIENTS for group in GROUPS):
        notes.append(f"only the first {MOST_CLIENTS} people of each group are studied")
    return {name: outcome for name, outcome in outcomes.items() if not isinstance(outcome, str)}


def build_groups(
    extractor: Bundle,
    spaces: Mapping[View, Space],
    protocols: Mapping[str, tuple[Division, Division]],
    marked: bool,
    notes: list[str],
) -> dict[str, tuple[Group, Group]]:
    """The features and trials of each protocol."""
    parts = [part for pair in protocols.values() for part in pair]
    enrolling = {row.path: row for part in parts for rows in part.enrolment.values() for row in rows}
    probing = {row.path: row for part in parts for row in part.probes}
    samples = features_of(
        extractor, spaces, list(enrolling.values()), Variant(marked=marked, perturbed=True), "enrolment"
    )
    probes = features_of(extractor, spaces, list(probing.values()), Variant(marked=marked), "probes")
    sample_at, probe_at = ({path: index for index, path in enumerate(rows)} for rows in (enrolling, probing))
    if missed := np.sum(~samples.found) + np.sum(~probes.found):
        notes.append(f"{missed} pictures show no usable face; those that are probes count as rejections")

    def group(part: Division) -> Group:
        values = []
        for person, rows in part.enrolment.items():
            if not (found := [sample_at[row.path] for row in rows if samples.found[sample_at[row.path]]]):
                raise InputError(f"no enrolment picture of {person} shows a usable face; replace {rows[0].path}")
            values.append(samples.values[found])
        numbers = dict(zip(dict.fromkeys([*part.enrolment, *(row.person for row in part.probes)]), itertools.count()))
        tried = None
        if any(map(is_attack, part.probes)):  # Each recording is then tried only against the name that it claims.
            tried = np.array([row.get("claimed") or row.person for row in part.probes])[:, None] == list(part.enrolment)
        trials = Trials(np.array([numbers[row.person] for row in part.probes]), np.arange(len(values)), tried)
        chosen = [probe_at[row.path] for row in part.probes]
        return Group(values, probes.values[chosen, 0], probes.found[chosen], trials)

    groups = {name: (group(first), group(second)) for name, (first, second) in protocols.items()}
    if few := [name for name, pair in groups.items() if not has_client_thresholds(pair)]:
        notes.append(
            f"skipped client-specific thresholds for {', '.join(few)}: they need 5 enrolment pictures a person"
        )
    notes[:] = dict.fromkeys(notes)
    return groups


def _write_scores(path: Path, findings: Findings, groups: Sequence[Group], parts: Sequence[Division]) -> None:
    arrays = dict(findings.scores)
    for name, group, part in zip(GROUPS, groups, parts, strict=True):
        arrays[f"{name}/probes"] = np.array([str(row.path) for row in part.probes])
        arrays[f"{name}/clients"] = np.array(list(part.enrolment))
        arrays[f"{name}/genuine"], arrays[f"{name}/impostor"] = group.trials.genuine, group.trials.impostor
    path.parent.mkdir(exist_ok=True)
    with io.BytesIO() as buffer:
        np.savez(buffer, allow_pickle=False, **arrays)
        write_atomically(path, buffer.getvalue())


def _write_results(study: Study, path: Path) -> None:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(COLUMNS)
    for (protocol, registration, setup, threshold), result in study.rows.items():
        rates = (f"{rate:.3f}" for rate in (result.far, result.frr, result.ter))
        writer.writerow([protocol, registration, *astuple(setup), threshold, *rates])
    write_atomically(path, text.getvalue().encode())


def _write_best(study: Study, recipe: Recipe, folder: Path, train: list[Path]) -> None:
    """The system with the lowest mean error at the evaluation stage, of those that a door could run."""
    errors: dict[Setup, list[float]] = {}
    experts: dict[Setup, set[Expert]] = {}
    for (_, registration, setup, threshold), result in study.rows.items():
        if (registration, threshold) == ("automatic", "global") and setup.cohort != "clients":
            errors.setdefault(setup, []).append(result.evaluation_ter)
            experts.setdefault(setup, set()).update(result.experts)
    fit = [setup for setup in errors if any(expert.measure not in DIRECTIONAL for expert in experts[setup])]
    if not fit:
        study.notes.append("no best.toml: the gradient direction alone is not fit for a door; add another measure")
        return
    study.best = best = min(fit, key=lambda setup: np.mean(errors[setup]))
    recipe = replace(recipe, name="best", experts=tuple(sorted(experts[best])), fusion=best.rule, hard_copies=1)
    recipe = replace(recipe, select=best.rule != best.fusion and bool(best.fusion))
    arguments = ["--recipe", str(folder / "best.toml"), *(word for path in train for word in ("--train", str(path)))]
    study.command = shlex.join(["edgeverify", "export", "-o", "best.evb", *arguments])
    write_atomically(folder / "best.toml", f"# {printable(study.command)}\n{recipe.to_toml()}".encode())
