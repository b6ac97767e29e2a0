"""Faults of Paddle-TensorRT's converters for activations, elementwise ops and reductions."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing
from autoscan.faults.rule import FailedCheck, Rewriter
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from ..conditions import may_hold
from .broadcasting import has_implicit_batch
from .engines import NEEDS_FLOATS, NO_EIGHT_BITS, engine_fault, in_converter, trimmed

_COMPARISONS = "equal not_equal less_than less_equal greater_than greater_equal"
_NO_SUCH_AXIS = "softmax can be performed on exactly one dimension"
#: Below this, the rounding of a sigmoid shows in its log.
_SIGMOID_IS_SMALL = -5


def _is_int(op: Site) -> bool:
    return op.dtype() in ("int32", "int64")


def _clipped_softplus(op: Operands) -> np.ndarray:
    beta = op.attr("beta", 1)
    return np.asarray(np.log1p(np.exp(beta * np.minimum(op.array(), op.attr("threshold", 20) / beta))) / beta)


@engine_fault("softplus", kinds="value", instead=lambda op, check: computing(op, _clipped_softplus))
def trt_softplus_clips_at_threshold(op: Site, check: FailedCheck) -> bool:
    """The converter clips x to threshold / beta, so the result stops growing where it should become x itself.
    With a negative beta it clips the wrong side."""
    beta = op.attr("beta", 1)
    return beta < 0 or may_hold(op, lambda x: beta * x > op.attr("threshold", 20))


@engine_fault(
    "round", kinds="value", side="convention", instead=lambda op, check: computing(op, lambda op: np.rint(op.array()))
)
def trt_rounds_half_to_even(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 rounds a half away from zero, and TensorRT to the even neighbour."""
    return may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


def _log_of_rounded_sigmoid(op: Site, check: FailedCheck) -> Rewrite:
    # In FP32 the sigmoid is half a tanh, which TensorRT computes to within 6.4e-6.
    rounding = 3.2e-6 if check.variant.precision == "fp32" else np.finfo("float16").eps

    def log(op: Operands) -> np.ndarray:
        is_near = np.abs(np.exp(op.actual()) - np.exp(op.result())) <= rounding
        return np.where((op.array() < _SIGMOID_IS_SMALL) & is_near, op.actual(), op.result())

    return computing(op, log)


@engine_fault("logsigmoid", kinds="value", instead=_log_of_rounded_sigmoid)
def trt_logsigmoid_underflows(op: Site, check: FailedCheck) -> bool:
    """The converter takes the log of a sigmoid, which underflows: far below zero it gives -inf instead of x."""
    return may_hold(op, lambda x: x < _SIGMOID_IS_SMALL)


def _swish_by_attributes(op: Operands) -> np.ndarray:
    x = op.array()
    if op.type == "swish":
        return np.asarray(x / (1 + np.exp(-op.attr("beta", 1) * x)))
    return np.asarray(x * np.clip(x + op.attr("offset", 3), 0, op.attr("threshold", 6)) / op.attr("scale", 6))


@engine_fault(
    "hard_swish swish", kinds="value", side="reference", instead=lambda op, check: computing(op, _swish_by_attributes)
)
def only_trt_reads_activation_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernels ignore hard_swish's threshold, scale and offset, and swish's beta. The engine applies them."""
    defaults = {"threshold": 6, "scale": 6, "offset": 3, "beta": 1}
    return any(op.attr(name, default) != default for name, default in defaults.items())


def _cast_back_from(dtype: str) -> Rewriter:
    def cast(op: Operands) -> np.ndarray:
        limits = np.iinfo("int32")  # A GPU saturates, and takes NaN for 0.
        return np.clip(np.nan_to_num(op.result().astype(dtype).astype(float)), limits.min, limits.max).astype("int32")

    return lambda op, check: afterwards(op, cast)


@engine_fault("exp log", kinds="dtype value", instead=[_cast_back_from("float32"), _cast_back_from("float16")])
def trt_casts_unary_back_to_integer(op: Site, check: FailedCheck) -> bool:
    """Of an integer tensor these ops give floats, but the converter casts the result back to int32."""
    return _is_int(op)


@engine_fault("clip", kinds="crash", says=NEEDS_FLOATS)
def trt_clip_of_integers(op: Site, check: FailedCheck) -> bool:
    """The teller accepts an integer clip, but TensorRT's activation layer takes only floats, and the build fails."""
    return _is_int(op) and not (op.has("Min") or op.has("Max"))


@engine_fault(
    "pow elementwise_pow",
    kinds="crash",
    says="operation POW (has incompatible input types|requires inputs with activation type)",
)
def trt_power_of_int64(op: Site, check: FailedCheck) -> bool:
    """The teller refuses int32, which TensorRT cannot raise to a power, but accepts int64, which becomes int32."""
    return op.dtype() == "int64"


@engine_fault("pow", kinds="value", instead=lambda op, check: changed(op, "FactorTensor"))
def trt_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the `factor` attribute even where FactorTensor overrides it."""
    return op.has("FactorTensor")


def _with_rounded_factors(op: Site, check: FailedCheck) -> Rewrite:
    scale, bias = (float(int(x + math.copysign(0.5, x))) for x in (op.attr("scale", 1), op.attr("bias", 0)))
    return changed(op, scale=scale, bias=bias)


@engine_fault("scale", kinds="value", side="convention", instead=_with_rounded_factors)
def trt_scale_rounds_integer_factors(op: Site, check: FailedCheck) -> bool:
    """For an integer tensor Paddle truncates a fractional scale or bias, and the converter rounds it."""
    return _is_int(op) and any(abs(op.attr(name, 0)) % 1 >= 0.5 for name in ("scale", "bias"))


@engine_fault("prelu", kinds="crash", says=in_converter("PRelu"))
def trt_prelu_needs_stored_alpha(op: Site, check: FailedCheck) -> bool:
    """The converter reads Alpha as a weight, and fails when it is fed. The teller should refuse it."""
    return not op.is_weight("Alpha")


@engine_fault("prelu", kinds="crash", says="reshape of non-empty tensor to empty tensor")
def trt_prelu_of_scalar_alpha(op: Site, check: FailedCheck) -> bool:
    """The converter reads the number of channels from Alpha's first dimension, which a scalar does not have."""
    return check.variant.dynamic_shape and op.rank("Alpha") == 0


@engine_fault("softmax", kinds="value crash", says=_NO_SUCH_AXIS, instead=lambda op, check: changed(op, axis=-1))
def trt_static_softmax_over_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes an engine cannot reach axis 0. The teller accepts it, and the converter takes another."""
    return has_implicit_batch(op, check) and op.attr("axis", -1) % op.rank() == 0


def _counted_before_ones(op: Site, check: FailedCheck) -> Rewrite:
    ones = next((count for count, size in enumerate(op.shape()[:1:-1]) if size != 1), op.rank() - 2)
    return changed(op, axis=op.attr("axis", -1) - ones)


@engine_fault("softmax", kinds="value crash", says=_NO_SUCH_AXIS, instead=_counted_before_ones)
def trt_static_softmax_skips_trailing_ones(op: Site, check: FailedCheck) -> bool:
    """With static shapes the converter counts a negative axis from the last dimension that is not 1."""
    return has_implicit_batch(op, check) and op.attr("axis", -1) < 0 and op.rank() > 2 and op.shape()[-1] == 1


@engine_fault(f"cast sign logical_not {_COMPARISONS}", kinds="error", says=NO_EIGHT_BITS)
def trt_takes_eight_bit_tensors(op: Site, check: FailedCheck) -> bool:
    """The teller accepts ops on int8 and uint8 tensors, which an engine cannot be fed or give. The converter raises."""
    return not {op.dtype(), op.dtype("Out")}.isdisjoint(("int8", "uint8"))


@engine_fault("cast", kinds="crash", says="fp16 is not configured in the builder")
def trt_casts_to_half_only_in_half_mode(op: Site, check: FailedCheck) -> bool:
    """An FP32 engine cannot hold a float16 tensor, and the build fails. The teller should refuse such a cast."""
    return check.variant.precision == "fp32" and op.dtype("Out") == "float16" and op.dtype() != "float32"


@engine_fault("logical_not", kinds="crash", says="operation NOT not allowed on type")
def trt_logical_not_of_numbers(op: Site, check: FailedCheck) -> bool:
    """The teller accepts logical_not of any dtype, but TensorRT negates only bools, and the build fails."""
    return check.variant.dynamic_shape and op.dtype() != "bool"


@engine_fault("bitwise_not", kinds="crash", says=r"hasImplicitBatchDimension\(\) \|\| !builder::isMyelinOnly")
def trt_static_not_of_bools(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot negate bools with an implicit batch. The teller refuses that for logical_not only."""
    return has_implicit_batch(op, check) and op.dtype() == "bool"


@engine_fault("elementwise_floordiv", kinds="value", instead=lambda op, check: changed(op, type="elementwise_div"))
def trt_floordiv_does_not_floor(op: Site, check: FailedCheck) -> bool:
    """A converter is chosen by the name's last three letters, so this op gets elementwise_div's. Floats are then not
    rounded at all, and negative integer quotients toward zero."""
    operands = [op.values(slot) for slot in ("X", "Y")]
    return not _is_int(op) or any(values is None or (values < 0).any() for values in operands)


@engine_fault("reduce_all reduce_any", kinds="error", says=r'cannot get value \(op_desc\.GetAttr\("dim"\)\)')
def trt_converter_misreads_truth_dims(op: Site, check: FailedCheck) -> bool:
    """The converter reads `dim` as int32, but these two ops declare it as int64, so it always raises."""
    return check.variant.dynamic_shape


@engine_fault(
    "reduce_mean reduce_sum reduce_max reduce_min reduce_prod",
    kinds="shape value",
    instead=lambda op, check: changed(op, dim=list(range(1, op.rank())), reduce_all=False),
)
def trt_static_reduce_keeps_batch(op: Site, check: FailedCheck) -> bool:
    """An empty `dim` means every axis. With static shapes the teller accepts it, and the batch is not reduced."""
    return has_implicit_batch(op, check) and op.attr("dim") == []


@engine_fault(
    "reduce_sum",
    kinds="value dtype crash",
    says="No supported formats for reduce_sum",
    instead=lambda op, check: changed(op, "in_dtype", "out_dtype"),
)
def trt_reduce_sum_ignores_out_dtype(op: Site, check: FailedCheck) -> bool:
    """Paddle casts to `out_dtype` and then sums. The converter sums in the input's dtype, and keeps that."""
    is_summed_as_int = op.attr("out_dtype", -1) in (DTYPE_CODES["int32"], DTYPE_CODES["int64"])
    return op.attr("out_dtype", -1) >= 0 and is_summed_as_int != _is_int(op)


def _plain_running_sum(op: Site, check: FailedCheck) -> list[Rewrite]:
    return [changed(op, exclusive=False, reverse=False, flatten=False), *trimmed(op, check)]


@engine_fault("cumsum", kinds="value shape", instead=_plain_running_sum)
def trt_cumsum_ignores_modes(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `exclusive`, `reverse` and `flatten`, and always gives the plain running sum."""
    return bool(op.attr("exclusive") or op.attr("reverse") or op.attr("flatten"))


def _from_first_square(op: Operands) -> np.ndarray:
    return np.asarray(op.result() + op.array().flat[0] ** 2, op.result().dtype)


def _as_vector(op: Site, check: FailedCheck) -> list[Rewrite]:
    return [afterwards(op, lambda op: op.result().reshape(1)), *trimmed(op, check)]


@engine_fault(
    "cumsum",
    kinds="value shape",
    instead=[lambda op, check: [afterwards(op, _from_first_square), *_as_vector(op, check)], _as_vector],
)
def trt_cumsum_of_scalar(op: Site, check: FailedCheck) -> bool:
    """A tensor of rank 0 becomes one of shape [1], whose running sum can start from its square instead of 0."""
    return op.rank() == 0


@engine_fault("cumsum", kinds="value", instead=lambda op, check: afterwards(op, _from_first_square), intermittent=True)
def trt_cumsum_of_vector_starts_anywhere(op: Site, check: FailedCheck) -> bool:
    """The running sum of a vector can start from the square of its first element, instead of 0."""
    return op.rank() == 1
