"""Leave-one-out identification on Yale with close crops, after Belhumeur, Hespanha and Kriegman (1997).

Fisherfaces should make far fewer errors than eigenfaces.
"""

from dataclasses import replace

import numpy as np

from common import parser, print_table
from edgeverify.enrolling.roster import read_dataset
from edgeverify_export.data.extract import Chunk, Variant, digests, extract
from edgeverify_export.data.people import number_people
from edgeverify_export.model.experts import Scorer
from edgeverify_export.model.recipe import Expert, Recipe
from edgeverify_export.model.spaces import embed_graph, fit_spaces, run_on
from edgeverify_export.networks.extractor import build_extractor

METHODS = {
    "Eigenfaces, 30 components": Recipe(experts=(Expert("intensity", "pca", "euclidean"),), pca_dimensions=30),
    "Fisherfaces, 14 components": Recipe(experts=(Expert("intensity", "lda", "euclidean"),), pca_dimensions=140),
}


def nearest(recipe: Recipe, pictures: Chunk, people: np.ndarray, prints: np.ndarray, left_out: int) -> int:
    """The person of the nearest picture, in a space fitted without this picture or any copy of it."""
    others = pictures.found & (prints != prints[left_out])
    (space,) = fit_spaces(recipe, lambda: [replace(pictures, found=others)], people, others).values()
    features = next(run_on(embed_graph([space]), [pictures]))[1][:, 0]
    return people[others][Scorer("euclidean", space)(features[[left_out]], features[others]).argmax()]


def main() -> None:
    rows = read_dataset(parser(__doc__).parse_args().faces / "yale.csv")
    (pictures,), people = (
        extract(build_extractor(["intensity"], "classic", False, None), rows, Variant(), ""),
        number_people(rows),
    )
    table, prints = [], np.array(digests(rows))
    for name, recipe in METHODS.items():
        wrong = sum(
            not pictures.found[i] or nearest(recipe, pictures, people, prints, i) != people[i] for i in range(len(rows))
        )
        table.append([name, f"{wrong} of {len(rows)}", f"{wrong / len(rows):.1%}"])
    print_table(["Method", "Errors", "Rate"], table)


if __name__ == "__main__":
    main()
