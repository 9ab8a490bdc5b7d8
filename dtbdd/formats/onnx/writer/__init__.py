"""A model as an ONNX graph that computes the very same numbers. `dtbdd.tools.export` proves that it does."""
