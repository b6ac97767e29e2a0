"""Faults of the export to ONNX in element-wise ops and reductions."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Operands, changed
from autoscan.faults.rule import FailedCheck, Rewriter
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .rewriters import EXPORTED, calculating, first_defined, giving, has_unknown_sizes, reshaped, without
from .words import EXPORTER_OVERRUNS, TWO_UNKNOWN_SIZES, WRONG_VOLUME, at_node, either, no_broadcast, wrong_dtype

_BY_AXIS = (
    "elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_min elementwise_max elementwise_pow"
)
_REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any"


def _is_aligned_by_axis(op: Site) -> bool:
    """Whether `axis` lines the operands up otherwise than at their last dimensions."""
    return op.rank("X") != op.rank("Y") and op.attr("axis", -1) not in (-1, abs(op.rank("X") - op.rank("Y")))


def _has_explicit_axis(op: Site) -> bool:
    return op.rank("X") != op.rank("Y") and op.attr("axis", -1) != -1


@fault("scale", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_scale_makes_scalar_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export multiplies by a factor of shape [1], so a 0-D input comes out with that shape.
    Paddle2ONNX 1.3 does so only with ScaleTensor."""
    return op.rank() == 0


def _scaled_in_float32(op: Operands) -> np.ndarray:
    x, bias = op.array().astype("float32"), np.float32(op.attr("bias", 0))
    scale = np.float32(op.array("ScaleTensor").item() if op.has("ScaleTensor") else op.attr("scale", 1))
    return x * scale + bias if op.attr("bias_after_scale", True) else (x + bias) * scale


@fault(
    "scale",
    "onnxruntime",
    "value",
    paddle=BOTH,
    side="convention",
    instead=calculating(_scaled_in_float32),
)
def onnx_scales_integers_as_floats(op: Site, check: FailedCheck) -> bool:
    """Paddle first truncates the scale and the bias to the input's integer type. The export computes in float32."""
    is_whole = not op.has("ScaleTensor") and op.attr("scale", 1) % 1 == op.attr("bias", 0) % 1 == 0
    return "int" in op.dtype() and (not is_whole or _exceeds_float32(op))


def _exceeds_float32(op: Site, slot: str = "X") -> bool:
    values = op.values(slot)
    return values is not None and bool((np.abs(values.astype(float)) >= 1 << 22).any())


@fault(
    "logical_and logical_or logical_xor logical_not",
    "onnxruntime",
    "error",
    paddle=BOTH,
    says=wrong_dtype("And Or Xor Not"),
)
def onnx_logic_on_numbers(op: Site, check: FailedCheck) -> bool:
    """Paddle takes a number that is not 0 as true. The export does not cast it, and the model is invalid."""
    return op.dtype() != "bool"


_ARITHMETIC_NODES = "Add Sub Mul Div Min Max Pow Mod"
_lined_up_at_the_end = without(axis=-1)


def _with_y_padded(past_axis: bool, unknown: int) -> Rewriter:
    """Y's sizes are written from `axis` on, into a shape that ends at X's rank or that far past the axis.

    Where some do not fit, only a size that is declared as unknown can take up the rest.
    """

    def padded(op: Operands) -> np.ndarray:
        axis, y = op.attr("axis"), op.array("Y")
        rank = op.rank() + axis * past_axis
        sizes = list(y.shape[: max(rank - axis, 0)])
        sizes[unknown] = -1
        return first_defined(op, Y=y.reshape([*[1] * axis, *sizes, *[1] * rank][:rank]), axis=-1)

    return giving(padded)


@fault(
    _BY_AXIS,
    EXPORTED,
    "value shape error crash",
    paddle=BOTH,
    says=either(no_broadcast(_ARITHMETIC_NODES), WRONG_VOLUME, TWO_UNKNOWN_SIZES, EXPORTER_OVERRUNS),
    instead=(_lined_up_at_the_end, _with_y_padded(False, -1), _with_y_padded(False, 0)),
)
def onnx_axis_assumes_x_is_larger(op: Site, check: FailedCheck) -> bool:
    """Where X has the lower rank, the export does not line it up at `axis`. Paddle2ONNX 1.3 writes out of bounds."""
    return _has_explicit_axis(op) and op.rank("X") < op.rank("Y")


@fault(f"{_BY_AXIS} elementwise_floordiv", EXPORTED, "error", paddle=PADDLE_2, says=TWO_UNKNOWN_SIZES)
def onnx_axis_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """To line Y up at `axis` the export reshapes it to its declared shape, which may hold more than one -1."""
    return _has_explicit_axis(op) and op.rank("Y") > 1 and has_unknown_sizes(op, check, "Y")


@fault(
    "elementwise_mod",
    EXPORTED,
    "value shape error",
    paddle=PADDLE_2,
    says=no_broadcast("Mod"),
    instead=_lined_up_at_the_end,
)
def onnx_mod_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The export lines the last dimensions up whatever `axis` says."""
    return _is_aligned_by_axis(op)


@fault(
    "elementwise_pow",
    EXPORTED,
    "value shape error",
    paddle=PADDLE_3,
    says=no_broadcast("Pow"),
    instead=_lined_up_at_the_end,
)
def onnx_pow_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops `axis`, so the export lines the last dimensions up."""
    return _is_aligned_by_axis(op)


@fault(
    "elementwise_floordiv",
    EXPORTED,
    "value shape error crash",
    paddle=PADDLE_2,
    says=either(no_broadcast("Div"), WRONG_VOLUME, EXPORTER_OVERRUNS),
    instead=(_with_y_padded(True, -1), _with_y_padded(True, 0), _lined_up_at_the_end),
)
def onnx_floordiv_misplaces_axis(op: Site, check: FailedCheck) -> bool:
    """The export pads Y's shape to axis + rank(X) dimensions instead of rank(X)."""
    return _has_explicit_axis(op)


@fault("cumsum", "onnxruntime", "value", paddle=BOTH, instead=without(exclusive=False, reverse=False))
def onnx_cumsum_ignores_direction(op: Site, check: FailedCheck) -> bool:
    """The export drops `exclusive` and `reverse`, though ONNX's CumSum has both."""
    return op.attr("exclusive", False) or op.attr("reverse", False)


@fault(_REDUCTIONS, EXPORTED, "shape", paddle=BOTH, instead=reshaped(-1))
def onnx_full_reduction_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """A reduction over every axis is 0-D in Paddle, and the export reshapes it to [1]."""
    return op.rank("Out") == 0


@fault(_REDUCTIONS, EXPORTED, "crash", paddle=BOTH, says=r"In arrange\(\), end must be greater than start")
def onnx_reduction_of_scalar_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX aborts when it lists the axes of a 0-D input."""
    return op.rank() == 0


@fault(
    _REDUCTIONS,
    "tensorrt-onnx",
    "error",
    paddle=PADDLE_2,
    says=at_node(r"Reduce\w+", "at least 1 dimensions are required"),
)
def rtx_reduces_no_scalar(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX calls a valid reduction of a 0-D input an invalid node."""
    return op.rank() == 0


@fault("reduce_mean", EXPORTED, "crash", paddle=PADDLE_3, says=r"Can not get input 'axis\(dim\)' value")
def onnx_mean_without_axes_aborts(op: Site, check: FailedCheck) -> bool:
    """Below opset 18 Paddle2ONNX 2.1 aborts on an empty list of axes, which means all of them."""
    return not op.attr("dim", [0])


@fault(_REDUCTIONS, EXPORTED, "shape", paddle=PADDLE_3, instead=without(reduce_all=False))
def onnx_reduce_all_attribute_is_dropped(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops reduce_all, so the export reduces only the axes in `dim`."""
    return op.attr("reduce_all", False) and 0 < len(op.attr("dim", [0])) < op.rank()


@fault("reduce_sum", "onnxruntime", "error", paddle=PADDLE_2, says=wrong_dtype("ReduceSum", "bool"))
def onnx_sum_of_booleans(op: Site, check: FailedCheck) -> bool:
    """Paddle counts the true elements. The export does not cast them first, and the model is invalid."""
    return op.dtype() == "bool"


@fault(
    "arg_max arg_min argsort",
    EXPORTED,
    "error crash",
    paddle=BOTH,
    says=either(
        at_node("ArgMax ArgMin TopK", "axis|output extent"),
        "Axis must be in the range",
        r"SIGSEGV[\s\S]*Finish export pd_op\.argsort",
        EXPORTER_OVERRUNS,
    ),
)
def onnx_ranks_scalar_along_an_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle lets a 0-D input have an axis. The export keeps it, which is invalid, or reads past the empty shape."""
    return op.rank() == 0


@fault(
    "top_k",
    EXPORTED,
    "dtype",
    paddle=PADDLE_2,
    instead=giving(lambda op: {"Indices": op.result("Indices").astype("int32")}),
)
def onnx_old_top_k_declares_int32(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel rightly gives int64 indices. Every use of the op declares int32, which the export follows."""
    return True


@fault(
    "arg_max arg_min softmax log_softmax top_k top_k_v2 argsort",
    "tensorrt-onnx",
    "error",
    paddle=BOTH,
    says="at least 2 dimensions are required",
)
def rtx_needs_two_dimensions(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX calls a valid ranking or softmax of a vector an invalid node."""
    return op.rank() < 2 or op.attr("flatten", False)


@fault(
    "reduce_sum",
    "onnxruntime",
    "value",
    paddle=BOTH,
    instead=calculating(lambda op: first_defined(op, out_dtype=-1)),
)
def onnx_sum_casts_last(op: Site, check: FailedCheck) -> bool:
    """Paddle casts to out_dtype and then adds. The export adds first."""
    return op.attr("out_dtype", -1) >= 0 and op.dtype("Out") != op.dtype()


@fault(
    "elementwise_pow",
    "onnxruntime",
    "value",
    paddle=BOTH,
    instead=lambda op, check: changed(op, Y=np.full([1], 2, op.dtype())),
)
def onnx_layer_norm_fusion_ignores_exponent(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses the ops of a spelt-out layer norm without checking that the power is a square."""
    source, exponent = op.producer("X"), op.values("Y")
    is_pattern = source and source.type == "elementwise_sub" and any(c.type == "reduce_mean" for c in op.consumers())
    return bool(is_pattern) and (exponent is None or bool((exponent != 2).any()))


@fault("scale", "onnxruntime", "value", paddle=PADDLE_3, instead=without("BiasTensor"))
def onnx_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR adds `bias`, though BiasTensor overrides it."""
    return op.has("BiasTensor")


@fault(
    "less_than less_equal greater_than greater_equal",
    "onnxruntime",
    "error",
    paddle=BOTH,
    says=wrong_dtype("Less LessOrEqual Greater GreaterOrEqual", "bool"),
)
def onnx_orders_booleans(op: Site, check: FailedCheck) -> bool:
    """Paddle puts false before true. ONNX orders only numbers, and the export does not cast."""
    return op.dtype() == "bool"


def _extreme_integer(op: Operands) -> np.ndarray:
    """The export takes the least or the greatest of the numbers as int32, and casts that back."""
    extreme = "reduce_min" if op.type == "reduce_all" else "reduce_max"
    return first_defined(op, type=extreme, X=op.array().astype("int32")).astype(op.dtype()).reshape(op.result().shape)


@fault(
    "reduce_all reduce_any",
    EXPORTED,
    "dtype value",
    paddle=BOTH,
    instead=[giving(_extreme_integer), giving(lambda op: _extreme_integer(op).astype(bool))],
)
def onnx_truth_of_numbers_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """Of numbers Paddle's kernel gives bool. The export gives the least or the greatest of them as a whole number, in
    the dtype that the model declares."""
    return op.dtype() != "bool"


@fault(
    "elementwise_floordiv elementwise_mod",
    EXPORTED,
    "value shape error",
    paddle=PADDLE_3,
    says=no_broadcast("Div Mod"),
    instead=_lined_up_at_the_end,
)
def onnx_translated_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops `axis` where X has the lower rank, so the last dimensions are lined up."""
    return _is_aligned_by_axis(op) and op.rank("X") < op.rank("Y")


@fault("", "tensorrt-onnx", "error", paddle=BOTH, says=r"Quantized constant \(.*\) is only allowed before DQ")
def rtx_takes_int8_weight_for_quantised(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a plain int8 weight, and then refuses to build because nothing dequantises it."""
    return any(name in op.program.weights and op.layout(name)[1] == "int8" for name in op.op.input_names)


@fault("cast", "onnxruntime", "value", paddle=PADDLE_2, side="reference", instead=calculating(lambda op: op.array()))
def onnx_cast_to_half_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 cuts the digits off that float16 has no room for. ONNX Runtime rounds to the nearest."""
    return op.dtype("Out") == "float16" and op.dtype() != "float16"
