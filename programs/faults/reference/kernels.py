"""Faults of plain Paddle's kernels."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, computing, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..conditions import runs_infer_kernel
from .definitions import as_defined, calculated


@fault("batch_norm", "reference", "crash", paddle=BOTH, side="reference", says="phi::BatchNormInferKernel<")
def batch_norm_infer_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """Scale and Bias are optional, but the kernel that `is_test` selects reads them even when they are absent."""
    return runs_infer_kernel(op) and not (op.has("Scale") and op.has("Bias"))


@fault("slice", "reference", "crash", paddle=PADDLE_3, side="reference", says="phi::SliceKernel<|phi::SliceCompute<")
def slice_negative_axis_kills_paddle(op: Site, check: FailedCheck) -> bool:
    """The CPU kernel uses a negative axis as an index, and writes before an array on its stack."""
    return min(op.attr("axes", []), default=0) < 0


def _with_equal_batches(op: Site, check: FailedCheck) -> Rewrite:
    batch, out = np.broadcast_shapes(op.shape("X")[:-2], op.shape("Y")[:-2]), op.name("Out")
    inputs = {slot: [f"{out}.{slot}"] for slot in ("X", "Y")}
    expansions = [
        OpConfig("expand_v2", {"X": [op.name(slot)]}, {"Out": names}, {"shape": [*map(int, batch), -1, -1]})
        for slot, names in inputs.items()
    ]
    return replaced(op, *expansions, replace(op.op, inputs=inputs))


@fault(
    "matmul_v2",
    "reference passes onednn pir pir-onednn",
    "crash",
    paddle=PADDLE_3,
    side="both",
    unpredictable="it writes outside its memory",
    avoided_by=_with_equal_batches,
)
def integer_matmul_broadcast_corrupts_heap(op: Site, check: FailedCheck) -> bool:
    """When two integer operands have different batches, the CPU kernel gives wrong values, dies or hangs."""
    left, right = op.shape("X")[:-2], op.shape("Y")[:-2]
    return op.dtype().startswith("int") and bool(left and right) and left != right


@fault("matmul_v2", "openvino onnxruntime", "value shape", paddle=PADDLE_3, side="reference", instead=as_defined)
def integer_matmul_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel gets integer operands with different batches wrong. The target is right."""
    return integer_matmul_broadcast_corrupts_heap(op, check)


def _half_of_each_plane(op: Operands) -> np.ndarray:
    """The rest is stale memory."""
    right, given = calculated(op.program)[op.name("Out")], op.actual()
    if given.shape != right.shape:
        raise Unpredicted
    height, width = right.shape[2:]
    return np.where(np.arange(height * width).reshape(height, width) < height * width // 2, right, given)


@fault(
    "shuffle_channel",
    "reference",
    "value",
    paddle=BOTH,
    side="reference",
    instead=lambda op, check: computing(op, _half_of_each_plane),
)
def shuffle_channel_copies_half_of_float64(op: Site, check: FailedCheck) -> bool:
    """The CPU kernel copies four bytes an element whatever the dtype, and leaves the rest of each plane unwritten."""
    return op.dtype() == "float64"
