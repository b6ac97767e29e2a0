"""The faults of Paddle's OpenVINO engine."""
