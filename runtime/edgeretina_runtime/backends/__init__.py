"""What runs a graph: ONNX Runtime, TensorRT, or a backend of the user's own."""
