"""The faults of Paddle2ONNX, ONNX Runtime and TensorRT's ONNX parser."""
