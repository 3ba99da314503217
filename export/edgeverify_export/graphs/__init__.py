"""The scoring maths, written once, as ONNX."""
