"""Faults of activations, arithmetic, reductions and ranking in OpenVINO."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops.activations import half_away
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from ..conditions import ARITHMETIC, may_hold, uses_batch_statistics
from .engine import CANNOT_FOLD, WRONG_DTYPE, openvino_fault
from .rewriters import altered, as_defined, defined

_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
_INCONSISTENT = "Argument shapes are inconsistent"
_CANNOT_BROADCAST = f"{_INCONSISTENT}|Eltwise shape infer input shapes dim index"


def _is_float(op: Site) -> bool:
    return op.dtype().startswith("float")


def _rounded_away(op: Site, check: FailedCheck) -> Rewrite:
    return computing(op, lambda op: half_away(op.array()))


@openvino_fault("round", "value", side="convention", instead=_rounded_away)
def openvino_rounds_halves_away(op: Site, check: FailedCheck) -> bool:
    """OpenVINO rounds a half away from zero, as Paddle 2 did. Paddle 3 rounds it to even."""
    return not op.attr("decimals") and may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


@openvino_fault("round", "value", instead=(_rounded_away, lambda op, check: changed(op, decimals=0)))
def openvino_round_ignores_decimals(op: Site, check: FailedCheck) -> bool:
    """The converter always rounds to a whole number, whatever `decimals` says."""
    return op.attr("decimals", 0) != 0


@openvino_fault("hard_sigmoid", "value", instead=lambda op, check: changed(op, offset=0.5))
def openvino_hard_sigmoid_loses_zero_offset(op: Site, check: FailedCheck) -> bool:
    """An offset of exactly 0 is computed as the default, 0.5."""
    return op.attr("offset", 0.5) == 0


@openvino_fault("leaky_relu", "error crash", says="Accessing out-of-range dimension|OpenVINOEngine::BuildEngine")
def openvino_leaky_relu_of_scalar(op: Site, check: FailedCheck) -> bool:
    """leaky_relu becomes a PRelu, which looks for the channels of a 0-D tensor. On a constant one it dies."""
    return op.rank() == 0


def _clipped_inwards(op: Site, check: FailedCheck) -> Rewrite:
    low, high = op.attr("min"), op.attr("max")
    if not _is_float(op):
        low, high = float(np.ceil(low)), float(np.floor(high))
    return computing(op, lambda op: np.minimum(np.maximum(op.array().astype(float), low), high))


@openvino_fault("clip", "value", instead=(lambda op, check: changed(op, "Min", "Max"), _clipped_inwards))
def openvino_clip_ignores_tensors(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attributes even where a Min or Max tensor overrules them."""
    return op.has("Min") or op.has("Max")


@openvino_fault("scale", "value", instead=lambda op, check: changed(op, "BiasTensor"))
def openvino_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads `bias` even where BiasTensor overrules it."""
    return op.has("BiasTensor")


def _in_float32(op: Operands) -> np.ndarray:
    x, y = (op.array(slot).astype("float32").astype(op.dtype(slot)) for slot in "XY")
    return defined(op, X=x, Y=y).astype("float32")


def _y_moved_to_axis(op: Site, check: FailedCheck, compute: Callable[[Operands], np.ndarray] = defined) -> Rewrite:
    """The operands are then aligned at the end. The converter leaves Y alone for the last axis of X."""
    added = (1,) * (0 if op.attr("axis") == op.rank() - 1 else op.attr("axis"))
    return computing(op, lambda op: compute(altered(op, Y=op.array("Y").reshape(added + op.shape("Y")), axis=-1)))


@openvino_fault(
    f"{ARITHMETIC} {_COMPARISONS}",
    "value shape error",
    says=_CANNOT_BROADCAST,
    instead=(_y_moved_to_axis, partial(_y_moved_to_axis, compute=_in_float32)),
)
def openvino_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """With an axis, the converter adds dimensions to Y even where X is the operand of lower rank."""
    return op.attr("axis", -1) != -1 and op.rank("X") < op.rank("Y")


@openvino_fault(f"{ARITHMETIC} {_COMPARISONS}", "value", instead=lambda op, check: computing(op, _in_float32))
def openvino_integers_pass_through_float32(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin computes on integers in float32, which changes those beyond 2**24."""
    integers = [tensor.data for tensor in check.program.tensors.values() if tensor.dtype.kind == "i"]
    return not _is_float(op) and any(np.any(np.abs(values) > 2**24) for values in integers)


@openvino_fault(
    "elementwise_floordiv",
    "value",
    instead=lambda op, check: computing(op, lambda op: defined(op, type="elementwise_div")),
)
def openvino_floordiv_does_not_floor(op: Site, check: FailedCheck) -> bool:
    """For floats the converter gives the plain quotient."""
    return _is_float(op)


@openvino_fault("logical_not", "error", says=WRONG_DTYPE)
def openvino_logical_not_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """logical_not gives bool for any input. OpenVINO's keeps the input's dtype, which Paddle then refuses."""
    return op.dtype() != "bool"


def _with_result_in(dtype: str, op: Site) -> list[Rewrite]:
    casts = [changed(reader, in_dtype=DTYPE_CODES[dtype]) for reader in op.consumers() if reader.type == "cast"]
    return [changed(op, out_dtype=DTYPE_CODES[dtype]), *casts]


@openvino_fault(
    "reduce_sum", "value error", says=WRONG_DTYPE, instead=lambda op, check: _with_result_in(op.dtype(), op)
)
def openvino_sum_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `out_dtype` and that small integers sum to int64. Paddle refuses such an output."""
    return op.dtype("Out") != op.dtype()


def _without_kept_axes(op: Site, check: FailedCheck) -> Rewrite:
    return afterwards(op, lambda op: op.result().reshape(1)) if op.attr("flatten") else changed(op, keepdims=False)


@openvino_fault("arg_max arg_min", "shape", instead=_without_kept_axes)
def openvino_arg_extreme_ignores_keepdims(op: Site, check: FailedCheck) -> bool:
    """The converter drops the reduced axes even under `keepdims`."""
    return op.attr("keepdims", False)


@openvino_fault("arg_max arg_min", "error", says=r"Squeeze .*TopK.*\s+Axis \d+ out of the tensor rank")
def openvino_arg_extreme_negative_axis(op: Site, check: FailedCheck) -> bool:
    """The converter stores the axis as unsigned, so a negative one is out of range when the model is compiled."""
    return op.attr("axis", 0) < 0 and not op.attr("flatten")


def _with_retired_attribute(op: Site, check: FailedCheck) -> Rewrite:
    if op.type == "relu6":
        return changed(op, "threshold", type="clip", min=0.0, max=float(op.attr("threshold")))
    beta = op.attr("beta")
    return computing(op, lambda op: op.array() / (1 + np.exp(-beta * op.array())))


@openvino_fault("relu6 swish", "value", side="convention", instead=_with_retired_attribute)
def openvino_reads_retired_attribute(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernels no longer read relu6's `threshold` or swish's `beta`, and OpenVINO still does."""
    return op.attr("threshold", 6) != 6 if op.type == "relu6" else op.attr("beta", 1) != 1


@openvino_fault("elementwise_floordiv", "error", says=f"(?s)::Divide .*{_INCONSISTENT}")
def openvino_floordiv_cannot_broadcast_x(op: Site, check: FailedCheck) -> bool:
    """The converter broadcasts only Y. Where unknown sizes hide that X needs it too, the engine fails as it runs."""
    return check.variant.dynamic_shape and op.shape() != op.shape("Out")


def _in_dtype_of_input(op: Operands) -> np.ndarray:
    return np.rint(op.result()).astype(op.dtype())


@openvino_fault("exp log", "dtype value", instead=lambda op, check: afterwards(op, _in_dtype_of_input))
def openvino_curve_keeps_integers(op: Site, check: FailedCheck) -> bool:
    """Of an integer, Paddle's kernel gives float32. OpenVINO gives the input's dtype, as shape inference declares."""
    return not _is_float(op)


@openvino_fault(
    "batch_norm",
    "value",
    instead=lambda op, check: changed(op, is_test=True, use_global_stats=True, trainable_statistics=False),
)
def openvino_batch_norm_ignores_batch(op: Site, check: FailedCheck) -> bool:
    """The converter normalises by Mean and Variance even where the attributes ask for the batch's own statistics."""
    return uses_batch_statistics(op)


@openvino_fault("cast", "value", instead=lambda op, check: _with_result_in("float32", op))
def openvino_skips_float16_rounding(op: Site, check: FailedCheck) -> bool:
    """An intermediate that is cast to float16 stays in float32, and so is not rounded."""
    return op.dtype("Out") == "float16" and bool(op.consumers())


@openvino_fault(
    "elementwise_floordiv", "value shape error", says=_CANNOT_BROADCAST, instead=lambda op, check: changed(op, axis=-1)
)
def openvino_floordiv_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin aligns the operands of this division at the end, whatever `axis` says."""
    return 0 <= op.attr("axis", -1) < op.rank("X") - op.rank("Y")


@openvino_fault(
    "fill_constant fill_constant_batch_size_like", "value", instead=lambda op, check: changed(op, "str_value")
)
def openvino_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The converter reads `value` even where `str_value` overrules it."""
    return bool(op.attr("str_value")) and float(op.attr("str_value")) != op.attr("value", 0)


@openvino_fault("where", "error", says="(?s)::Select .*is not broadcastable")
def openvino_where_of_scalars(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin gives a constant of one element the shape [1], and then refuses a result of another rank."""
    return op.rank() != 1 and set(op.shape()) <= {1}


def _saturated(op: Operands) -> np.ndarray:
    limits = np.iinfo(op.result().dtype)
    return np.clip(op.array().astype(float), limits.min, limits.max)


@openvino_fault("cast", "value", side="convention", instead=lambda op, check: computing(op, _saturated))
def openvino_cast_saturates(op: Site, check: FailedCheck) -> bool:
    """A number that the new integer type cannot hold wraps around in Paddle, and is clamped by OpenVINO."""
    if op.dtype("Out") not in ("int8", "uint8", "int16"):
        return False
    values, limits = op.values(), np.iinfo(op.dtype("Out"))
    return values is None or bool(np.any((values < limits.min) | (values > limits.max)))


@openvino_fault("clip", "value", side="convention", instead=_clipped_inwards)
def openvino_clip_rounds_bounds_inwards(op: Site, check: FailedCheck) -> bool:
    """For integers Paddle truncates the bounds toward zero. OpenVINO rounds `min` up and `max` down."""
    low, high = op.attr("min", 0), op.attr("max", 0)
    return not _is_float(op) and bool((low > 0 and low % 1) or (high < 0 and high % 1))


@openvino_fault("cumsum", "value", side="reference", instead=as_defined)
def exclusive_cumsum_of_one_element_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel copies a tensor of one element. Its exclusive sum is 0, as OpenVINO has it."""
    return op.attr("exclusive", False) and max(op.shape(), default=1) == 1


@openvino_fault("elementwise_floordiv", "error", says=f"(?s)::Divide .*::Scalar .*{_INCONSISTENT}")
def openvino_floordiv_of_scalars(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin gives a 0-D constant divisor the shape [1], which then does not broadcast to a 0-D dividend."""
    return op.rank() == op.rank("Y") == 0


@openvino_fault(
    "elementwise_add elementwise_sub elementwise_mul elementwise_div",
    "shape",
    instead=lambda op, check: afterwards(op, lambda op: op.result().reshape(op.shape())),
)
def openvino_moves_arithmetic_across_reshape(op: Site, check: FailedCheck) -> Site | None:
    """Arithmetic with a one-element constant is moved before a reshape, even where the constant adds an axis."""
    source = op.producer("X")
    is_single = op.name("Y") not in check.program.inputs and max(op.shape("Y"), default=1) == 1
    return source if source and source.type == "reshape2" and is_single and op.rank("Y") > op.rank("X") else None


def _square_swaps(op: Site) -> list[Site]:
    ends = [end for product in op.consumers() if product.type.startswith("matmul") for end in product.consumers()]
    swaps = [end for end in ends if end.type == "transpose2" and list(end.attr("axis")) == [0, 2, 1, 3]]
    return [swap for swap in swaps if swap.shape()[1] == swap.shape()[2]]


@openvino_fault(
    "softmax",
    "value",
    unpredictable="the fused kernel writes its result over queries that it has yet to read",
    avoided_by=lambda op, check: [changed(swap, axis=[0, 1, 2, 3]) for swap in _square_swaps(op)],
)
def openvino_attention_mixes_heads_and_tokens(op: Site, check: FailedCheck) -> list[Site]:
    """Attention that ends in a transpose of heads and tokens can come out wrong where there are as many of each."""
    return _square_swaps(op)


@openvino_fault("matmul", "shape", instead=lambda op, check: afterwards(op, lambda op: op.result().reshape(1)))
def openvino_scaled_dot_product_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """The converter multiplies by an alpha of shape [1], so the product of two vectors is not 0-D."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@openvino_fault("scale", "error", says=CANNOT_FOLD)
def openvino_cannot_fold_scale_of_bytes(op: Site, check: FailedCheck) -> bool:
    """To add the bias first, OpenVINO multiplies it by the scale in advance, and fails on 8-bit constants."""
    return op.dtype() in ("int8", "uint8")
