"""Faults of Paddle2ONNX that are not bound to one op."""

from __future__ import annotations

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import PADDLE_2, PADDLE_3, fault

#: The targets that load what the exporter writes.
EXPORTED = "onnxruntime tensorrt-onnx"
