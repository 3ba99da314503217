"""From PyTorch to a compact ONNX file, through PyTorch's own exporter."""

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import nn

from edgeverify.face.register import Crop
from edgeverify_export.graphs.tensor import FLOAT, IR_VERSION, OPSET


def embedder_to_onnx(network: nn.Module, crop: Crop) -> bytes:
    """`image`, any number of BGR crops as bytes, gives `embedding`."""
    example = torch.zeros((2, crop.height, crop.width, 3), dtype=torch.uint8)  # A batch of 1 would be taken as fixed.
    model = torch.onnx.export(
        network.eval(),
        (example,),
        input_names=["image"],
        output_names=["embedding"],
        dynamic_shapes=({0: "faces"},),
        opset_version=OPSET,
        dynamo=True,
        verbose=False,
    ).model_proto
    model.ir_version = IR_VERSION
    _strip_notes(model.graph)
    _halve_kernels(model.graph)
    return model.SerializeToString()


def _strip_notes(graph: onnx.GraphProto) -> None:
    """The exporter notes where each node came from, with the paths of this machine's files."""
    del graph.value_info[:]
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.initializer):
        del part.metadata_props[:]


def _halve_kernels(graph: onnx.GraphProto) -> None:
    """Stores them as float16. onnxruntime widens them once, on loading."""
    for weight in graph.initializer:
        if weight.data_type == FLOAT and len(weight.dims) > 1:
            name, stored = weight.name, f"{weight.name}.half"
            weight.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(weight).astype(np.float16), stored))
            graph.node.insert(0, helper.make_node("Cast", [stored], [name], to=FLOAT))
