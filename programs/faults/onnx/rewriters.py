"""What the rules of this folder share, mostly to say what ONNX computes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Results, Rewrite, afterwards, changed, computing, output_names
from autoscan.faults.rule import FailedCheck, Rewriter
from autoscan.oracle.numpy_ops import Undefined, calculate
from autoscan.program.sites import Site

#: The targets that load what the exporter writes.
EXPORTED = "onnxruntime tensorrt-onnx"


def giving(function: Callable[[Operands], Results]) -> Rewriter:
    """The op gives that, in that dtype. It comes after any other rewrite, whose outcome is `op.result()`."""
    return lambda op, check: afterwards(op, partial(_if_defined, function))


def calculating(function: Callable[[Operands], Results]) -> Rewriter:
    """The op gives that, in its own dtype."""
    return lambda op, check: computing(op, partial(_if_defined, function))


def _if_defined(function: Callable[[Operands], Results], op: Operands) -> Results:
    try:
        return function(op)
    except Undefined:
        raise Unpredicted from None


def without(*dropped: str, **settings: Any) -> Rewriter:
    """The op runs without those inputs or attributes, and with these."""

    def rewriter(op: Site, check: FailedCheck) -> Rewrite:
        return changed(op, *dropped, **settings)

    return rewriter


def reshaped(*shape: int) -> Rewriter:
    return giving(lambda op: op.result().reshape(shape))


def defined(op: Operands, **settings: Any) -> Mapping[str, list[np.ndarray]]:
    """The op's results by its definition, with other inputs or attributes. ONNX has Paddle 3's conventions."""
    program = changed(op, **settings).applied_to(op.program)
    slots = {slot: names for slot, names in op.op.outputs.items() if set(names) & set(program.outputs)}
    arrays = calculate(replace(program, outputs=[name for names in slots.values() for name in names]), paddle=3)
    return {slot: [arrays[name] for name in names] for slot, names in slots.items()}


def first_defined(op: Operands, **settings: Any) -> np.ndarray:
    name = output_names(op.op, "Out")[0]
    return calculate(replace(changed(op, **settings).applied_to(op.program), outputs=[name]), paddle=3)[name]


def actual_like(op: Operands, predicted: np.ndarray) -> np.ndarray:
    """The target's own result, to fit a stale parameter to."""
    if (actual := op.actual()).shape != predicted.shape:
        raise Unpredicted
    return actual


def within(op: Operands, predicted: np.ndarray, bound: np.ndarray) -> np.ndarray:
    """The target's own elements where they are that near to the prediction."""
    actual = actual_like(op, predicted)
    return np.where(np.abs(actual.astype(float) - predicted) <= bound, actual, predicted).astype(predicted.dtype)


def integers(op: Site, name: str) -> list[int] | None:
    """A list such as the starts of a slice, from its tensors or its attribute. None where an earlier op computes it."""
    slot = f"{name.title()}Tensor"
    names = op.op.inputs.get(slot) or op.op.inputs.get(f"{slot}List")
    if not names:
        return op.attr(name, [])
    if any(name not in op.program.tensors for name in names):
        return None
    return [int(value) for name in names for value in op.program.tensors[name].data.ravel()]


def has_unknown_sizes(op: Site, check: FailedCheck, slot: str = "X") -> bool:
    """Whether the declared shape may hold -1. After some ops it does under static shapes too."""
    return check.variant.dynamic_shape or min(op.shape(slot), default=0) < 0
