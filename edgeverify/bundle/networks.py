"""Running ONNX and LiteRT networks behind one call."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from edgeverify.base.arrays import Array, Network

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime reads this when it is imported.

import onnxruntime


class OnnxNetwork:
    """Takes the inputs that its graph names, and passes over the others."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # A model's weights could otherwise name any file under the working directory. Nothing is under this path.
        options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=0)
        self._inputs = [entry.name for entry in self._session.get_inputs()]

    def __call__(self, **inputs: Array) -> list[Array]:
        return self._session.run(None, {name: inputs[name] for name in self._inputs})


class LiteNetwork:
    """A network of one input, `image`, and one output, run on each item of a batch in turn."""

    def __init__(self, model: bytes, threads: int = 1) -> None:
        from ai_edge_litert.interpreter import Interpreter

        with _silenced_stderr():  # LiteRT announces its delegate there, and has no switch for it.
            self._interpreter = Interpreter(model_content=model, num_threads=threads)
            self._interpreter.allocate_tensors()
        self._input = self._interpreter.get_input_details()[0]["index"]
        self._output = self._interpreter.get_output_details()[0]["index"]

    def __call__(self, **inputs: Array) -> list[Array]:
        outputs = []
        for image in inputs["image"]:
            self._interpreter.set_tensor(self._input, image[None].astype(np.float32))
            self._interpreter.invoke()
            outputs.append(self._interpreter.get_tensor(self._output))
        return [np.concatenate(outputs)]


def load_network(name: str, model: bytes, threads: int = 1) -> Network:
    # Only the LiteRT network is large enough to repay waking other threads.
    return LiteNetwork(model, threads) if name.endswith(".tflite") else OnnxNetwork(model)


@contextmanager
def _silenced_stderr() -> Iterator[None]:
    sys.stderr.flush()
    saved, null = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(null, 2)
    try:
        yield
    finally:
        os.dup2(saved, 2)
        os.close(saved)
        os.close(null)
