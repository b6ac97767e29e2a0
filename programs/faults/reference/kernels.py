"""Faults of plain Paddle's kernels."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..conditions import runs_infer_kernel


@fault("batch_norm", "reference", "crash", paddle=BOTH, side="reference")
def batch_norm_infer_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """Scale and Bias are optional, but the kernel that `is_test` selects reads them even when they are absent."""
    return runs_infer_kernel(op) and not (op.has("Scale") and op.has("Bias"))


@fault("matmul_v2", "reference", "crash", paddle=PADDLE_3, side="reference")
def integer_matmul_broadcast_corrupts_heap(op: Site, check: FailedCheck) -> bool:
    """When two integer operands have different batches, the CPU kernel gives wrong values or corrupts the heap."""
    left, right = op.shape("X")[:-2], op.shape("Y")[:-2]
    return op.dtype().startswith("int") and bool(left and right) and left != right


@fault("matmul_v2", "openvino onnxruntime", "value shape", paddle=PADDLE_3, side="reference")
def integer_matmul_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel gets integer operands with different batches wrong. The target is right."""
    return integer_matmul_broadcast_corrupts_heap(op, check)


@fault("shuffle_channel", "reference", "value", paddle=BOTH, side="reference")
def shuffle_channel_copies_half_of_float64(op: Site, check: FailedCheck) -> bool:
    """The CPU kernel copies four bytes an element whatever the dtype, and leaves the rest of each plane unwritten."""
    return op.dtype() == "float64"
