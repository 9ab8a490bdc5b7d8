"""A model as an ONNX graph that computes the very same numbers. `dtbdd.shipping.export` proves that it does."""
