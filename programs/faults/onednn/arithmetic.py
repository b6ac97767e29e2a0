"""Faults of activations, elementwise ops and reductions on oneDNN."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import ONEDNN, may_hold
from .kernels import (
    NO_RESHAPE,
    refusal,
    reshaped,
)

#: Above this, log(1 + exp(x)) and x agree within any tolerance.
_SOFTPLUS_IS_LINEAR = 12


@fault("softplus", ONEDNN, "value", paddle=BOTH, instead=lambda op, check: changed(op, threshold=80.0))
def onednn_softplus_ignores_threshold(op: Site, check: FailedCheck) -> bool:
    """oneDNN's softplus has no threshold. Where beta * x is above it, the result should be x itself."""
    threshold = op.attr("threshold", 20)
    return threshold < _SOFTPLUS_IS_LINEAR and may_hold(op, lambda x: op.attr("beta", 1) * x > threshold)


@fault("mish", ONEDNN, "value", paddle=BOTH, instead=lambda op, check: changed(op, threshold=80.0))
def onednn_mish_ignores_threshold(op: Site, check: FailedCheck) -> bool:
    """oneDNN's mish has no threshold. Above it, the result should be x * tanh(x)."""
    threshold = op.attr("threshold", 20)
    return threshold < _SOFTPLUS_IS_LINEAR and may_hold(op, lambda x: x > threshold)


@fault(
    "round",
    "onednn",
    "value",
    paddle=PADDLE_2,
    side="convention",
    instead=lambda op, check: computing(op, lambda op: np.rint(op.array())),
)
def onednn_rounds_half_to_even(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 rounds a half away from zero, and oneDNN to the even neighbour."""
    return may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


def _with_number_for_nan(op: Operands) -> np.ndarray:
    lowest = op.array("Min").item() if op.has("Min") else op.attr("min", 0)
    return np.where(np.isnan(op.array()), np.inf if op.type == "exp" else lowest, op.result())


@fault("clip relu6 exp", ONEDNN, "value", paddle=BOTH, instead=lambda op, check: computing(op, _with_number_for_nan))
def onednn_activation_loses_nan(op: Site, check: FailedCheck) -> bool:
    """For NaN, oneDNN's clip and relu6 give their lower bound, and its exp infinity. Paddle hands the NaN on."""
    return may_hold(op, np.isnan)


@fault(
    "elementwise_div",
    "onednn",
    "value",
    paddle=BOTH,
    instead=lambda op, check: changed(op, X=[op.name("Y")], Y=[op.name("X")]),
)
def onednn_div_swaps_smaller_dividend(op: Site, check: FailedCheck) -> bool:
    """When X has fewer elements than Y, oneDNN's kernel swaps them to broadcast, and gives Y / X."""
    return op.dtype() == "float32" and math.prod(op.shape()) < math.prod(op.shape("Y"))


def _split_by_larger_operand(op: Operands) -> np.ndarray:
    out, batch = op.result(), max(op.shape(), op.shape("Y"), key=math.prod)[0]
    return reshaped(out, (batch, math.prod(out.shape[:2]) // batch, *out.shape[2:]))


@fault(
    "elementwise_add elementwise_sub elementwise_mul elementwise_div",
    ONEDNN,
    "error shape",
    paddle=BOTH,
    says=NO_RESHAPE,
    instead=lambda op, check: afterwards(op, _split_by_larger_operand),
)
def onednn_broadcast_takes_batch_of_lower_rank(op: Site, check: FailedCheck) -> bool:
    """To broadcast along the height, oneDNN's kernel merges batch and channels. It splits them again by the first
    size of the larger operand, which is not the batch when that operand has a lower rank."""
    larger = max(op.shape(), op.shape("Y"), key=math.prod)
    return op.dtype() == "float32" and op.rank("Out") == 4 and 0 < len(larger) < 4 and larger[0] != op.shape("Out")[0]


@fault("prelu", ONEDNN, "error", paddle=BOTH, says=refusal("reorder"))
def onednn_prelu_refuses_scalar_alpha(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel raises on an Alpha of rank 0, which should do what one of shape [1] does."""
    return op.rank("Alpha") == 0


def _as_nchw_then_rotated(op: Site, check: FailedCheck) -> list[Rewrite]:
    return [changed(op, data_format="NCHW"), afterwards(op, lambda op: np.moveaxis(op.result(), 1, -1))]


@fault(
    "prelu",
    "pir-onednn",
    "value shape error",
    paddle=PADDLE_3,
    says="For mode 'channel', size of weight Alpha",
    instead=_as_nchw_then_rotated,
)
def pir_onednn_prelu_misreads_nhwc(op: Site, check: FailedCheck) -> bool:
    """Under PIR an NHWC prelu takes axis 1 for the channels, and then moves that axis to the end."""
    return op.attr("data_format") == "NHWC" and op.rank() > 2


@fault("sum", ONEDNN, "error", paddle=BOTH, says=refusal("sum"))
def onednn_sum_refuses_scalars(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel raises on tensors of rank 0, which Paddle's own adds."""
    return op.rank() == 0


@fault("reduce_sum", ONEDNN, "dtype", paddle=BOTH, instead=lambda op, check: changed(op, out_dtype=-1))
def onednn_reduce_sum_ignores_out_dtype(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel gives the input's dtype, whatever `out_dtype` asks for."""
    return op.dtype() == "float32" and op.attr("out_dtype", -1) not in (-1, DTYPE_CODES["float32"])


def _scaled_as_floats(op: Operands) -> np.ndarray:
    x, bias = op.array(), np.float32(op.array("BiasTensor").item() if op.has("BiasTensor") else op.attr("bias", 0))
    scale = np.float32(op.array("ScaleTensor").item() if op.has("ScaleTensor") else op.attr("scale", 1))
    out = x * scale + (bias if op.attr("bias_after_scale", True) else bias * scale)
    return np.asarray(np.rint(out).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max))


@fault(
    "scale",
    "onednn",
    "value",
    paddle=PADDLE_3,
    side="convention",
    instead=lambda op, check: computing(op, _scaled_as_floats),
)
def onednn_scales_bytes_as_floats(op: Site, check: FailedCheck) -> bool:
    """For an 8-bit tensor Paddle truncates the scale and the bias first. oneDNN computes in floats, and rounds."""
    return op.dtype() in ("int8", "uint8") and any(op.attr(name, 0) % 1 for name in ("scale", "bias"))
