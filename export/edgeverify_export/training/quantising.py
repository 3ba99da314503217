"""An int8 copy of an ONNX embedder."""

import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace

from edgeverify.base.arrays import Array
from edgeverify.bundle.networks import onnxruntime  # Imported there with its telemetry off.

_QUANTISED = "Conv", "Gemm", "Relu", "Add"
"""Not the standardising of the picture, whose squares don't fit a byte."""


def quantised(model: bytes, batches: Iterable[Array]) -> bytes:
    """The range of each activation comes from these batches of `image`."""
    from onnxruntime.quantization import QuantType, quantize_static

    feeds = ({"image": batch} for batch in batches)
    with tempfile.TemporaryDirectory() as folder:
        widened, result = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        options = onnxruntime.SessionOptions()  # A session turns float16 kernels into the constants that are needed.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(widened)
        onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        quantize_static(
            widened,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=list(_QUANTISED),
            per_channel=True,
            reduce_range=True,  # With all 8 bits, AVX2 saturates and differs from other processors.
            activation_type=QuantType.QUInt8,
        )
        return result.read_bytes()
