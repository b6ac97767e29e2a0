"""Faults of Paddle-TensorRT's converters for activations, elementwise ops and reductions."""

from __future__ import annotations

from functools import partial

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.dims import Dim
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .. import PADDLE_2, fault
from ..conditions import after, folded_inputs, is_folded, may_hold, may_move

_fault = partial(fault, paddle=PADDLE_2, trt="==8.5.*")
_ARITHMETIC = " ".join(
    f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "pow", "min", "max", "floordiv", "mod")
)
_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
#: Operands that an engine lines up wrongly can fail in any way.
_ANY = "value shape error crash"


def _is_int(op: Site) -> bool:
    return op.dtype() in ("int32", "int64")


def _is_static(op: Site, check: FailedCheck) -> bool:
    """Whether an engine with an implicit batch could have the op."""
    ranks = [len(op.layout(name)[0]) for name in op.op.input_names if not is_folded(op, name)]
    return not check.variant.dynamic_shape and min(ranks, default=0) >= 2


@_fault("softplus", "tensorrt", "value")
def trt_softplus_clips_at_threshold(op: Site, check: FailedCheck) -> bool:
    """The converter clips x to threshold / beta, so the result stops growing where it should become x itself.
    With a negative beta it clips the wrong side."""
    beta = op.attr("beta", 1)
    return beta < 0 or may_hold(op, lambda x: beta * x > op.attr("threshold", 20))


@_fault("round", "tensorrt", "value", side="convention")
def trt_rounds_half_to_even(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 rounds a half away from zero, and TensorRT to the even neighbour."""
    return may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


@_fault("logsigmoid", "tensorrt", "value")
def trt_logsigmoid_underflows(op: Site, check: FailedCheck) -> bool:
    """The converter takes the log of a sigmoid, which underflows: far below zero it gives -inf instead of x."""
    return may_hold(op, lambda x: x < -5)


@_fault("hard_swish swish", "tensorrt", "value", side="reference")
def only_trt_reads_activation_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernels ignore hard_swish's threshold, scale and offset, and swish's beta. The engine applies them."""
    defaults = {"threshold": 6, "scale": 6, "offset": 3, "beta": 1}
    return any(op.attr(name, default) != default for name, default in defaults.items())


@_fault("exp log", "tensorrt", "dtype value")
def trt_casts_unary_back_to_integer(op: Site, check: FailedCheck) -> bool:
    """Of an integer tensor these ops give floats, but the converter casts the result back to int32."""
    return _is_int(op)


@_fault("clip", "tensorrt", "crash")
def trt_clip_of_integers(op: Site, check: FailedCheck) -> bool:
    """The teller accepts an integer clip, but TensorRT's activation layer takes only floats, and the build fails."""
    return _is_int(op) and not (op.has("Min") or op.has("Max"))


@_fault("pow elementwise_pow", "tensorrt", "crash")
def trt_power_of_int64(op: Site, check: FailedCheck) -> bool:
    """The teller refuses int32, which TensorRT cannot raise to a power, but accepts int64, which becomes int32."""
    return op.dtype() == "int64"


@_fault("pow", "tensorrt", "value")
def trt_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the `factor` attribute even where FactorTensor overrides it."""
    return op.has("FactorTensor")


@_fault("scale", "tensorrt", "value", side="convention")
def trt_scale_rounds_integer_factors(op: Site, check: FailedCheck) -> bool:
    """For an integer tensor Paddle truncates a fractional scale or bias, and the converter rounds it."""
    return _is_int(op) and any(abs(op.attr(name, 0)) % 1 >= 0.5 for name in ("scale", "bias"))


@_fault("prelu", "tensorrt", "crash error")
def trt_prelu_needs_stored_alpha(op: Site, check: FailedCheck) -> bool:
    """The converter reads Alpha as a weight, and fails when it is fed. The teller should refuse it."""
    return not op.is_weight("Alpha")


@_fault("softmax", "tensorrt", "value crash")
def trt_static_softmax_over_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes an engine cannot reach axis 0. The teller accepts it, and the converter takes another."""
    return _is_static(op, check) and op.attr("axis", -1) % op.rank() == 0


@_fault("softmax", "tensorrt", "value crash")
def trt_static_softmax_skips_trailing_ones(op: Site, check: FailedCheck) -> bool:
    """With static shapes the converter counts a negative axis from the last dimension that is not 1."""
    return _is_static(op, check) and op.attr("axis", -1) < 0 and op.rank() > 2 and op.shape()[-1] == 1


@_fault(f"cast sign logical_not {_COMPARISONS}", "tensorrt", "error")
def trt_takes_eight_bit_tensors(op: Site, check: FailedCheck) -> bool:
    """The teller accepts ops on int8 and uint8 tensors, which an engine cannot be fed or give. The converter raises."""
    return "INT8. Boolean type is supported" in check.failure.message


@_fault("cast", "tensorrt", "crash")
def trt_casts_to_half_only_in_half_mode(op: Site, check: FailedCheck) -> bool:
    """An FP32 engine cannot hold a float16 tensor, and the build fails. The teller should refuse such a cast."""
    return check.variant.precision == "fp32" and op.dtype("Out") == "float16" and op.dtype() != "float32"


@_fault("logical_not", "tensorrt", "crash")
def trt_logical_not_of_numbers(op: Site, check: FailedCheck) -> bool:
    """The teller accepts logical_not of any dtype, but TensorRT negates only bools, and the build fails."""
    return check.variant.dynamic_shape and op.dtype() != "bool"


@_fault("bitwise_not", "tensorrt", "crash")
def trt_static_not_of_bools(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot negate bools with an implicit batch. The teller refuses that for logical_not only."""
    return _is_static(op, check) and op.dtype() == "bool"


@_fault("bitwise_and bitwise_or", "tensorrt", "crash")
def trt_bitwise_needs_equal_ranks(op: Site, check: FailedCheck) -> bool:
    """The converter does not broadcast operands of different ranks, and the build fails."""
    return check.variant.dynamic_shape and op.dtype() == "bool" and op.rank() != op.rank("Y")


@_fault("equal not_equal", "tensorrt", "crash")
def trt_equal_reshapes_moving_operand(op: Site, check: FailedCheck) -> bool:
    """To match ranks the converter reshapes with the sizes known at build time, which fails when two are -1."""
    slot = min("X", "Y", key=op.rank)
    moving = [size for size in op.shape(slot) if not isinstance(size, Dim) or size.name is not None]
    return check.variant.dynamic_shape and op.rank() != op.rank("Y") and not op.is_weight(slot) and len(moving) > 1


@_fault("elementwise_floordiv", "tensorrt", "value")
def trt_floordiv_does_not_floor(op: Site, check: FailedCheck) -> bool:
    """A converter is chosen by the name's last three letters, so this op gets elementwise_div's. Floats are then not
    rounded at all, and negative integer quotients toward zero."""
    operands = [op.values(slot) for slot in ("X", "Y")]
    return not _is_int(op) or any(values is None or (values < 0).any() for values in operands)


@_fault(_ARITHMETIC, "tensorrt", _ANY)
def trt_static_weight_spans_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes an engine's tensors have no batch axis, so a weight cannot lie along it or before it.
    The teller should leave such an op to Paddle."""
    if not (_is_static(op, check) and is_folded(op, op.name("Y")) and op.rank("Y")):
        return False
    if op.rank("Y") == op.rank():
        return op.shape("Y")[0] != 1
    return op.rank("Y") > op.rank() or op.attr("axis", -1) == 0


@_fault("sum", "tensorrt", _ANY)
def trt_static_sum_of_weight(op: Site, check: FailedCheck) -> bool:
    """With static shapes a weight loses its first axis as if that were 1, and no longer fits its values."""
    return _is_static(op, check) and bool(folded_inputs(op)) and op.shape()[0] > 1


@_fault("reduce_all reduce_any", "tensorrt", "error")
def trt_converter_misreads_truth_dims(op: Site, check: FailedCheck) -> bool:
    """The converter reads `dim` as int32, but these two ops declare it as int64, so it always raises."""
    return check.variant.dynamic_shape and 'op_desc.GetAttr("dim")' in check.failure.message


@_fault("reduce_mean reduce_sum reduce_max reduce_min reduce_prod", "tensorrt", "shape value")
def trt_static_reduce_keeps_batch(op: Site, check: FailedCheck) -> bool:
    """An empty `dim` means every axis. With static shapes the teller accepts it, and the batch is not reduced."""
    return _is_static(op, check) and op.attr("dim") == []


@_fault("reduce_sum", "tensorrt", "value dtype error crash")
def trt_reduce_sum_ignores_out_dtype(op: Site, check: FailedCheck) -> bool:
    """Paddle casts to `out_dtype` and then sums. The converter sums in the input's dtype, and keeps that."""
    is_summed_as_int = op.attr("out_dtype", -1) in (DTYPE_CODES["int32"], DTYPE_CODES["int64"])
    return op.attr("out_dtype", -1) >= 0 and is_summed_as_int != _is_int(op)


@_fault("cumsum", "tensorrt", "value shape")
def trt_cumsum_ignores_modes(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `exclusive`, `reverse` and `flatten`, and always gives the plain running sum."""
    return bool(op.attr("exclusive") or op.attr("reverse") or op.attr("flatten"))


@_fault("cumsum", "tensorrt", "value shape")
def trt_cumsum_of_scalar(op: Site, check: FailedCheck) -> bool:
    """Of a tensor of rank 0 the engine gives one of shape [1]."""
    return op.rank() == 0


@_fault("cumsum", "tensorrt", "value")
def trt_cumsum_of_vector_starts_anywhere(op: Site, check: FailedCheck) -> bool:
    """The running sum of a vector can start from stale memory, instead of 0."""
    return op.rank() == 1


@_fault("prelu", "tensorrt", "crash")
def trt_prelu_of_scalar_alpha(op: Site, check: FailedCheck) -> bool:
    """The converter reads the number of channels from Alpha's first dimension, which a scalar does not have."""
    return check.variant.dynamic_shape and op.rank("Alpha") == 0


@_fault(_ARITHMETIC, "tensorrt", _ANY)
def trt_static_operands_of_unequal_rank(op: Site, check: FailedCheck) -> bool:
    """With static shapes each operand's first axis is taken for the batch, even where the shorter one starts at a
    later axis of the other. The teller should leave such an op to Paddle."""
    is_fed = not folded_inputs(op)
    return _is_static(op, check) and is_fed and op.rank() != op.rank("Y") and op.attr("axis", -1) != 0


@_fault("elementwise_add", "tensorrt", "value")
def trt_product_broadcasts_no_moving_axis(op: Site, check: FailedCheck) -> bool:
    """An attention mask should broadcast along an axis that is 1 in this run only. The engine gives wrong values for
    all but the first place along it."""
    for slot, other in (("X", "Y"), ("Y", "X")):
        maker, pairs = op.producer(other), zip(op.shape(slot)[::-1], op.shape(other)[::-1])
        is_scores = maker is not None and maker.type in ("matmul", "matmul_v2", "scale") and any(after(op, "softmax"))
        if is_scores and op.name(slot) in check.program.inputs:
            return check.variant.dynamic_shape and any(may_move(own) and own == 1 < size for own, size in pairs)
    return False


@_fault("clip softplus", "tensorrt", "crash")
def trt_deconv_fuses_only_clips_at_zero(op: Site, check: FailedCheck) -> bool:
    """TensorRT fuses a clip into the transposed convolution before it, and then asserts that its lower bound is 0 and
    its upper one positive. softplus's converter starts with such a clip."""
    return op.producer() is not None and "second.params.alpha == 0.F" in check.failure.log
