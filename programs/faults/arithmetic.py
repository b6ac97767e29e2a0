"""Faults of activations, elementwise ops and reductions, on the CPU and in the TensorRT plan."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from autoscan.targets.paddle.wheel import DTYPE_CODES
from autoscan.tester.known_faults import Scene
from autoscan.tester.sites import Site

from . import BOTH, PADDLE_2, PADDLE_3, fault
from .spatial import ONEDNN, PLAN, onednn_refused

#: Above this, log(1 + exp(x)) and x agree within any tolerance.
_SOFTPLUS_IS_LINEAR = 12


def may_hold(op: Site, test: Callable[[np.ndarray], Any]) -> bool:
    """Whether an element of X passes the test. Those of an intermediate are not known, and might."""
    values = op.values()
    return values is None or bool(np.any(test(values)))


@fault("softplus", ONEDNN, "value", paddle=BOTH)
def onednn_softplus_ignores_threshold(op: Site, scene: Scene) -> bool:
    """oneDNN's softplus has no threshold. Where beta * x is above it, the result should be x itself."""
    threshold = op.attr("threshold", 20)
    return threshold < _SOFTPLUS_IS_LINEAR and may_hold(op, lambda x: op.attr("beta", 1) * x > threshold)


@fault("mish", ONEDNN, "value", paddle=BOTH)
def onednn_mish_ignores_threshold(op: Site, scene: Scene) -> bool:
    """oneDNN's mish has no threshold. Above it, the result should be x * tanh(x)."""
    threshold = op.attr("threshold", 20)
    return threshold < _SOFTPLUS_IS_LINEAR and may_hold(op, lambda x: x > threshold)


@fault("round", "onednn", "value", paddle=PADDLE_2, side="convention")
def onednn_rounds_half_to_even(op: Site, scene: Scene) -> bool:
    """Paddle 2.6 rounds a half away from zero, and oneDNN to the even neighbour."""
    return may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


@fault("elementwise_div", "onednn", "value", paddle=BOTH)
def onednn_div_swaps_smaller_dividend(op: Site, scene: Scene) -> bool:
    """When X has fewer elements than Y, oneDNN's kernel swaps them to broadcast, and gives Y / X."""
    return op.dtype() == "float32" and math.prod(op.shape()) < math.prod(op.shape("Y"))


@fault("elementwise_add elementwise_sub elementwise_mul elementwise_div", ONEDNN, "error shape", paddle=BOTH)
def onednn_broadcast_takes_batch_of_lower_rank(op: Site, scene: Scene) -> bool:
    """To broadcast along the height, oneDNN's kernel merges batch and channels. It splits them again by the first
    size of the larger operand, which is not the batch when that operand has a lower rank."""
    larger = max(op.shape(), op.shape("Y"), key=math.prod)
    return op.dtype() == "float32" and op.rank("Out") == 4 and 0 < len(larger) < 4 and larger[0] != op.shape("Out")[0]


@fault("prelu", ONEDNN, "error", paddle=BOTH)
def onednn_prelu_refuses_scalar_alpha(op: Site, scene: Scene) -> bool:
    """oneDNN's kernel raises on an Alpha of rank 0, which should do what one of shape [1] does."""
    return op.rank("Alpha") == 0 and onednn_refused(scene)


@fault("prelu", "pir-onednn", "value shape error", paddle=PADDLE_3)
def pir_onednn_prelu_misreads_nhwc(op: Site, scene: Scene) -> bool:
    """Under PIR an NHWC prelu has its input rotated to NCHW, and still takes the last axis for the channels."""
    return op.attr("data_format") == "NHWC" and op.rank() > 2


@fault("prelu", PLAN, "crash", paddle=PADDLE_2)
def nhwc_pass_crashes_on_prelu_alpha(op: Site, scene: Scene) -> bool:
    """trt_support_nhwc_pass crashes on an NHWC prelu whose Alpha is a weight of rank 0 or a feed of rank 4."""
    is_transposed = op.attr("data_format") == "NHWC" and (op.rank() == 4 or op.is_weight("X"))
    return is_transposed and op.rank("Alpha") == (0 if op.is_weight("Alpha") else 4)


@fault("sum", ONEDNN, "error", paddle=BOTH)
def onednn_sum_refuses_scalars(op: Site, scene: Scene) -> bool:
    """oneDNN's kernel raises on tensors of rank 0, which Paddle's own adds."""
    return op.rank() == 0 and onednn_refused(scene)


@fault("reduce_sum", ONEDNN, "dtype", paddle=BOTH)
def onednn_reduce_sum_ignores_out_dtype(op: Site, scene: Scene) -> bool:
    """oneDNN's kernel gives the input's dtype, whatever `out_dtype` asks for."""
    return op.dtype() == "float32" and op.attr("out_dtype", -1) not in (-1, DTYPE_CODES["float32"])


@fault("scale", "onednn", "value", paddle=PADDLE_3, side="convention")
def onednn_scales_bytes_as_floats(op: Site, scene: Scene) -> bool:
    """For an 8-bit tensor Paddle truncates the scale and the bias first. oneDNN computes in floats, and rounds."""
    return op.dtype() in ("int8", "uint8") and any(op.attr(name, 0) % 1 for name in ("scale", "bias"))


@fault("reduce_all reduce_any", PLAN, "error", paddle=PADDLE_2)
def teller_misreads_truth_dims(op: Site, scene: Scene) -> bool:
    """With static shapes the teller reads `dim` as int32, but these two ops declare it as int64, and it raises."""
    return not scene.variant.dynamic_shape and 'desc.GetAttr("dim")' in scene.failure.message


@fault("cast", PLAN, "error nodes dtype shape", paddle=PADDLE_2)
def amp_pass_drops_cast_at_edge(op: Site, scene: Scene) -> bool:
    """trt_remove_amp_strategy_op_pass removes every cast between float32 and float16, even one whose result is
    fetched. The output then has the wrong dtype or name, or the pass raises. Such a cast should stay."""
    is_half = {op.attr("in_dtype"), op.attr("out_dtype")} == {DTYPE_CODES["float16"], DTYPE_CODES["float32"]}
    is_refused = scene.failure.kind != "error" or "'tensor_desc' is not supported" in scene.failure.message
    return is_half and is_refused
