"""Faults of the export to ONNX in activations, element-wise ops and reductions."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .export import EXPORTED, WRONG_GRAPH

_BY_AXIS = (
    "elementwise_add elementwise_sub elementwise_mul elementwise_div elementwise_min elementwise_max elementwise_pow"
)
_REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any"


def _is_aligned_by_axis(op: Site) -> bool:
    """Whether `axis` lines the operands up otherwise than at their last dimensions."""
    return op.rank("X") != op.rank("Y") and op.attr("axis", -1) not in (-1, abs(op.rank("X") - op.rank("Y")))


def _has_explicit_axis(op: Site) -> bool:
    return op.rank("X") != op.rank("Y") and op.attr("axis", -1) != -1


@fault("gelu", "onnxruntime", "value", paddle=BOTH)
def onnx_gelu_ignores_approximate(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX writes the erf form of gelu where the tanh form was asked for."""
    return op.attr("approximate", False)


@fault("hard_swish", "onnxruntime", "value", paddle=PADDLE_2, side="reference")
def onnx_hard_swish_heeds_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel ignores threshold, scale and offset, while the export at opset 14 and later heeds some."""
    is_default = (op.attr("threshold", 6), op.attr("scale", 6), op.attr("offset", 3)) == (6, 6, 3)
    return not is_default and (check.variant.opset or 0) >= 14


@fault("relu6", "onnxruntime", "value", paddle=PADDLE_2, side="convention")
def onnx_relu6_heeds_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle has retired the threshold and always clips at 6. The export still clips at the threshold."""
    return op.attr("threshold", 6) != 6


@fault("swish", "onnxruntime", "value", paddle=PADDLE_2, side="convention")
def onnx_swish_heeds_beta(op: Site, check: FailedCheck) -> bool:
    """Paddle has retired beta, and the export still computes x * sigmoid(beta * x)."""
    return op.attr("beta", 1) != 1


@fault("leaky_relu", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_leaky_relu_loses_alpha(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores alpha as a double, which Paddle2ONNX 2.1 does not read: the slope is stale memory."""
    values = op.values()
    return values is None or bool((values < 0).any())


@fault("softplus", EXPORTED, "crash", paddle=PADDLE_3)
def onnx_softplus_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 cannot read beta and threshold as doubles, so it aborts even on the values that it asks for."""
    return "Only support softplus with beta == 1.0" in check.failure.message


@fault("logsigmoid", "onnxruntime", "value", paddle=BOTH)
def onnx_logsigmoid_loses_the_tail(op: Site, check: FailedCheck) -> bool:
    """It is exported as log(sigmoid(x)), and ONNX Runtime's sigmoid has too few digits near 0 for that."""
    values = op.values()
    return values is None or bool((values < -6).any())


@fault("thresholded_relu", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_thresholded_relu_ignores_value(op: Site, check: FailedCheck) -> bool:
    """The export gives 0 below the threshold instead of the attribute `value`."""
    return op.attr("value", 0) != 0


@fault("round", "onnxruntime", "value", paddle=PADDLE_2, side="convention")
def onnx_rounds_halves_to_even(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 rounds halves away from zero, and ONNX's Round to even."""
    values = op.values()
    return values is None or bool((np.abs(np.modf(values)[0]) == 0.5).any())


@fault("round", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_round_ignores_decimals(op: Site, check: FailedCheck) -> bool:
    """The export rounds to whole numbers whatever `decimals` says."""
    return op.attr("decimals", 0) != 0


@fault("pow", "onnxruntime", "value", paddle=BOTH)
def onnx_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The export takes the exponent from the attribute, though FactorTensor overrides it."""
    return op.has("FactorTensor")


@fault("prelu", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_prelu_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export spreads the slopes over axis 1, also where the channels come last."""
    return op.attr("mode") == "channel" and op.attr("data_format", "NCHW").endswith("C") and op.rank() > 2


@fault("prelu", EXPORTED, "crash", paddle=BOTH)
def onnx_prelu_aborts_on_low_rank(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX aborts on an input of rank 0 or 1 whose slope has another rank."""
    return "Rank of input should greater than 2" in check.failure.message


@fault("scale", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_scale_makes_scalar_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export multiplies by a factor of shape [1], so a 0-D input comes out with that shape."""
    return op.rank() == 0 and (check.failure.kind != "value" or bool(op.consumers()))


@fault("scale", "onnxruntime", "value", paddle=BOTH, side="convention")
def onnx_scales_integers_as_floats(op: Site, check: FailedCheck) -> bool:
    """Paddle first truncates the scale and the bias to the input's integer type. The export computes in float32."""
    is_whole = not op.has("ScaleTensor") and op.attr("scale", 1) % 1 == op.attr("bias", 0) % 1 == 0
    return "int" in op.dtype() and (not is_whole or _exceeds_float32(op))


def _exceeds_float32(op: Site, slot: str = "X") -> bool:
    values = op.values(slot)
    return values is not None and bool((np.abs(values.astype(float)) >= 1 << 22).any())


@fault("exp log log2 log10 log1p expm1", "onnxruntime", "error", paddle=BOTH)
def onnx_float_function_of_integers(op: Site, check: FailedCheck) -> bool:
    """Paddle casts integers to floats first. The export does not, and the model is invalid."""
    return "int" in op.dtype()


@fault("logical_and logical_or logical_xor logical_not", "onnxruntime", "error", paddle=BOTH)
def onnx_logic_on_numbers(op: Site, check: FailedCheck) -> bool:
    """Paddle takes a number that is not 0 as true. The export does not cast it, and the model is invalid."""
    return op.dtype() != "bool"


@fault(_BY_AXIS, EXPORTED, f"{WRONG_GRAPH} crash", paddle=BOTH)
def onnx_axis_assumes_x_is_larger(op: Site, check: FailedCheck) -> bool:
    """Where X has the lower rank, the export does not line it up at `axis`. Paddle2ONNX 1.3 writes out of bounds."""
    return _has_explicit_axis(op) and op.rank("X") < op.rank("Y")


@fault(f"{_BY_AXIS} elementwise_floordiv", EXPORTED, "error", paddle=PADDLE_2)
def onnx_axis_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """To line Y up at `axis` the export reshapes it to its declared shape, which may hold more than one -1."""
    return _has_explicit_axis(op) and op.rank("Y") > 1 and check.variant.dynamic_shape


@fault("elementwise_mod", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2)
def onnx_mod_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The export lines the last dimensions up whatever `axis` says."""
    return _is_aligned_by_axis(op)


@fault("elementwise_pow", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_pow_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops `axis`, so the export lines the last dimensions up."""
    return _is_aligned_by_axis(op)


@fault("elementwise_floordiv", EXPORTED, f"{WRONG_GRAPH} crash", paddle=PADDLE_2)
def onnx_floordiv_misplaces_axis(op: Site, check: FailedCheck) -> bool:
    """The export pads Y's shape to axis + rank(X) dimensions instead of rank(X)."""
    return _has_explicit_axis(op)


@fault("cumsum", "onnxruntime", "value", paddle=BOTH)
def onnx_cumsum_ignores_direction(op: Site, check: FailedCheck) -> bool:
    """The export drops `exclusive` and `reverse`, though ONNX's CumSum has both."""
    return op.attr("exclusive", False) or op.attr("reverse", False)


@fault(_REDUCTIONS, EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_full_reduction_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """A reduction over every axis is 0-D in Paddle, and the export reshapes it to [1]."""
    return op.rank("Out") == 0 and (check.failure.kind != "value" or bool(op.consumers()))


@fault(_REDUCTIONS, EXPORTED, "crash", paddle=BOTH)
def onnx_reduction_of_scalar_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX aborts when it lists the axes of a 0-D input."""
    return op.rank() == 0 and "end must be greater than start" in check.failure.message


@fault("reduce_mean", EXPORTED, "crash", paddle=PADDLE_3)
def onnx_mean_without_axes_aborts(op: Site, check: FailedCheck) -> bool:
    """Below opset 18 Paddle2ONNX 2.1 aborts on an empty list of axes, which means all of them."""
    return "Can not get input 'axis(dim)' value" in check.failure.message


@fault(_REDUCTIONS, EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_reduce_all_attribute_is_dropped(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops reduce_all, so the export reduces only the axes in `dim`."""
    return op.attr("reduce_all", False) and 0 < len(op.attr("dim", [0])) < op.rank()


@fault("reduce_sum", "onnxruntime", "error", paddle=PADDLE_2)
def onnx_sum_of_booleans(op: Site, check: FailedCheck) -> bool:
    """Paddle counts the true elements. The export does not cast them first, and the model is invalid."""
    return op.dtype() == "bool"


@fault("arg_max arg_min argsort", EXPORTED, "error crash", paddle=BOTH)
def onnx_ranks_scalar_along_an_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle lets a 0-D input have an axis. The export keeps it, which is invalid, or reads past the empty shape."""
    return op.rank() == 0


@fault("top_k", EXPORTED, "dtype error", paddle=PADDLE_2)
def onnx_old_top_k_declares_int32(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel rightly gives int64 indices. The op wrongly declares them as int32, which the export follows."""
    return "int32" in check.failure.message


@fault("arg_max arg_min softmax log_softmax top_k top_k_v2 argsort", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_needs_two_dimensions(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX calls a valid ranking or softmax of a vector an invalid node."""
    return "at least 2 dimensions are required" in check.failure.message


@fault("reduce_sum", "onnxruntime", "value", paddle=BOTH)
def onnx_sum_casts_last(op: Site, check: FailedCheck) -> bool:
    """Paddle casts to out_dtype and then adds. The export adds first."""
    return op.attr("out_dtype", -1) >= 0 and op.dtype("Out") != op.dtype()


@fault("elementwise_pow", "onnxruntime", "value", paddle=BOTH)
def onnx_layer_norm_fusion_ignores_exponent(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses the ops of a spelt-out layer norm without checking that the power is a square."""
    source, exponent = op.producer("X"), op.values("Y")
    is_pattern = source and source.type == "elementwise_sub" and any(c.type == "reduce_mean" for c in op.consumers())
    return bool(is_pattern) and (exponent is None or bool((exponent != 2).any()))


@fault("scale", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR adds `bias`, though BiasTensor overrides it."""
    return op.has("BiasTensor")


@fault("less_than less_equal greater_than greater_equal", "onnxruntime", "error", paddle=BOTH)
def onnx_orders_booleans(op: Site, check: FailedCheck) -> bool:
    """Paddle puts false before true. ONNX orders only numbers, and the export does not cast."""
    return op.dtype() == "bool"


@fault("reduce_all reduce_any", EXPORTED, "dtype error", paddle=BOTH)
def onnx_truth_of_numbers_keeps_dtype(op: Site, check: FailedCheck) -> bool:
    """Of numbers Paddle's kernel gives bool. The export gives the input's dtype, as shape inference declares."""
    return op.dtype() != "bool"


@fault("elementwise_floordiv elementwise_mod", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_translated_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops `axis` where X has the lower rank, so the last dimensions are lined up."""
    return _is_aligned_by_axis(op) and op.rank("X") < op.rank("Y")


@fault("", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_takes_int8_weight_for_quantised(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a plain int8 weight, and then refuses to build because nothing dequantises it."""
    return any(f"Quantized constant ({name})" in check.failure.message for name in op.op.input_names)
