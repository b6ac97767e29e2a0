"""Faults of the teller and of the passes before it, which the plan shows too."""

from __future__ import annotations

from functools import partial

from autoscan.faults.rewrites import skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .. import PADDLE_2, fault, geometry
from ..conditions import PLAN, after
from .engines import RENAMED, is_static

_plan_fault = partial(fault, targets=PLAN, paddle=PADDLE_2)


@_plan_fault("prelu", kinds="crash", says="TrtSupportNHWCPass::ApplyImpl")
def nhwc_pass_crashes_on_prelu_alpha(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass crashes on an NHWC prelu whose Alpha is a weight of rank 0 or a feed of rank 4."""
    is_transposed = op.attr("data_format") == "NHWC" and (op.rank() == 4 or op.is_weight("X"))
    return is_transposed and op.rank("Alpha") == (0 if op.is_weight("Alpha") else 4)


@_plan_fault("reduce_all reduce_any", kinds="error", says=r'cannot get value \(desc\.GetAttr\("dim"\)\)')
def teller_misreads_truth_dims(op: Site, check: FailedCheck) -> bool:
    """With static shapes the teller reads `dim` as int32, but these two ops declare it as int64, and it raises."""
    return is_static(check)


@_plan_fault(
    "cast",
    kinds="error nodes dtype shape",
    says=rf"'tensor_desc' is not supported|\(engine ops, other ops\) is|{RENAMED}",
    instead=lambda op, check: skipped(op),
)
def amp_pass_drops_cast_at_edge(op: Site, check: FailedCheck) -> bool:
    """trt_remove_amp_strategy_op_pass removes every cast between float32 and float16, even one whose result is
    fetched. The output then has the wrong dtype or name, or the pass raises. Such a cast should stay."""
    return {op.attr("in_dtype"), op.attr("out_dtype")} == {DTYPE_CODES["float16"], DTYPE_CODES["float32"]}


@_plan_fault("conv2d", kinds="crash", says="CutlassTeller::Cba")
def conv_add_pass_needs_stored_filter(op: Site, check: FailedCheck) -> bool:
    """conv_elementwise_add_fuse_pass follows a null pointer when the filter is fed. It should leave the ops alone."""
    return not op.is_weight("Filter") and any(after(op, "elementwise_add", through="dropout"))


@_plan_fault(
    "batch_norm layer_norm instance_norm",
    kinds="error",
    says="Input (Scale|Bias) cannot be found in operator (batch|layer|instance)_norm",
)
def teller_needs_scale_and_bias_slots(op: Site, check: FailedCheck) -> bool:
    """The teller raises when the optional Scale or Bias slot is left out. It should leave the op to Paddle."""
    return not {"Scale", "Bias"} <= set(op.op.inputs)


@_plan_fault("layer_norm", kinds="error", says=r"Tensor holds no memory|does not match the type of data \(float64\)")
def split_layernorm_needs_float32_weights(op: Site, check: FailedCheck) -> bool:
    """split_layernorm_to_math_ops_pass raises on a Scale that is fed or float64. It should leave the op alone."""
    is_stored = op.is_weight("Scale") and op.is_weight("Bias")
    return op.has("Scale") and op.has("Bias") and (op.dtype() == "float64" or not is_stored)


@_plan_fault(
    "depthwise_conv2d conv2d_transpose depthwise_conv2d_transpose group_norm",
    kinds="error",
    says=r"During the trt_support_nhwc_pass, \w+ op not supported",
)
def nhwc_pass_refuses_op(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass raises on an NHWC op that is not in its lists, instead of leaving it alone."""
    return geometry.is_channels_last(op)
