"""Faults of Paddle's OpenVINO engine that are not bound to one op."""

from __future__ import annotations

from collections.abc import Callable

from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import PADDLE_3, Condition, fault


def openvino_fault(ops: str, kinds: str, side: str = "target") -> Callable[[Condition], Condition]:
    return fault(ops, "openvino", kinds, paddle=PADDLE_3, side=side)


def says(scene: Scene, *phrases: str) -> bool:
    return any(phrase in scene.failure.message for phrase in phrases)


@openvino_fault("", "error")
def openvino_cannot_feed_scalar(op: Site, scene: Scene) -> bool:
    """Paddle hands a 0-D feed to the engine with shape [1], which the engine refuses. It should stay 0-D."""
    has_scalar = any(not feed.shape for feed in scene.program.inputs.values())
    return has_scalar and says(scene, "requires input_shape is [[]]", "(shape=[]) and the tensor (shape=(1))")


@openvino_fault("", "error")
def openvino_loses_feed_name(op: Site, scene: Scene) -> bool:
    """An op that converts to nothing, such as an inference dropout, gives its feed the output's name.
    Paddle then cannot find the feed, logs that, and returns stale memory."""
    return any(says(scene, f"Port for tensor name {name} was not found") for name in op.op.input_names)


@openvino_fault("", "nodes")
def openvino_skips_float16_models(op: Site, scene: Scene) -> bool:
    """One float16 weight makes Paddle drop its pass list, so the model runs without OpenVINO and nothing says so."""
    return any(weight.dtype == "float16" for weight in scene.program.weights.values())


@openvino_fault("", "error")
def openvino_cannot_fold_float64(op: Site, scene: Scene) -> bool:
    """OpenVINO merges the constants of a chain of sums or products, and fails where they are float64."""
    is_float64 = any(weight.dtype == "float64" for weight in scene.program.weights.values())
    return is_float64 and says(scene, "Can not constant fold eltwise node")
