"""Faults of activations, arithmetic, reductions and ranking in OpenVINO."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from ..conditions import ARITHMETIC, uses_batch_statistics
from ..pir.translation import pir_fill_ignores_str_value
from .engine import openvino_fault, says

_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
_WRONG_DTYPE = "requires output type"


def _is_float(op: Site) -> bool:
    return op.dtype().startswith("float")


@openvino_fault("round", "value", side="convention")
def openvino_rounds_halves_away(op: Site, check: FailedCheck) -> bool:
    """OpenVINO rounds a half away from zero, as Paddle 2 did. Paddle 3 rounds it to even."""
    values = op.values()
    return values is None or bool(np.any(np.abs(values) % 2 == 0.5))


@openvino_fault("round", "value")
def openvino_round_ignores_decimals(op: Site, check: FailedCheck) -> bool:
    """The converter always rounds to a whole number, whatever `decimals` says."""
    return op.attr("decimals", 0) != 0


@openvino_fault("hard_sigmoid", "value")
def openvino_hard_sigmoid_loses_zero_offset(op: Site, check: FailedCheck) -> bool:
    """An offset of exactly 0 is computed as the default, 0.5."""
    return op.attr("offset", 0.5) == 0


@openvino_fault("leaky_relu", "error crash")
def openvino_leaky_relu_of_scalar(op: Site, check: FailedCheck) -> bool:
    """leaky_relu becomes a PRelu, which looks for the channels of a 0-D tensor. On a constant one it dies."""
    return op.rank() == 0 and says(check, "out-of-range dimension", "SIGSEGV")


@openvino_fault("clip", "value")
def openvino_clip_ignores_tensors(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attributes even where a Min or Max tensor overrules them."""
    return op.has("Min") or op.has("Max")


@openvino_fault("scale", "value")
def openvino_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads `bias` even where BiasTensor overrules it."""
    return op.has("BiasTensor")


@openvino_fault(f"{ARITHMETIC} {_COMPARISONS}", "value shape error")
def openvino_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """With an axis, the converter adds dimensions to Y even where X is the operand of lower rank."""
    return op.attr("axis", -1) != -1 and op.rank("X") < op.rank("Y") and not says(check, _WRONG_DTYPE)


@openvino_fault(f"{ARITHMETIC} {_COMPARISONS}", "value")
def openvino_integers_pass_through_float32(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin computes on integers in float32, which changes those beyond 2**24."""
    integers = [tensor.data for tensor in check.program.tensors.values() if tensor.dtype.kind == "i"]
    return not _is_float(op) and any(np.any(np.abs(values) > 2**24) for values in integers)


@openvino_fault("elementwise_floordiv", "value")
def openvino_floordiv_does_not_floor(op: Site, check: FailedCheck) -> bool:
    """For floats the converter gives the plain quotient."""
    return _is_float(op)


@openvino_fault("logical_not", "error")
def openvino_logical_not_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """logical_not gives bool for any input. OpenVINO's keeps the input's dtype, which Paddle then refuses."""
    return op.dtype() != "bool" and says(check, _WRONG_DTYPE)


@openvino_fault("reduce_sum", "error")
def openvino_sum_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `out_dtype` and that small integers sum to int64. Paddle then refuses the output."""
    return op.dtype("Out") != op.dtype() and says(check, _WRONG_DTYPE)


@openvino_fault("arg_max arg_min", "shape")
def openvino_arg_extreme_ignores_keepdims(op: Site, check: FailedCheck) -> bool:
    """The converter drops the reduced axes even under `keepdims`."""
    return op.attr("keepdims", False)


@openvino_fault("arg_max arg_min", "error")
def openvino_arg_extreme_negative_axis(op: Site, check: FailedCheck) -> bool:
    """The converter stores the axis as unsigned, so a negative one is out of range when the model is compiled."""
    return op.attr("axis", 0) < 0 and not op.attr("flatten") and says(check, "Squeeze")


@openvino_fault("relu6 swish", "value", side="convention")
def openvino_reads_retired_attribute(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernels no longer read relu6's `threshold` or swish's `beta`, and OpenVINO still does."""
    return op.attr("threshold", 6) != 6 if op.type == "relu6" else op.attr("beta", 1) != 1


@openvino_fault("elementwise_floordiv", "error")
def openvino_floordiv_cannot_broadcast_x(op: Site, check: FailedCheck) -> bool:
    """The converter broadcasts only Y. Where unknown sizes hide that X needs it too, the engine fails as it runs."""
    return check.variant.dynamic_shape and says(check, "Argument shapes are inconsistent")


@openvino_fault("exp log", "dtype value error")
def openvino_curve_keeps_integers(op: Site, check: FailedCheck) -> bool:
    """Of an integer, Paddle's kernel gives float32. OpenVINO gives the input's dtype, as shape inference declares."""
    return not _is_float(op)


@openvino_fault("batch_norm", "value")
def openvino_batch_norm_ignores_batch(op: Site, check: FailedCheck) -> bool:
    """The converter normalises by Mean and Variance even where the attributes ask for the batch's own statistics."""
    return uses_batch_statistics(op)


@openvino_fault("cast", "value")
def openvino_skips_float16_rounding(op: Site, check: FailedCheck) -> bool:
    """An intermediate that is cast to float16 stays in float32, and so is not rounded."""
    return op.dtype("Out") == "float16" and bool(op.consumers())


@openvino_fault("elementwise_floordiv", "value shape error")
def openvino_floordiv_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin aligns the operands of this division at the end, whatever `axis` says."""
    return 0 <= op.attr("axis", -1) < op.rank("X") - op.rank("Y")


@openvino_fault("fill_constant fill_constant_batch_size_like", "value")
def openvino_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The converter reads `value` even where `str_value` overrules it."""
    return pir_fill_ignores_str_value(op, check)


@openvino_fault("where", "error")
def openvino_where_of_scalars(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin gives a 0-D constant the shape [1], which then does not broadcast to the 0-D result."""
    return op.rank() == 0 and says(check, "is not broadcastable")


@openvino_fault("cast", "value", side="convention")
def openvino_cast_saturates(op: Site, check: FailedCheck) -> bool:
    """A number that the new integer type cannot hold wraps around in Paddle, and is clamped by OpenVINO."""
    if op.dtype("Out") not in ("int8", "uint8", "int16"):
        return False
    values, limits = op.values(), np.iinfo(op.dtype("Out"))
    return values is None or bool(np.any((values < limits.min) | (values > limits.max)))


@openvino_fault("clip", "value", side="convention")
def openvino_clip_rounds_bounds_inwards(op: Site, check: FailedCheck) -> bool:
    """For integers Paddle truncates the bounds toward zero. OpenVINO rounds `min` up and `max` down."""
    low, high = op.attr("min", 0), op.attr("max", 0)
    return not _is_float(op) and bool((low > 0 and low % 1) or (high < 0 and high % 1))


@openvino_fault("cumsum", "value", side="reference")
def exclusive_cumsum_of_one_element_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel copies a tensor of one element. Its exclusive sum is 0, as OpenVINO has it."""
    return op.attr("exclusive", False) and max(op.shape(), default=1) == 1


@openvino_fault("elementwise_floordiv", "error")
def openvino_floordiv_of_scalars(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin gives a 0-D constant divisor the shape [1], which then does not broadcast to a 0-D dividend."""
    return op.rank() == op.rank("Y") == 0 and says(check, "Argument shapes are inconsistent")


@openvino_fault("elementwise_add elementwise_sub elementwise_mul elementwise_div", "shape value error")
def openvino_moves_arithmetic_across_reshape(op: Site, check: FailedCheck) -> bool:
    """Arithmetic with a one-element constant is moved before a reshape, even where the constant adds an axis."""
    source = op.producer("X")
    is_single = op.name("Y") not in check.program.inputs and max(op.shape("Y"), default=1) == 1
    return source is not None and source.type == "reshape2" and is_single and op.rank("Y") > op.rank("X")


@openvino_fault("softmax", "value")
def openvino_attention_mixes_heads_and_tokens(op: Site, check: FailedCheck) -> bool:
    """Attention that ends in a transpose of heads and tokens can come out wrong where there are as many of each."""
    ends = [end for product in op.consumers() if product.type.startswith("matmul") for end in product.consumers()]
    swaps = [end for end in ends if end.type == "transpose2" and list(end.attr("axis")) == [0, 2, 1, 3]]
    return any(swap.shape()[1] == swap.shape()[2] for swap in swaps)


@openvino_fault("matmul", "shape error")
def openvino_scaled_dot_product_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """The converter multiplies by an alpha of shape [1], so the product of two vectors is not 0-D."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@openvino_fault("scale", "error")
def openvino_cannot_fold_scale_of_bytes(op: Site, check: FailedCheck) -> bool:
    """To add the bias first, OpenVINO multiplies it by the scale in advance, and fails on 8-bit constants."""
    return op.dtype() in ("int8", "uint8") and says(check, "Can not constant fold eltwise node")
