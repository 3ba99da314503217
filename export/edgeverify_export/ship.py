"""Refits a shipped recipe, and writes the fitted part into the source tree."""

import argparse
from pathlib import Path

from edgeverify.bundle.archive import SHIPPED
from edgeverify_export.bundling.assemble import bundle_of
from edgeverify_export.bundling.shipped import ship
from edgeverify_export.fitting.fit import fit_recipe
from edgeverify_export.model.recipe import read_recipe

SETS = ("lfw", "muct", "faces94", "faces95", "imm", "nuaa", "fairface")


def main() -> None:
    parser = argparse.ArgumentParser("python -m edgeverify_export.ship", description=__doc__)
    parser.add_argument("recipe", choices=SHIPPED)
    parser.add_argument("faces", type=Path, help=f"the folder of the manifests of {', '.join(SETS)}")
    parser.add_argument("--models", type=Path, help="a folder with the publishers' models, instead of their hubs")
    options = parser.parse_args()
    sources = [options.faces / f"{name}.csv" for name in SETS]
    print(ship(bundle_of(fit_recipe(read_recipe(options.recipe), sources, options.models), options.models)))


if __name__ == "__main__":
    main()
