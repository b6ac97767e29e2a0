"""Paddle's OpenVINO engine."""
