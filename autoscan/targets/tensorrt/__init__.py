"""Paddle-TensorRT: the engine on a GPU, and its plan without one."""
