"""The door benchmark: every probe against every enrolled person of each site, for both bundles and the peer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from matplotlib.figure import Figure

from common import parser, peer_models, print_table
from edgeverify.bundle.archive import Bundle
from edgeverify.capture.photos import read_photo
from edgeverify_export.bundling.shipped import shipped_bundle
from edgeverify_export.data.division import Division, Rule, divide, first, like_the_first
from edgeverify_export.data.jobs import cache, in_parallel
from edgeverify_export.data.people import number_people, read_photos
from edgeverify_export.measuring.evaluate import Evaluation, breakdown, run_trials
from edgeverify_export.rates import Trials, equal_error, error_curve, error_rates, threshold_at
from edgeverify_export.reports import charts
from edgeverify_export.reports.pages import rate_text
from peer import THRESHOLD, Peer

PEER_TIGHTENED = 0.54
DOUBTFUL = ("088", "429")
"""Two names in `muct` that SFace scores as one person, and whose photos show the same earrings."""
EASY = ("gt, controlled", "muct", "london", "orl")


def sites(faces: Path) -> dict[str, Division]:
    def site(name: str, enrols: Rule, skips: Sequence[str] = ()) -> Division:
        rows = read_photos(faces / f"{name}.csv", "eval")
        return divide(rows, enrols, lambda row: row.get("session") not in skips)

    return {
        "gt": site("gt", lambda photos: [row for row in photos if row.get("session") == "1"], skips=("5", "9")),
        "muct": site("muct", like_the_first("light")),
        "london": site("london", lambda photos: [row for row in photos if row.path.stem.endswith("_03")]),
        "orl": site("orl", first(3, spare=1)),
        "yale": site("yale", first(3, spare=1)),
        "lfw": site("lfw", first(3, spare=1)),
    }


@dataclass(frozen=True)
class Scored:
    scores: np.ndarray
    trials: Trials

    def counts(self, threshold: float) -> np.ndarray:
        """False matches and impostor trials, then false non-matches and genuine trials."""
        genuine, impostor = self.trials.split(self.scores)
        return np.array([np.sum(impostor >= threshold), len(impostor), np.sum(genuine < threshold), len(genuine)])


def _peer_embeddings(models: tuple[str, str], paths: list[Path]) -> list[np.ndarray | None]:
    cv2.setNumThreads(1)
    peer = Peer(*models, least=0.6)  # At its stock 0.9 it would lose more faces.
    return [peer.embed(read_photo(path)[0]) for path in paths]


def peer_scores(models: tuple[str, str], division: Division) -> Scored:
    """A template is the mean of the enrolment photos' embeddings."""
    enrolment, probes = [row for rows in division.enrolment.values() for row in rows], division.probes
    paths = [row.path for row in enrolment + probes]
    jobs = [(models, paths[start : start + 200]) for start in range(0, len(paths), 200)]
    embeddings = [each for part in in_parallel(cache().cache(_peer_embeddings), jobs, "peer") for each in part]
    found = np.array([each is not None for each in embeddings])
    vectors = np.array([np.zeros(128, np.float32) if each is None else each for each in embeddings])
    people, count = number_people(enrolment + probes), len(enrolment)
    owners = np.unique(people[:count])
    templates = np.array([vectors[:count][people[:count] == person].sum(0) for person in owners])
    scores = vectors[count:] @ (templates / np.linalg.norm(templates, axis=1, keepdims=True).clip(1e-9)).T
    return Scored(np.where(found[count:, None], scores, -np.inf), Trials(people[count:], owners))


def with_parts(scored: dict[str, Scored], data: dict[str, Division]) -> dict[str, Scored]:
    """Adds each condition of `gt`, and `muct` without the trials between its doubtful pair."""
    gt, conditions = scored["gt"], np.array([row.get("condition") for row in data["gt"].probes])
    parts = {f"gt, {name}": Scored(gt.scores, gt.trials.only(conditions == name)) for name in dict.fromkeys(conditions)}
    muct, doubtful = scored["muct"], np.array([row.person in DOUBTFUL for row in data["muct"].probes])
    between = muct.trials.impostor & doubtful[:, None] & muct.trials.genuine[doubtful].any(0)
    return (
        {"gt": gt} | parts | scored | {"muct, less one pair": Scored(muct.scores, replace(muct.trials, tried=~between))}
    )


def pooled(scored: dict[str, Scored], names: Sequence[str], threshold: float) -> tuple[str, str]:
    matches, impostors, misses, genuine = np.sum([scored[name].counts(threshold) for name in names], axis=0)
    return f"{matches} of {impostors:,}, {matches / impostors:.1e}", f"{misses} of {genuine:,}, {misses / genuine:.2%}"


def report(title: str, scored: dict[str, Scored], threshold: float) -> None:
    print(f"{title}, threshold {threshold:.3f}\n")
    rows = []
    for name, each in scored.items():
        genuine, impostor = each.trials.split(each.scores)
        fmr, fnmr = each.trials.rates(each.scores >= threshold)
        own = error_rates(genuine, impostor, threshold_at(impostor, 1e-4))[1]
        eer = equal_error(genuine, impostor)[1]
        rows.append(
            [
                name,
                rate_text(fmr.to_json()),
                f"{fnmr.errors} of {fnmr.trials}, {fnmr.value:.1%}",
                f"{own:.1%}",
                f"{eer:.2%}",
            ]
        )
    for muct in ("muct", "muct, less one pair"):
        names = ("gt", muct, "london", "orl", "yale")
        rows.append([f"pooled: {'; '.join(names)}", *pooled(scored, names, threshold), "", ""])
    rows.append([f"pooled: {'; '.join(EASY)}", *pooled(scored, EASY, threshold), "", ""])
    print_table(["Site", "FMR (95% interval)", "FNMR", "FNMR at the site's own 1e-4", "EER"], rows)


def report_groups(bundle: Bundle, runs: dict[str, Evaluation]) -> None:
    print(f"{bundle.name}, by group, at FMR 1e-2\n")
    rows = [
        [f"{site}, {value}", rate_text(trials.rates(runs[site].scores >= bundle.threshold(1e-2))[0].to_json())]
        for site, column in (("muct", "sex"), ("london", "ethnicity"))
        for value, trials in breakdown(runs[site], column).items()
    ]
    print_table(["Both people are", "FMR (95% interval)"], rows)


def one_photo(bundle: Bundle, data: dict[str, Division]) -> None:
    scored = {}
    for name in EASY:
        division = data[name.partition(",")[0]]
        probes = [row for row in division.probes if row.get("condition") in ("", "controlled")]
        run = run_trials(bundle, Division({person: rows[:1] for person, rows in division.enrolment.items()}, probes))
        scored[name] = Scored(run.scores, run.trials)
    print(
        "{}, one enrolment photo, {}: FMR {}; FNMR {}\n".format(
            bundle.name, "; ".join(EASY), *pooled(scored, EASY, bundle.threshold(1e-4))
        )
    )


def plot(path: Path, systems: dict[str, tuple[dict[str, Scored], float]]) -> None:
    figure = Figure((9, 3.9), layout="constrained")
    for axes, site in zip(figure.subplots(1, 2), ("gt", "lfw"), strict=True):
        pairs = {name: scored[site].trials.split(scored[site].scores) for name, (scored, _) in systems.items()}
        charts.draw_det(axes, {name: np.array(error_curve(*pair)[1:]) for name, pair in pairs.items()}, lowest=1e-5)
        for line, (name, (_, threshold)) in zip(list(axes.lines), systems.items(), strict=True):
            fmr, fnmr = error_rates(*pairs[name], threshold)
            axes.plot(max(fmr, 1e-5), max(fnmr, 1e-3), "o", color=line.get_color(), clip_on=False)
        axes.set_title(f"{site}; dots mark the defaults", fontsize=10)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    path.write_bytes(charts.png(figure))


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--plot", type=Path, help="where to save the DET plot")
    options = arguments.parse_args()
    data, systems = sites(options.faces), {}
    for name in ("neural", "classic"):
        bundle = shipped_bundle(name, options.models)
        runs = {site: run_trials(bundle, division) for site, division in data.items()}
        scored = with_parts({site: Scored(run.scores, run.trials) for site, run in runs.items()}, data)
        systems[name] = scored, bundle.threshold(1e-4)
        report(name, *systems[name])
        report_groups(bundle, runs)
        one_photo(bundle, data)
    models = peer_models(options.models)
    scored = with_parts({site: peer_scores(models, division) for site, division in data.items()}, data)
    systems["OpenCV pipeline"] = scored, THRESHOLD
    report("OpenCV pipeline, as it comes", scored, THRESHOLD)
    report("OpenCV pipeline, tightened", scored, PEER_TIGHTENED)
    if options.plot:
        plot(options.plot, systems)


if __name__ == "__main__":
    main()
