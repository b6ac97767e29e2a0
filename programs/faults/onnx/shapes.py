"""Faults of the export to ONNX in the ops that make tensors and change their shapes."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands, Results, skipped
from autoscan.faults.rule import FailedCheck, Rewriter
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .rewriters import EXPORTED, actual_like, calculating, defined, first_defined, giving, integers, reshaped, without
from .words import SQUEEZES_MORE, at_node, either, mixed_dtypes, wrong_dtype


def _joined_along(axis: int) -> Rewriter:
    return giving(lambda op: np.concatenate(op.arrays(), axis))


@fault(
    "concat",
    EXPORTED,
    "value shape error",
    paddle=PADDLE_3,
    says=either(
        at_node("Concat", "axis|Can't merge shape info|must have the same dimensions"), "Axis must be in the range"
    ),
    instead=[_joined_along(axis) for axis in range(6)],
)
def onnx_concat_ignores_fed_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 does not read an axis from a feed or a weight, and writes stale memory in its place."""
    return op.has("AxisTensor")


@giving
def _expanded_where_known(op: Operands) -> np.ndarray:
    return op.array() * np.ones([max(size, 1) for size in op.attr("target_shape")], op.dtype())


@fault("expand_as_v2", EXPORTED, "shape error", paddle=BOTH, says=at_node("Expand", ""), instead=_expanded_where_known)
def onnx_expand_as_keeps_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The export expands to the attribute target_shape, -1s and all, and not to the shape of Y."""
    return -1 in op.attr("target_shape", [])


@fault("fill_any_like", EXPORTED, "shape", paddle=PADDLE_3, instead=reshaped(1))
def onnx_fill_like_makes_scalar_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export expands a value of shape [1], so a 0-D input gives that shape."""
    return op.rank() == 0


def _has_other_str_value(op: Site) -> bool:
    return bool(op.attr("str_value")) and float(op.attr("str_value")) != op.attr("value", 0)


@fault("fill_constant", "onnxruntime", "value", paddle=PADDLE_2, instead=without("str_value"))
def onnx_fill_constant_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """With a shape in a tensor the export fills with `value`, though str_value overrides it."""
    return _has_other_str_value(op) and (op.has("ShapeTensor") or op.has("ShapeTensorList"))


@giving
def _padded_with_stale_value(op: Operands) -> np.ndarray:
    is_padding = first_defined(op, X=np.zeros(op.shape(), "float32"), value=1.0) == 1
    return np.where(is_padding, actual_like(op, is_padding)[is_padding][0], op.result())


@fault("pad3d", "onnxruntime", "value", paddle=PADDLE_3, instead=(_padded_with_stale_value, without(value=0.0)))
def onnx_pad3d_loses_value(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores the padding value as a double, which Paddle2ONNX 2.1 does not read."""
    return op.attr("mode", "constant") == "constant"


@fault("squeeze2", EXPORTED, "error", paddle=BOTH, says=SQUEEZES_MORE)
def onnx_squeezes_axis_that_is_not_one(op: Site, check: FailedCheck) -> bool:
    """Paddle passes over a listed axis whose size is not 1. The export squeezes it, and the model is invalid."""
    return op.rank() > 0 and any(op.shape()[axis] != 1 for axis in op.attr("axes", []))


def _places(axes: list[int], rank: int) -> list[int]:
    """Where Paddle inserts each axis, in the shape that the earlier ones have made."""
    return [axis if axis >= 0 else axis + rank + index + 1 for index, axis in enumerate(axes)]


@fault(
    "unsqueeze2",
    EXPORTED,
    "shape error",
    paddle=BOTH,
    says=at_node("Unsqueeze", "more than once|duplicate"),
    instead=(
        giving(lambda op: np.expand_dims(op.array(), _places(integers(op, "axes") or [], op.rank()))),
        giving(lambda op: np.expand_dims(op.array(), integers(op, "axes") or [])),
    ),
)
def onnx_unsqueezes_all_axes_at_once(op: Site, check: FailedCheck) -> bool:
    """Paddle inserts the axes one by one, and ONNX reads them as places in the result.
    The two are alike only where the axes ascend and no later one moves a negative one."""
    if (axes := integers(op, "axes")) is None:
        return True
    places = _places(axes, op.rank())
    return places != sorted(set(places)) or min(axes[:-1], default=0) < 0


@fault("unsqueeze2", EXPORTED, "shape", paddle=PADDLE_2, instead=lambda op, check: skipped(op))
def onnx_unsqueeze_ignores_axes_list(op: Site, check: FailedCheck) -> bool:
    """With the axes in a list of tensors, Paddle2ONNX 1.3 writes an Identity."""
    return op.has("AxesTensorList") and not op.attr("axes")


@fault(
    "tile",
    EXPORTED,
    "error",
    paddle=BOTH,
    says=at_node("Tile", "'[Rr]epeats?' input|mismatch in number of dimensions|must be conformable|params.size.nbDims"),
)
def onnx_tile_needs_equal_ranks(op: Site, check: FailedCheck) -> bool:
    """ONNX's Tile wants one count for each dimension, and the export pads only counts that are too few and constant."""
    if op.has("RepeatTimes"):
        return op.shape("RepeatTimes") != (op.rank(),)
    if op.has("repeat_times_tensor"):
        return len(op.op.inputs["repeat_times_tensor"]) != op.rank()
    return op.rank() == 0 or len(op.attr("repeat_times", [])) > op.rank()


@fault(
    "transpose2",
    "onnxruntime",
    "error",
    paddle=BOTH,
    says="Invalid attribute perm|Attribute perm of Transpose has an invalid value",
)
def onnx_transpose_keeps_negative_axes(op: Site, check: FailedCheck) -> bool:
    """ONNX's Transpose takes no negative axis, and the export does not count them from the end."""
    return min(op.attr("axis", []), default=0) < 0


@fault("unbind", EXPORTED, "shape", paddle=PADDLE_2, says="the outputs are")
def onnx_unbind_renames_outputs(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 gives the pieces one name before and after their squeeze, and then renames the outputs."""
    return not set(op.op.output_names).isdisjoint(op.program.outputs)


@fault("fill_constant", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_fill_from_tensor_is_never_scalar(op: Site, check: FailedCheck) -> bool:
    """The export adds ValueTensor to zeros, so its shape [1] shows where the output should be 0-D."""
    return op.has("ValueTensor") and op.rank("Out") < op.rank("ValueTensor")


@fault("range", "tensorrt-onnx", "error", paddle=BOTH, says=at_node("Range", "Internal Error"))
def rtx_range_of_fed_floats(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails an assertion of its own on a Range of floats whose bounds are not constants."""
    return op.dtype("Start") == "float32"


@giving
def _split_along_attribute(op: Operands) -> Results:
    """ONNX lets the last piece be shorter."""
    axis, count = op.attr("axis", 0), len(op.op.outputs["Out"])
    return {"Out": np.split(op.array(), np.arange(1, count) * math.ceil(op.shape()[axis] / count), axis)}


@fault(
    "split",
    "onnxruntime",
    "shape error",
    paddle=PADDLE_2,
    says=at_node("Split", "num_outputs|[Ss]plit"),
    instead=_split_along_attribute,
)
def onnx_even_split_ignores_axis_tensor(op: Site, check: FailedCheck) -> bool:
    """At opset 18 the export of an even split takes the axis from the attribute, though AxisTensor overrides it."""
    return op.has("AxisTensor") and not op.attr("sections") and (check.variant.opset or 0) >= 18


@fault("split", "onnxruntime", "value", paddle=BOTH, side="reference", instead=giving(defined))
def onnx_split_at_negative_axis_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel does not count a negative axis from the end, and cuts the flat memory instead."""
    axes = integers(op, "axis") if op.has("AxisTensor") else [op.attr("axis", 0)]
    return axes is None or min(axes) < 0


@fault("fill_constant", "onnxruntime", "value", paddle=PADDLE_3, instead=without("str_value"))
def onnx_translated_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR fills with `value`, though str_value overrides it."""
    return _has_other_str_value(op)


@fault(
    "split",
    EXPORTED,
    "error",
    paddle=BOTH,
    says=at_node("Split", "must be >= 0|must be non-negative|Mismatch between the sum|negative"),
)
def onnx_split_keeps_unknown_section(op: Site, check: FailedCheck) -> bool:
    """A section of -1 in a tensor means the rest. The export passes it on, and ONNX's Split takes none."""
    sections = integers(op, "sections")
    return op.has("SectionsTensorList") and (sections is None or -1 in sections)


@fault("stack", EXPORTED, "shape", paddle=PADDLE_3, instead=reshaped(-1))
def onnx_stack_of_single_elements_is_flat(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 joins inputs of shape [1] without giving them the new axis."""
    return op.shape() == (1,)


@fault(
    "fill_constant",
    "onnxruntime",
    "error",
    paddle=PADDLE_2,
    says=either(wrong_dtype("Add", "bool"), mixed_dtypes("Add")),
)
def onnx_fill_from_tensor_mixes_types(op: Site, check: FailedCheck) -> bool:
    """The export adds ValueTensor to zeros without a cast, which is invalid for booleans or for another dtype."""
    return op.has("ValueTensor") and (op.dtype("ValueTensor") == "bool" or op.dtype("ValueTensor") != op.dtype("Out"))


@fault(
    "fill_constant",
    "onnxruntime",
    "value",
    paddle=PADDLE_2,
    instead=calculating(lambda op: op.result() + op.attr("value")),
)
def onnx_fill_adds_value_to_tensor(op: Site, check: FailedCheck) -> bool:
    """With a shape in a tensor the export fills with `value`, and then adds the ValueTensor that should override it."""
    has_shape = op.has("ShapeTensor") or op.has("ShapeTensorList")
    return has_shape and op.has("ValueTensor") and op.attr("value", 0) != 0


_RESHAPES = "reshape2 unsqueeze2 squeeze2 flatten_contiguous_range"


@fault(_RESHAPES, "onnxruntime", "error", paddle=PADDLE_2, says="_new_reshape")
def onnx_merged_reshapes_lose_a_size(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime merges a chain of reshapes into one by their inferred shapes, which here do not fit the input."""
    return check.variant.dynamic_shape and any(reader.type in _RESHAPES.split() for reader in op.consumers())


@giving
def _expanded_to_first_size(op: Operands) -> np.ndarray:
    return np.broadcast_to(op.array(), np.maximum(op.shape() or (1,), op.array("expand_shapes_tensor").item()))


@fault(
    "expand_v2",
    EXPORTED,
    "shape error crash",
    paddle=PADDLE_3,
    says=either(at_node("Expand Max", ""), r"SIGSEGV[\s\S]*Start export pd_op\.expand, op_id: \d+\s*-{9}"),
    instead=_expanded_to_first_size,
)
def onnx_expand_reads_first_listed_size(op: Site, check: FailedCheck) -> bool:
    """Of a list of sizes in tensors, Paddle2ONNX 2.1 takes the first for every axis, or dies."""
    count = len(op.op.inputs.get("expand_shapes_tensor", ()))
    return count > 0 and not op.has("Shape") and (count > 1 or op.rank("expand_shapes_tensor") == 0)


@fault("squeeze2", "tensorrt-onnx", "shape", paddle=PADDLE_3, instead=lambda op, check: skipped(op))
def rtx_squeeze_leaves_a_vector(op: Site, check: FailedCheck) -> bool:
    """With no axes named, every axis of size 1 goes. TensorRT-RTX leaves the input as it is."""
    return 1 in op.shape() and not op.attr("axes")


@fault("assign", EXPORTED, "shape", paddle=PADDLE_3, instead=reshaped(1))
def onnx_assign_makes_boolean_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export copies booleans by adding a zero of shape [1], so a 0-D input comes out with that shape."""
    return op.rank() == 0 and op.dtype() == "bool"


@fault("stack", EXPORTED, "crash", paddle=PADDLE_3, says="Unsqueeze All the elements in axes should >= 0")
def onnx_stack_of_single_elements_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 takes inputs of shape [1] for scalars, and then aborts on an axis of -2."""
    return op.shape() == (1,) and op.attr("axis", 0) == -2


@fault("stack", "onnxruntime", "error", paddle=PADDLE_3, says=at_node("Unsqueeze", "Unexpected axis value"))
def onnx_stack_of_single_elements_lacks_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 takes inputs of shape [1] for scalars, which have no axis 1 to be stacked along."""
    return op.shape() == (1,) and op.attr("axis", 0) == 1
