"""Faults of the translation into Paddle 3's new IR, and of the passes that run on it without oneDNN too."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Operands, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .. import PADDLE_3, fault
from ..conditions import ARITHMETIC, is_folded, runs_infer_kernel
from ..passes.patterns import MISALIGNED
from ..reference.definitions import as_defined

_PIR = "pir pir-onednn"
_NO_KERNEL = r"kernel output args \(0\) defs"
_REDUCTIONS = "reduce_sum reduce_mean reduce_max reduce_min reduce_prod reduce_all reduce_any"


@fault(_REDUCTIONS, _PIR, "shape", paddle=PADDLE_3, instead=lambda op, check: changed(op, reduce_all=False))
def pir_drops_reduce_all(op: Site, check: FailedCheck) -> bool:
    """The translator drops `reduce_all`, so only the axes in `dim` are reduced instead of all."""
    return op.attr("reduce_all") and 0 < len(op.attr("dim", [0])) < op.rank()


@fault(
    ARITHMETIC,
    _PIR,
    "shape value error",
    paddle=PADDLE_3,
    says=MISALIGNED,
    instead=lambda op, check: changed(op, axis=-1),
)
def pir_axis_assumes_smaller_y(op: Site, check: FailedCheck) -> bool:
    """The translator drops `axis` where X is the operand of lower rank, and so aligns the two at the end."""
    return 0 <= op.attr("axis", -1) < op.rank("Y") - op.rank("X")


@fault("mul", _PIR, "error", paddle=PADDLE_3, says="ReshapeOp")
def pir_mul_of_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The translator reshapes the operands and the product by their declared shapes, which fails on their -1s."""
    return check.variant.dynamic_shape


@fault("pow", _PIR, "value", paddle=PADDLE_3, instead=lambda op, check: changed(op, "FactorTensor"))
def pir_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The translator reads `factor` even where FactorTensor overrules it."""
    return op.has("FactorTensor")


@fault("scale", _PIR, "value", paddle=PADDLE_3, instead=lambda op, check: changed(op, "BiasTensor"))
def pir_scale_ignores_bias_tensor(op: Site, check: FailedCheck) -> bool:
    """The translator reads `bias` even where BiasTensor overrules it."""
    return op.has("BiasTensor")


@fault(
    "fill_constant fill_constant_batch_size_like",
    _PIR,
    "value",
    paddle=PADDLE_3,
    instead=lambda op, check: changed(op, str_value=""),
)
def pir_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The translator reads `value` even where `str_value` overrules it."""
    return bool(op.attr("str_value")) and float(op.attr("str_value")) != op.attr("value", 0)


@fault("strided_slice", _PIR, "shape", paddle=PADDLE_3, instead=lambda op, check: changed(op, decrease_axis=[]))
def pir_strided_slice_keeps_axes(op: Site, check: FailedCheck) -> bool:
    """The translator drops `decrease_axis`, so those axes stay in the result with size 1."""
    return bool(op.attr("decrease_axis"))


@fault("transpose", _PIR, "error", paddle=PADDLE_3, says="Input x not found when parsing op transpose")
def pir_cannot_translate_transpose(op: Site, check: FailedCheck) -> bool:
    """The translator takes every old transpose for the new IR's op of that name, and does not find its input."""
    return True


@fault(
    "dequantize_linear", "pir", "error", paddle=PADDLE_3, says=rf"does not match the type of data \(int8\)|{_NO_KERNEL}"
)
def pir_leaves_weight_quantised(op: Site, check: FailedCheck) -> bool:
    """A pass removes the dequantisation of an INT8 weight, and the layer's float kernel then refuses the integers."""
    return op.is_weight("X") and op.dtype() == "int8"


@fault("dequantize_linear", _PIR, "value", paddle=PADDLE_3, instead=lambda op, check: computing(op, Operands.array))
def pir_drops_scale_of_float_levels(op: Site, check: FailedCheck) -> bool:
    """A pass removes the dequantisation of a weight whose levels are stored as floats, and never scales them."""
    return op.is_weight("X") and op.dtype() == "float32"


@fault(
    "elementwise_pow",
    _PIR,
    "shape value error",
    paddle=PADDLE_3,
    says=MISALIGNED,
    instead=lambda op, check: changed(op, axis=-1),
)
def pir_pow_ignores_axis(op: Site, check: FailedCheck) -> bool:
    """The translator applies `axis` for the other elementwise ops, but aligns a power's operands at the end."""
    return 0 <= op.attr("axis", -1) < op.rank("X") - op.rank("Y")


@fault(
    "fill_constant",
    _PIR,
    "error",
    paddle=PADDLE_3,
    says=r"The shape of input\[0\] and input\[\d+\] is expected to be equal",
)
def pir_shape_list_of_mixed_ranks(op: Site, check: FailedCheck) -> bool:
    """A list of sizes may mix shapes [] and [1]. The translator concatenates them as they are, which fails."""
    return {len(op.layout(name)[0]) for name in op.op.inputs.get("ShapeTensorList", ())} == {0, 1}


@fault(
    "one_hot_v2", _PIR, "dtype", paddle=PADDLE_3, instead=lambda op, check: changed(op, dtype=DTYPE_CODES["float32"])
)
def pir_one_hot_ignores_dtype(op: Site, check: FailedCheck) -> bool:
    """The new IR's one_hot has no `dtype` and gives float32, and the translator adds no cast."""
    return op.dtype("Out") != "float32"


@fault("reduce_all reduce_any", _PIR, "error", paddle=PADDLE_3, says=rf"\(bool\)|{_NO_KERNEL}")
def pir_truth_of_floats_is_read_as_float(op: Site, check: FailedCheck) -> bool:
    """Of floats these give bool but declare float32, so the next op gets a kernel that refuses the bool, or none.
    Constant folding refuses it too."""
    return op.dtype() != "bool" and bool(op.consumers() or is_folded(op, op.name()))


@fault("batch_norm", "pir-onednn", "value", paddle=PADDLE_3, side="reference", instead=as_defined)
def batch_norm_infer_takes_bias_for_scale(op: Site, check: FailedCheck) -> bool:
    """Without Scale, the kernel that `is_test` selects also multiplies by Bias. PIR runs another, which is right."""
    return runs_infer_kernel(op) and op.has("Bias") and not op.has("Scale")


@fault("batch_norm", "pir", "value", paddle=PADDLE_3, side="reference", instead=as_defined)
def pir_batch_norm_bias_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Without Scale, plain Paddle also multiplies by Bias. The new IR runs another kernel, which is right."""
    return batch_norm_infer_takes_bias_for_scale(op, check)


@fault(
    "cumsum",
    _PIR,
    "value",
    paddle=PADDLE_3,
    instead=lambda op, check: computing(op, lambda op: np.zeros_like(op.result())),
)
def pir_exclusive_cumsum_runs_in_place(op: Site, check: FailedCheck) -> list[Site]:
    """An exclusive cumsum of an intermediate runs in place, overwrites each element before it adds it, and gives 0."""
    maker = op.producer()
    return [maker] if maker and op.attr("exclusive") else []
