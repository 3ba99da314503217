"""Self-contained HTML reports, and the wording that they share with the terminal."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from edgeverify.base.disk import write_atomically
from edgeverify.base.errors import InputError
from edgeverify_export.measuring.evaluate import Evaluation
from edgeverify_export.rates import error_curve

_MARK = b'<meta name="generator" content="edgeverify">'


def claim_folder(folder: Path) -> None:
    """Make the report's folder, unless that would overwrite something that is not an earlier report."""
    page = folder / "index.html"
    if not (page.is_file() and _MARK in page.read_bytes()):
        for name in ("index.html", "results.csv", "best.toml"):
            if (folder / name).exists():
                raise InputError(f"{folder / name} is not from an earlier report; choose another --report folder")
    folder.mkdir(parents=True, exist_ok=True)


def render(folder: Path, template: str, **values: Any) -> Path:
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("edgeverify_export.reports"), autoescape=True, undefined=jinja2.StrictUndefined
    )
    write_atomically(folder / "index.html", pages.get_template(template).render(values).encode(errors="replace"))
    return folder / "index.html"


def _number(rate: float) -> str:
    return "0" if not rate else f"{rate:.1e}" if rate < 1e-3 else f"{rate:.2%}"


def rate_text(rate: dict[str, Any]) -> str:
    if not rate["trials"]:
        return "no trials"
    counts = f"{rate['errors']:,} of {rate['trials']:,}"
    return f"{counts}, {_number(rate['rate'])} ({_number(rate['low'])} to {_number(rate['high'])})"


def support_text(summary: dict[str, Any]) -> str:
    pairs, target = f"{summary['pairs']:,} pairs of people", summary["target_fmr"]
    if summary["fmr"]["low"] > target and not summary["research"]:
        return f"The false match rate here is significantly above {target:g}; run: edgeverify export --calibrate"
    if summary["lowest_supported_rate"] > target:
        return (
            f"This data is too small to support a rate of {target:g}: its {pairs} can show "
            f"{summary['lowest_supported_rate']:.1g} at best, and {3 / target:,.0f} would be needed."
        )
    return f"This data, with {pairs}, is large enough to test a rate of {target:g}."


def write_evaluation(folder: Path, evaluation: Evaluation, summary: dict[str, Any]) -> Path:
    from edgeverify_export.reports import charts  # Matplotlib takes a second to load.

    genuine, impostor = evaluation.trials.split(evaluation.scores)
    pictures = [charts.histograms(genuine, impostor, summary["threshold"])]
    if len(genuine) and len(impostor):
        curve = np.array(error_curve(genuine, impostor)[1:])
        pictures.append(charts.det({"": curve}, "DET", lowest=1e-5))
    return render(
        folder, "evaluation.html", **summary, pictures=pictures, rate=rate_text, support=support_text(summary)
    )
