"""The papers' claims, against the results.csv of a study. Every figure is a total error rate in percent."""

import argparse
import csv
from pathlib import Path

from common import print_table
from edgeverify_export.graphs.measures import MEASURES
from edgeverify_export.graphs.rules import RULES
from edgeverify_export.model.fusion import TRAINED
from edgeverify_export.study.grid import COLOURS, JOINED, SELECT

GD, NC = "gradient_direction", "normalised_correlation"
Choice = dict[str, str]


def comparisons() -> dict[str, dict[str, Choice]]:
    """Each line is the intensity channel in LDA space with a global threshold, but for what it names."""

    def colour(measure: str) -> dict[str, Choice]:
        lines = {name: {"channel": name} for name in ("intensity", *COLOURS, "rgb", JOINED, "texture")}
        lines["second LDA"] = {"channel": JOINED, "space": "lda2"}
        lines |= {f"decision, {rule}": {"channel": JOINED, "fusion": rule} for rule in ("sum", "max")}
        return {label: choice | {"measure": measure} for label, choice in lines.items()}

    rules = [*(rule for rule in RULES if rule not in TRAINED), *TRAINED, SELECT]
    return {
        "LDA space": {measure: {"measure": measure} for measure in MEASURES}
        | {f"{GD}, the other clients as cohort": {"measure": GD, "cohort": "clients"}},
        "PCA space": {measure: {"measure": measure, "space": "pca"} for measure in MEASURES},
        "Fusion, LDA experts": {rule: {"fusion": rule} for rule in rules},
        "Fusion, PCA and LDA experts": {rule: {"fusion": rule, "space": "pca+lda"} for rule in rules},
        "Client-specific thresholds": {measure: {"measure": measure, "threshold": "client"} for measure in (NC, GD)},
        "Colour, normalised correlation": colour(NC),
        "Colour, gradient direction": colour(GD),
    }


def main() -> None:
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("results", type=Path)
    with arguments.parse_args().results.open(newline="") as file:
        rows = list(csv.DictReader(file))
    usual = {"channel": "intensity", "space": "lda", "measure": "", "fusion": "", "threshold": "global"}
    columns = list(dict.fromkeys((row["protocol"], row["registration"]) for row in rows))
    for title, lines in comparisons().items():
        table = []
        for label, choice in lines.items():
            wanted = (usual | choice).items()
            chosen = [r for r in rows if wanted <= r.items() and (r["cohort"] != "clients" or "cohort" in choice)]
            if errors := [float(row["ter"]) for row in chosen]:
                table.append([label, *(f"{error:.1f}" for error in (*errors, sum(errors) / len(errors)))])
        header = [
            protocol if registration == "automatic" else f"{protocol}, marked" for protocol, registration in columns
        ]
        if table:
            print_table([title, *header, "Mean"], table)


if __name__ == "__main__":
    main()
