"""Charts, each as a data URL, so that a page needs no other file."""

import base64
import io
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtr, ndtri

from edgeverify.base.arrays import Array

_TICKS = (1e-5, 1e-4, 1e-3, 0.01, 0.05, 0.2, 0.5)


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=110, metadata={"Software": None})
    return buffer.getvalue()


def _url(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"


def _axes(width: float, title: str, across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure((width, 3.8), layout="constrained")
    axes = figure.add_subplot(title=title, xlabel=across, ylabel=up, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def bars(errors: Mapping[str, Sequence[float]], protocols: Sequence[str]) -> str:
    figure, axes = _axes(9, "Test stage, global threshold", "protocol", "total error rate (%)")
    width = 0.84 / len(errors)
    for index, (label, values) in enumerate(errors.items()):
        axes.bar(np.arange(len(protocols)) + (index + 0.5) * width - 0.42, values, width, label=label)
    axes.set_xticks(range(len(protocols)), protocols)
    axes.xaxis.grid(False)
    figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return _url(figure)


def draw_det(axes: Axes, curves: Mapping[str, Array], lowest: float = 1e-3) -> None:
    """Each curve is (2, points): FMR and FNMR. Both axes are in normal deviates."""
    scale = (lambda rate: ndtri(np.clip(rate, 1e-7, 1 - 1e-7))), ndtr
    axes.set_xscale("function", functions=scale)
    axes.set_yscale("function", functions=scale)
    for label, (fmr, fnmr) in curves.items():
        axes.plot(fmr, fnmr, label=label, linewidth=1.4)
    for axis, least in ((axes.xaxis, lowest), (axes.yaxis, 1e-3)):
        ticks = [tick for tick in _TICKS if tick >= least]
        axis.set_ticks(ticks, [f"{100 * tick:g}" for tick in ticks])
    axes.set(xlim=(lowest, 0.6), ylim=(1e-3, 0.8), xlabel="false match rate (%)", ylabel="false non-match rate (%)")


def det(curves: Mapping[str, Array], title: str, *, legend: bool = True, lowest: float = 1e-3) -> str:
    figure, axes = _axes(4.6, title, "", "")
    draw_det(axes, curves, lowest)
    if legend and len(curves) > 1:
        axes.legend(frameon=False, fontsize=8)
    return _url(figure)


def against_sigma(steps: Array, curves: Mapping[str, Array], title: str) -> str:
    """Each curve is (2, steps): the evaluation stage, drawn dashed, and the test stage."""
    figure, axes = _axes(6.6, "", "σ, in multiples of the features' variance", "total error rate (%)")
    axes.set_title(title.replace("_", " ").replace("/", ", "), fontsize=10)
    for label, (evaluation, test) in curves.items():
        (line,) = axes.semilogx(steps, test, label=label)
        axes.semilogx(steps, evaluation, "--", color=line.get_color(), linewidth=0.9)
    axes.set_ylim(bottom=0)
    figure.legend(loc="outside right center", frameon=False, fontsize=8)
    return _url(figure)


def histograms(genuine: Array, impostor: Array, threshold: float) -> str:
    figure, axes = _axes(7, "Scores", "score", "trials")
    finite = {"impostor": impostor[np.isfinite(impostor)], "genuine": genuine[np.isfinite(genuine)]}
    edges = np.histogram_bin_edges(np.concatenate([*finite.values(), [threshold]]), 70).tolist()
    for (label, scores), colour in zip(finite.items(), ("tab:red", "tab:green"), strict=True):
        axes.hist(scores, edges, label=label, color=colour, alpha=0.6, log=len(scores) > 0)
    axes.axvline(threshold, color="black", linestyle="--", label="threshold")
    axes.legend(frameon=False)
    return _url(figure)
