"""Paddle's own GPU kernels and passes."""
