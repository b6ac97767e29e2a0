"""Faults of normalisations, matrix products and other layers, on the CPU and in the TensorRT plan."""

from __future__ import annotations

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import BOTH, PADDLE_2, fault
from .spatial import ONEDNN, PLAN


@fault("batch_norm layer_norm instance_norm", PLAN, "error", paddle=PADDLE_2)
def teller_needs_scale_and_bias_slots(op: Site, scene: Scene) -> bool:
    """The teller raises when the optional Scale or Bias slot is left out. It should leave the op to Paddle."""
    absent = {"Scale", "Bias"} - set(op.op.inputs)
    return any(f"Input {slot} cannot be found in operator {op.type}" in scene.failure.message for slot in absent)


@fault("layer_norm", ONEDNN, "value", paddle=BOTH)
def onednn_layer_norm_drops_lone_parameter(op: Site, scene: Scene) -> bool:
    """oneDNN's layer_norm applies Scale and Bias only when it has both. Each should apply by itself."""
    return op.has("Scale") != op.has("Bias")
