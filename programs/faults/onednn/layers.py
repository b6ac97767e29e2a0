"""Faults of normalisations, matrix products and other layers, on the CPU and in the TensorRT plan."""

from __future__ import annotations

import math
import re

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault, geometry
from ..conditions import ONEDNN, runs_infer_kernel, uses_batch_statistics


@fault("layer_norm", ONEDNN, "value", paddle=BOTH)
def onednn_layer_norm_drops_lone_parameter(op: Site, check: FailedCheck) -> bool:
    """oneDNN's layer_norm applies Scale and Bias only when it has both. Each should apply by itself."""
    return op.has("Scale") != op.has("Bias")


@fault("matmul_v2", ONEDNN, "error value", paddle=BOTH)
def onednn_matmul_transposes_vector(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel applies trans_x or trans_y to an operand of rank 1, for which the flag must be ignored."""
    return any(op.rank(slot) == 1 and op.attr(flag) for slot, flag in (("X", "trans_x"), ("Y", "trans_y")))


@fault("batch_norm", "pir-onednn", "value", paddle=PADDLE_3, side="reference")
def batch_norm_infer_takes_bias_for_scale(op: Site, check: FailedCheck) -> bool:
    """Without Scale, the kernel that `is_test` selects also multiplies by Bias. PIR runs another, which is right."""
    return runs_infer_kernel(op) and op.has("Bias") and not op.has("Scale")


@fault("batch_norm", ONEDNN, "value", paddle=BOTH, side="reference")
def batch_norm_copies_single_sample(op: Site, check: FailedCheck) -> bool:
    """With the batch's own statistics and one value a channel, the CPU kernel copies its input.
    oneDNN gives Bias, as the formula does."""
    return uses_batch_statistics(op) and op.shape()[0] * math.prod(geometry.space(op)) == 1


@fault("batch_norm", ONEDNN, "crash", paddle=BOTH)
def onednn_batch_norm_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel follows a null pointer when the optional Scale or Bias is absent."""
    return not (op.has("Scale") and op.has("Bias"))


@fault("layer_norm", "pir-onednn", "error", paddle=PADDLE_3)
def pir_onednn_layer_norm_over_several_axes(op: Site, check: FailedCheck) -> bool:
    """oneDNN normalises only the last axis. Under PIR the op raises, instead of falling back to Paddle's kernel."""
    return op.attr("begin_norm_axis", 1) < op.rank() - 1 and "supports only last logical axis" in check.failure.message


@fault("matmul_v2", "passes onednn", "error", paddle=BOTH)
def integer_matmul_mapped_to_float_op(op: Site, check: FailedCheck) -> bool:
    """Passes replace matmul_v2 with mul or matmul, which have no integer kernel. They should leave it alone."""
    lacks_kernel = re.search(r"kernel.*operator < (mul|matmul) >", check.failure.message, re.DOTALL)
    return op.dtype().startswith("int") and bool(lacks_kernel)


@fault("matmul", "pir-onednn", "error", paddle=PADDLE_3)
def pir_onednn_fuses_float64_alpha(op: Site, check: FailedCheck) -> bool:
    """A float64 product and its alpha are fused into fused_matmul, which has no such kernel."""
    return op.dtype() == "float64" and op.attr("alpha", 1) != 1 and "pd_op.fused_matmul" in check.failure.message


@fault("dropout", "passes onednn", "shape", paddle=BOTH)
def removed_dropout_renames_output(op: Site, check: FailedCheck) -> bool:
    """simplify_with_basic_ops_pass removes a fetched dropout, and the model's output takes its input's name."""
    is_removed = op.attr("is_test") and op.attr("dropout_implementation") == "upscale_in_train"
    return is_removed and op.name("Out") in check.program.outputs and check.failure.signature.startswith("outputs")


@fault("dequantize_linear", "pir-onednn", "value dtype", paddle=PADDLE_3)
def pir_drops_weight_scale(op: Site, check: FailedCheck) -> bool:
    """A pass removes the dequantisation of an INT8 weight without scaling it, so the layer reads the raw integers."""
    return op.is_weight("X") and op.dtype() == "int8"
