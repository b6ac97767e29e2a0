"""Faults of Paddle's OpenVINO engine that are not bound to one op."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, Condition, fault
from ..conditions import folded_inputs

WRONG_DTYPE = r"requires output type \[\w+\],but receives type"
CANNOT_FOLD = "Can not constant fold eltwise node"


def openvino_fault(ops: str, kinds: str, **statement: Any) -> Callable[[Condition], Condition]:
    return fault(ops, "openvino", kinds, paddle=PADDLE_3, **statement)


@openvino_fault("", "error", says=r"requires input_shape is \[\[\]\]|\(shape=\[\]\) and the tensor \(shape=\(1\)\)")
def openvino_cannot_feed_scalar(op: Site, check: FailedCheck) -> bool:
    """Paddle hands a 0-D feed to the engine with shape [1], which the engine refuses. It should stay 0-D."""
    return any(not feed.shape for name, feed in check.program.inputs.items() if name in op.op.input_names)


@openvino_fault("", "error", says=r"Port for tensor name \S+ was not found")
def openvino_loses_feed_name(op: Site, check: FailedCheck) -> bool:
    """An op that converts to nothing, such as an inference dropout, gives its feed the output's name.
    Paddle then cannot find the feed, logs that, and returns stale memory."""
    feeds = check.program.inputs.keys() & op.op.input_names
    return any(f"tensor name {name} was" in check.failure.message for name in feeds)


@openvino_fault("", "nodes", says=r"\(engine ops, other ops\) is \(0, ")
def openvino_skips_float16_models(op: Site, check: FailedCheck) -> bool:
    """One float16 weight makes Paddle drop its pass list, so the model runs without OpenVINO and nothing says so."""
    return any(w.dtype == "float16" for name, w in check.program.weights.items() if name in op.op.input_names)


@openvino_fault("", "error", says=CANNOT_FOLD)
def openvino_cannot_fold_float64(op: Site, check: FailedCheck) -> bool:
    """OpenVINO merges the constants of a chain of sums or products, and fails where they are float64."""
    has_constant = op.type == "scale" or bool(folded_inputs(op))
    return has_constant and any(op.layout(name)[1] == "float64" for name in op.op.input_names if name)
