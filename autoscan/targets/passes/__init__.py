"""Paddle's legacy passes on the CPU."""
