"""Faults of Paddle's OpenVINO engine that are not bound to one op."""

from __future__ import annotations

from collections.abc import Callable

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, Condition, fault


def openvino_fault(ops: str, kinds: str, side: str = "target") -> Callable[[Condition], Condition]:
    return fault(ops, "openvino", kinds, paddle=PADDLE_3, side=side)


def says(check: FailedCheck, *phrases: str) -> bool:
    return any(phrase in check.failure.message for phrase in phrases)


@openvino_fault("", "error")
def openvino_cannot_feed_scalar(op: Site, check: FailedCheck) -> bool:
    """Paddle hands a 0-D feed to the engine with shape [1], which the engine refuses. It should stay 0-D."""
    has_scalar = any(not feed.shape for feed in check.program.inputs.values())
    return has_scalar and says(check, "requires input_shape is [[]]", "(shape=[]) and the tensor (shape=(1))")


@openvino_fault("", "error")
def openvino_loses_feed_name(op: Site, check: FailedCheck) -> bool:
    """An op that converts to nothing, such as an inference dropout, gives its feed the output's name.
    Paddle then cannot find the feed, logs that, and returns stale memory."""
    return any(says(check, f"Port for tensor name {name} was not found") for name in op.op.input_names)


@openvino_fault("", "nodes")
def openvino_skips_float16_models(op: Site, check: FailedCheck) -> bool:
    """One float16 weight makes Paddle drop its pass list, so the model runs without OpenVINO and nothing says so."""
    return any(weight.dtype == "float16" for weight in check.program.weights.values())


@openvino_fault("", "error")
def openvino_cannot_fold_float64(op: Site, check: FailedCheck) -> bool:
    """OpenVINO merges the constants of a chain of sums or products, and fails where they are float64."""
    is_float64 = any(weight.dtype == "float64" for weight in check.program.weights.values())
    return is_float64 and says(check, "Can not constant fold eltwise node")
