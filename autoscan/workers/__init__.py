"""Crash-proof processes that host Paddle and the back ends."""
