"""The faults of Paddle-TensorRT and its passes."""
