"""Faults of the translation into Paddle 3's new IR, and of the passes that run on it without oneDNN too."""

from __future__ import annotations

from collections.abc import Callable

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, Condition, fault
from ..conditions import ARITHMETIC
from ..onednn.layers import batch_norm_infer_takes_bias_for_scale

_REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any"


def pir_fault(ops: str, kinds: str) -> Callable[[Condition], Condition]:
    return fault(ops, "pir pir-onednn", kinds, paddle=PADDLE_3)


@pir_fault(_REDUCTIONS, "shape value error")
def pir_drops_reduce_all(op: Site, check: FailedCheck) -> bool:
    """The translator drops `reduce_all`, so only the axes in `dim` are reduced instead of all."""
    return op.attr("reduce_all") and 0 < len(op.attr("dim", [0])) < op.rank()


@pir_fault(ARITHMETIC, "shape value error")
def pir_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """The translator drops `axis` where X is the operand of lower rank, and so aligns the two at the end."""
    return 0 <= op.attr("axis", -1) < op.rank("Y") - op.rank("X")


@pir_fault("mul", "error")
def pir_mul_of_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The translator reshapes the operands and the product by their declared shapes, which fails on their -1s."""
    return check.variant.dynamic_shape and "ReshapeOp" in check.failure.message


@pir_fault("pow", "value")
def pir_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The translator reads `factor` even where FactorTensor overrules it."""
    return op.has("FactorTensor")


@pir_fault("scale", "value")
def pir_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The translator reads `bias` even where BiasTensor overrules it."""
    return op.has("BiasTensor")


@pir_fault("fill_constant fill_constant_batch_size_like", "value")
def pir_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The translator reads `value` even where `str_value` overrules it."""
    return bool(op.attr("str_value")) and float(op.attr("str_value")) != op.attr("value", 0)


@pir_fault("strided_slice", "shape error")
def pir_strided_slice_keeps_axes(op: Site, check: FailedCheck) -> bool:
    """The translator drops `decrease_axis`, so those axes stay in the result with size 1."""
    return bool(op.attr("decrease_axis"))


@pir_fault("transpose", "error")
def pir_cannot_translate_transpose(op: Site, check: FailedCheck) -> bool:
    """The translator takes the old transpose for the new IR's op of that name, and does not find its input."""
    return "Input x not found when parsing op transpose" in check.failure.message


@fault("dequantize_linear", "pir", "error", paddle=PADDLE_3)
def pir_leaves_weight_quantised(op: Site, check: FailedCheck) -> bool:
    """A pass removes the dequantisation of an INT8 weight, and the layer's float kernel then refuses the integers."""
    refusals = ("does not match the type of data (int8)", "kernel output args (0) defs")
    return op.is_weight("X") and op.dtype() == "int8" and any(words in check.failure.message for words in refusals)


@pir_fault("elementwise_pow", "shape value error")
def pir_pow_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The translator applies `axis` for the other elementwise ops, but aligns a power's operands at the end."""
    return 0 <= op.attr("axis", -1) < op.rank("X") - op.rank("Y")


@pir_fault("fill_constant", "error")
def pir_shape_list_of_mixed_ranks(op: Site, check: FailedCheck) -> bool:
    """A list of sizes may mix shapes [] and [1]. The translator concatenates them as they are, which fails."""
    ranks = {len(op.layout(name)[0]) for name in op.op.inputs.get("ShapeTensorList", ())}
    return ranks == {0, 1} and "is expected to be equal" in check.failure.message


@pir_fault("one_hot_v2", "dtype error")
def pir_one_hot_ignores_dtype(op: Site, check: FailedCheck) -> bool:
    """The new IR's one_hot has no `dtype` and gives float32, and the translator adds no cast."""
    return op.dtype("Out") != "float32"


@fault("batch_norm", "pir", "value", paddle=PADDLE_3, side="reference")
def pir_batch_norm_bias_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Without Scale, plain Paddle also multiplies by Bias. The new IR runs another kernel, which is right."""
    return batch_norm_infer_takes_bias_for_scale(op, check)


@pir_fault("reduce_all reduce_any", "error")
def pir_truth_of_floats_is_read_as_float(op: Site, check: FailedCheck) -> bool:
    """Of floats these give bool but declare float32, so the next op gets a kernel that refuses the bool, or none."""
    is_refused = "(bool)" in check.failure.message or "kernel output args (0) defs" in check.failure.message
    return op.dtype() != "bool" and bool(op.consumers()) and is_refused
