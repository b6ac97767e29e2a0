"""Faults of normalisations, matrix products and other layers on oneDNN."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site
from autoscan.program.tensor import TensorConfig

from .. import BOTH, PADDLE_3, fault, geometry
from ..conditions import ONEDNN, uses_batch_statistics
from ..passes.patterns import before
from ..reference.definitions import as_defined, calculated
from .kernels import (
    is_float32,
    refusal,
)


@fault("layer_norm", ONEDNN, "value", paddle=BOTH, instead=lambda op, check: changed(op, "Scale", "Bias"))
def onednn_layer_norm_drops_lone_parameter(op: Site, check: FailedCheck) -> bool:
    """oneDNN's layer_norm applies Scale and Bias only when it has both. Each should apply by itself."""
    return op.has("Scale") != op.has("Bias")


@fault(
    "matmul_v2",
    ONEDNN,
    "error",
    paddle=BOTH,
    says=f"{refusal('matmul')}|construct a memory descriptor using strides",
)
def onednn_matmul_transposes_vector(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel applies trans_x or trans_y to an operand of rank 1, for which the flag must be ignored."""
    is_flagged = any(op.rank(slot) == 1 and op.attr(flag) for slot, flag in (("X", "trans_x"), ("Y", "trans_y")))
    return is_flagged and not onednn_transposed_vectors_overflow(op, check)


@fault(
    "matmul_v2",
    ONEDNN,
    "error crash",
    paddle=BOTH,
    unpredictable="it writes outside its memory",
    avoided_by=lambda op, check: changed(op, trans_x=False, trans_y=False),
)
def onednn_transposed_vectors_overflow(op: Site, check: FailedCheck) -> bool:
    """With both flags on two vectors, oneDNN writes their outer product where there is room for one number."""
    return op.rank() == op.rank("Y") == 1 and op.attr("trans_x") and op.attr("trans_y")


@fault("batch_norm", ONEDNN, "value", paddle=BOTH, side="reference", instead=as_defined)
def batch_norm_copies_single_sample(op: Site, check: FailedCheck) -> bool:
    """With the batch's own statistics and one value a channel, the CPU kernel copies its input.
    oneDNN gives Bias, as the formula does."""
    return uses_batch_statistics(op) and op.shape()[0] * math.prod(geometry.space(op)) == 1


@fault("batch_norm", ONEDNN, "crash", paddle=BOTH, says="BatchNormKernel<float, phi::OneDNNContext>")
def onednn_batch_norm_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel follows a null pointer when the optional Scale or Bias is absent."""
    return not (op.has("Scale") and op.has("Bias"))


@fault("layer_norm", "pir-onednn", "error", paddle=PADDLE_3, says="Layer Norm supports only last logical axis")
def pir_onednn_layer_norm_over_several_axes(op: Site, check: FailedCheck) -> bool:
    """oneDNN normalises only the last axis. Under PIR the op raises, instead of falling back to Paddle's kernel."""
    return op.attr("begin_norm_axis", 1) < op.rank() - 1


@fault("matmul", "pir-onednn", "error", paddle=PADDLE_3, says="corresponding OpInfo pd_op.fused_matmul")
def pir_onednn_fuses_float64_alpha(op: Site, check: FailedCheck) -> bool:
    """A float64 product and its alpha are fused into fused_matmul, which has no such kernel."""
    return op.dtype() == "float64" and op.attr("alpha", 1) != 1


def _product_of_bytes(op: Operands) -> np.ndarray:
    truncated = {name: TensorConfig.of(np.trunc(tensor.data)) for name, tensor in op.program.inputs.items()}
    return np.asarray(calculated(op.program.with_inputs(truncated))[op.name("Out")].clip(-128, 127), "int8")


def _without_quantisation(op: Site, check: FailedCheck) -> Iterator[Rewrite]:
    """The layer's other operand loses its pair of ops too. A product then runs in INT8, and saturates."""
    yield computing(op, Operands.array)
    for layer in op.consumers():
        for dequantise in before(layer, "dequantize_linear"):
            for quantise in before(dequantise, "quantize_linear"):
                yield from map(skipped, (quantise, dequantise))
        if layer.type in ("matmul", "matmul_v2"):
            yield afterwards(layer, _product_of_bytes)


@fault("dequantize_linear", "pir-onednn", "value dtype", paddle=PADDLE_3, instead=_without_quantisation)
def pir_drops_weight_scale(op: Site, check: FailedCheck) -> list[Site]:
    """A pass removes the dequantisation of an INT8 weight without scaling it, so the layer reads the raw integers."""
    return op.consumers() if op.is_weight("X") and op.dtype() == "int8" else []


@fault("matmul_v2 matmul", ONEDNN, "value", paddle=PADDLE_3, unpredictable="the result is zeros or stale memory")
def onednn_product_misreads_transposed_column(op: Site, check: FailedCheck) -> bool:
    """With AVX-512, an outer product whose right operand is a transposed column is wrong. A process that has made the
    same product without the transpose reuses that kernel, and is right."""
    is_transposed = op.attr("trans_y", op.attr("transpose_Y")) and op.rank("Y") > 1
    return bool(is_transposed) and is_float32(op) and op.shape("Y")[-1] == 1 < op.shape("Y")[-2]
