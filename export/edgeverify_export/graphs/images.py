"""Pieces shared by the graphs that read pictures."""

import numpy as np

from edgeverify_export.graphs.tensor import Tensor, deviation, mean, stack


def intensity(bgr: Tensor) -> Tensor:
    """(R + G + B) / 3, as the papers have it: (…, 3) gives (…, 1)."""
    return bgr.float() @ np.full((3, 1), 1 / 3)


def cell_positions(image: Tensor, stride: int) -> Tensor:
    """The top left pixel of each cell of a detector's map, row by row: (1, rows, columns, 3) gives (cells, 1, 2)."""
    graph = image.graph
    rows, columns = (graph.op("Range", 0, image.size(axis), stride)[0] for axis in (1, 2))
    rows = rows.unsqueeze(1)
    return stack([columns + rows * 0, rows + columns * 0]).reshape(-1, 1, 2)


def standardised(image: Tensor) -> Tensor:
    """(faces, 1, rows, columns): the intensity of each crop, at a mean of 0 and a deviation of about 1."""
    grey = intensity(image).transpose(0, 3, 1, 2)
    return (grey - mean(grey, 2, 3, keep=True)) / (deviation(grey, 2, 3, keep=True) + 1)
