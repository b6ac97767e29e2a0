"""Paddle's own tester classes, as thin adapters over the engine."""
