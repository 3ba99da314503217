"""The study's index.html: the papers' tables and figures."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from edgeverify.base.arrays import Array
from edgeverify_export.model.experts import SIGMA_STEPS
from edgeverify_export.model.recipe import Expert
from edgeverify_export.reports import charts
from edgeverify_export.reports.pages import render
from edgeverify_export.study.experiment import Result
from edgeverify_export.study.grid import COLOURS, JOINED, Setup, cohort_of
from edgeverify_export.study.results import Study

_RULE_NAMES = {
    "error": "weights from error rates",
    "pca": "weights from PCA",
    "lda": "weights from LDA",
    "svm": "linear SVM",
    "select": "selected experts, LDA weights",
}
_GD, _NC = "gradient_direction", "normalised_correlation"


@dataclass(frozen=True)
class Table:
    title: str
    lines: dict[str, Setup]
    chart: bool = False


def _measure_name(setup: Setup) -> str:
    name = setup.measure.replace("_", " ")
    return f"{name}, other clients as cohort" if setup.cohort == "clients" else name


def _channel_tables(channel: str, setups: list[Setup], chart: bool) -> Iterator[Table]:
    own = [setup for setup in setups if setup.channel == channel]
    for space in ("lda", "pca", "lda2"):
        lines = {_measure_name(setup): setup for setup in own if setup.space == space and not setup.fusion}
        yield Table(f"Measures in {space.upper()} space", lines, chart and space == "lda")
    for space in ("lda", "pca", "pca+lda"):
        lines = {_RULE_NAMES.get(s.fusion, s.fusion): s for s in own if s.space == space and not s.measure}
        yield Table(f"Fusion of the {space.upper().replace('+', ' and ')} experts", lines, chart)


def _colour_tables(setups: list[Setup]) -> Iterator[Table]:
    for measure in (_GD, _NC):
        cohort = cohort_of(measure)
        lines = {colour: Setup(colour, "lda", measure, "", cohort) for colour in COLOURS} | {
            "signal: intensity": Setup("intensity", "lda", measure, "", cohort),
            "signal: stacked": Setup("rgb", "lda", measure, "", cohort),
            "feature: joined": Setup(JOINED, "lda", measure, "", cohort),
            "feature: second LDA": Setup(JOINED, "lda2", measure, "", cohort),
            "decision: mean": Setup(JOINED, "lda", measure, "sum", cohort),
            "decision: best": Setup(JOINED, "lda", measure, "max", cohort),
        }
        lines = {label: setup for label, setup in lines.items() if setup in setups}
        yield Table(f"LDA space, {measure.replace('_', ' ')}", lines if len(lines) > 1 else {}, measure == _GD)


def _filled(table: Table, results: Mapping[tuple[str, Setup, str], Result], protocols: list[str]) -> dict[str, Any]:
    """The table with its cells, for each kind of threshold."""
    kinds = {}
    for kind in ("global", "client"):
        cells = {label: [results.get((p, setup, kind)) for p in protocols] for label, setup in table.lines.items()}
        columns = [[cell.ter for cell in column if cell] for column in zip(*cells.values(), strict=True)]
        if any(columns):
            kinds[kind] = {"cells": cells, "lowest": [min(column, default=None) for column in columns]}
    pictures = []
    if table.chart:
        shown = {label: setup for label, setup in table.lines.items() if setup.cohort != "clients"}
        bars = {label: [results[p, setup, "global"].ter for p in protocols] for label, setup in shown.items()}
        widest = "P" if "P" in protocols else protocols[0]
        curves = {label: results[widest, setup, "global"].det for label, setup in shown.items()}
        pictures = [charts.bars(bars, protocols), charts.det(curves, f"DET, protocol {widest}", legend=False)]
    return {"title": table.title, "kinds": kinds, "pictures": pictures}


def write_page(
    folder: Path, data: str, train: list[str], study: Study, curves: Mapping[tuple[str, str], Mapping[Expert, Array]]
) -> None:
    protocols, registrations, setups, _ = (list(dict.fromkeys(column)) for column in zip(*study.rows, strict=True))
    channels, sections = list(dict.fromkeys(setup.channel for setup in setups)), []
    for registration in registrations:
        results = {(p, setup, kind): each for (p, r, setup, kind), each in study.rows.items() if r == registration}
        groups = {f"Channel: {c}": _channel_tables(c, setups, chart=c == channels[0]) for c in channels}
        first, *rest = groups
        groups = {first: groups[first], "Colour fusion": _colour_tables(setups)} | {name: groups[name] for name in rest}
        topics = {name: [_filled(t, results, protocols) for t in tables if t.lines] for name, tables in groups.items()}
        sigma = [
            charts.against_sigma(SIGMA_STEPS, {p: curves[p, registration][expert] for p in protocols}, str(expert))
            for expert in curves[protocols[0], registration]
            if expert.channel == channels[0]
        ]
        sections.append(
            {"registration": registration, "topics": {k: v for k, v in topics.items() if v}, "sigma": sigma}
        )
    render(folder, "study.html", data=data, train=train, study=study, protocols=protocols, sections=sections)
