"""The faults of plain Paddle's own kernels."""
