"""Faults of the passes that run before Paddle-TensorRT makes its engines."""

from __future__ import annotations

import re

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_2, fault
from ..conditions import PLAN, after, folded_inputs, is_folded
from ..geometry import is_channels_last
from .nn import GOES_WRONG, TRT, engine_fault

#: The ops that trt_support_nhwc_pass turns into NCHW.
_TRANSPOSED = "conv2d pool2d batch_norm prelu bilinear_interp_v2 nearest_interp nearest_interp_v2"


@engine_fault("cast", TRT, "value")
def trt_skips_rounding_to_half(op: Site, check: FailedCheck) -> bool:
    """trt_remove_amp_strategy_op_pass removes a cast from float32 to float16, and with it the rounding."""
    return (op.dtype(), op.dtype("Out")) == ("float32", "float16")


@engine_fault("quantize_linear", TRT, "crash")
def trt_static_quantised_filter_loses_axis(op: Site, check: FailedCheck) -> bool:
    """A pass replaces a filter's quantise and dequantise ops with a scale. To take that scale the filter becomes a
    tensor, which with static shapes loses its first axis and no longer fits its values."""
    return not check.variant.dynamic_shape and op.is_weight("X") and op.rank() == 4 and op.shape()[0] > 1


def _turned_sums(op: Site) -> list[Site]:
    """The sums that trt_support_nhwc_pass lets run on an op's NCHW result."""
    return list(after(op, "elementwise_add", through="relu elementwise_add")) if is_channels_last(op) else []


@engine_fault(_TRANSPOSED, TRT, GOES_WRONG)
def trt_nhwc_pass_forgets_addend(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass lets an elementwise_add run on the NCHW result. It leaves a weight along the wrong axis,
    and transposes any other operand as if it had rank 4."""
    return any(add.rank(slot) != 4 or add.is_weight(slot) for add in _turned_sums(op) for slot in ("X", "Y"))


@engine_fault("conv2d", TRT, "crash")
def trt_conv_add_pass_takes_short_bias(op: Site, check: FailedCheck) -> bool:
    """conv_elementwise_add_fuse_pass makes a bias of a single element that broadcasts, and the build fails."""
    adds = after(op, "elementwise_add", through="dropout")
    return any(add.shape("Y") == (1,) and add.attr("axis") == 1 and add.shape()[1] > 1 for add in adds)


@fault("group_norm layer_norm", PLAN, "error", paddle=PADDLE_2)
def static_fusion_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """The group_norm and trans_layernorm passes make ops that only dynamic engines can run. With static shapes these
    are left to Paddle, which does not know them."""
    is_fused = re.search(r"\((\w*groupnorm_act|trans_layernorm)\) is not registered", check.failure.message)
    return not check.variant.dynamic_shape and is_fused is not None


@engine_fault("group_norm", TRT, "crash")
def trt_group_norm_fusion_needs_half(op: Site, check: FailedCheck) -> bool:
    """Passes fuse a sum and the group_norm after it into plugins that abort in an FP32 engine."""
    return check.variant.precision == "fp32" and "GroupnormAct TRT Plugin is fp16 only" in check.failure.log


@fault("layer_norm", PLAN, "error", paddle=PADDLE_2)
def split_layernorm_needs_known_sizes(op: Site, check: FailedCheck) -> bool:
    """split_layernorm_to_math_ops_pass reshapes Scale to the normalised sizes, and raises where the model declares
    one as -1. It should leave the op alone."""
    return op.producer() is not None and "The meta data must be valid" in check.failure.message


@engine_fault("layer_norm", TRT, "value")
def trt_skip_layernorm_drops_epsilon(op: Site, check: FailedCheck) -> bool:
    """A pass fuses a sum and a layer_norm of over 128 features into TensorRT's plugin, which takes no epsilon."""
    add = op.producer()
    if add is None or add.type != "elementwise_add" or folded_inputs(add) or add.shape() != add.shape("Y"):
        return False
    return check.variant.dynamic_shape and op.shape()[-1] > 128 and 0 < op.attr("epsilon", 1e-5) <= 1e-3


@engine_fault("layer_norm", TRT, "crash error")
def trt_skip_layernorm_does_not_broadcast(op: Site, check: FailedCheck) -> bool:
    """The pass that fuses a sum and a layer_norm compares only the operands' ranks. TensorRT's plugin aborts unless
    their shapes are equal."""
    return check.variant.dynamic_shape and "inDims0.d" in check.failure.log


@fault(_TRANSPOSED, "tensorrt-plan", "error", paddle=PADDLE_2)
def nhwc_pass_forgets_folded_addend(op: Site, check: FailedCheck) -> bool:
    """Where trt_support_nhwc_pass leaves an addend along the wrong axis of a constant, folding the sum raises."""
    return is_folded(op, op.op.output_names[0]) and trt_nhwc_pass_forgets_addend(op, check)


@fault(_TRANSPOSED, "tensorrt-plan", "error", paddle=PADDLE_2)
def nhwc_pass_transposes_short_constant(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass transposes an addend that ops make from weights as if it had rank 4, and folding raises."""
    addends = [(add, slot) for add in _turned_sums(op) for slot in ("X", "Y") if add.producer(slot)]
    is_short = any(add.rank(slot) < 4 and is_folded(add, add.name(slot)) for add, slot in addends)
    return is_short and "[operator < transpose > error]" in check.failure.message


@fault("prelu conv2d", PLAN, "error", paddle=PADDLE_2)
def nhwc_pass_forgets_stored_input(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass relabels an op as NCHW but leaves an input that is a weight as it was. Folding the op then
    finds the channels on the wrong axis, and raises."""
    is_stored = op.is_weight("Input" if op.type == "conv2d" else "X")
    return is_channels_last(op) and is_stored and f"[operator < {op.type} > error]" in check.failure.message
