"""YuNet behind the detector interface, at any size that is a multiple of 32."""

import numpy as np
import onnx

from edgeverify_export.graphs.images import cell_positions
from edgeverify_export.graphs.tensor import Graph, Tensor, join, sqrt


def convert_yunet(original: bytes) -> bytes:
    """`image` (1, rows, columns, 3) gives `scores` (cells) and `points` (cells, 5, 2)."""
    source = onnx.load_from_string(original).graph
    graph = Graph()
    image = graph.input("image", (1, None, None, 3), np.uint8)
    for node in source.node:
        if node.op_type == "Resize":
            node.input[1] = ""  # An empty region of interest, which later opsets want left out.
    graph.nodes.append(onnx.helper.make_node("Identity", [image.transpose(0, 3, 1, 2).float().name], ["input"]))
    graph.nodes += source.node
    graph.weights += source.initializer
    scores, points = [], []
    for stride in (8, 16, 32):
        kind, presence, offsets = (Tensor(graph, f"{name}_{stride}") for name in ("cls", "obj", "kps"))
        scores.append(sqrt(kind * presence).reshape(-1))
        points.append(offsets.reshape(-1, 5, 2) * stride + cell_positions(image, stride))
    return graph.model(scores=join(scores, 0), points=join(points, 0))
