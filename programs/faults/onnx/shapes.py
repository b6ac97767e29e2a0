"""Faults of the export to ONNX in the ops that make, move and pick elements."""

from __future__ import annotations

import math

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..pir import translation as pir
from .export import EXPORTED, WRONG_GRAPH


@fault("concat", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_concat_ignores_fed_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 does not read an axis from a feed or a weight, and writes stale memory in its place."""
    return op.has("AxisTensor")


@fault("expand_as_v2", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_expand_as_keeps_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The export expands to the attribute target_shape, -1s and all, and not to the shape of Y."""
    return -1 in op.attr("target_shape", [])


@fault("fill_any_like", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_fill_like_makes_scalar_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export expands a value of shape [1], so a 0-D input gives that shape."""
    return op.rank() == 0 and (check.failure.kind != "value" or bool(op.consumers()))


@fault("fill_constant", "onnxruntime", "value", paddle=PADDLE_2)
def onnx_fill_constant_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """With a shape in a tensor the export fills with `value`, though str_value overrides it."""
    return pir.pir_fill_ignores_str_value(op, check) and (op.has("ShapeTensor") or op.has("ShapeTensorList"))


@fault("gather", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_gather_keeps_index_column(op: Site, check: FailedCheck) -> bool:
    """Paddle reads an index of shape [n, 1] as [n]. The export does so only for a positive axis."""
    return op.rank("Index") == 2 and (op.has("Axis") or op.attr("axis", 0) <= 0)


@fault("lookup_table", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_lookup_table_keeps_id_column(op: Site, check: FailedCheck) -> bool:
    """The old lookup_table drops the last dimension of its ids, and the export keeps it."""
    return check.failure.kind != "value" or bool(op.consumers())


@fault("lookup_table lookup_table_v2", EXPORTED, "error crash", paddle=BOTH)
def onnx_padding_row_of_dynamic_table(op: Site, check: FailedCheck) -> bool:
    """To blank the padding row the export sizes a constant by the table's declared shape, which may hold -1."""
    return op.attr("padding_idx", -1) != -1 and check.variant.dynamic_shape and not op.is_weight("W")


@fault("one_hot_v2", "onnxruntime", "error", paddle=BOTH)
def onnx_one_hot_of_scalar(op: Site, check: FailedCheck) -> bool:
    """ONNX's OneHot takes no 0-D index, and the export hands it one."""
    return op.rank() == 0


@fault("pad3d", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_pad3d_loses_value(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores the padding value as a double, which Paddle2ONNX 2.1 does not read."""
    return op.attr("mode", "constant") == "constant"


@fault("roll", "onnxruntime", "value", paddle=BOTH)
def onnx_roll_does_not_wrap(op: Site, check: FailedCheck) -> bool:
    """The export slices at the shift without taking it modulo the size, so a longer shift moves nothing."""
    sizes = [op.shape()[axis] for axis in op.attr("axis", [])] or [math.prod(op.shape())]
    return any(abs(shift) > size for shift, size in zip(op.attr("shifts", []), sizes))


@fault("roll", EXPORTED, "value error crash", paddle=BOTH)
def onnx_roll_ignores_shifts_tensor(op: Site, check: FailedCheck) -> bool:
    """The export reads only the attribute `shifts`, and with none it writes no output at all."""
    return op.has("ShiftsTensor")


@fault("roll", EXPORTED, "error", paddle=BOTH)
def onnx_flat_roll_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """With no axis the export reshapes back to the declared shape, which may hold more than one -1."""
    return not op.attr("axis") and op.rank() > 1 and check.variant.dynamic_shape


@fault("scatter", "onnxruntime", "value", paddle=BOTH)
def onnx_scatter_skips_zero_sums(op: Site, check: FailedCheck) -> bool:
    """Without overwrite, the export keeps the old element wherever the updates add up to 0."""
    return not op.attr("overwrite", True) and (
        bool(op.consumers()) or "expected 0" in check.failure.message.replace("-0", "0")
    )


def _bounds(op: Site, name: str) -> list[int] | None:
    """The starts, ends, strides or steps of a slice, or None where an earlier op computes them."""
    slot = f"{name.title()}Tensor"
    names = op.op.inputs.get(slot) or op.op.inputs.get(f"{slot}List")
    if not names:
        return op.attr(name, [])
    if any(name not in op.program.tensors for name in names):
        return None
    return [int(value) for name in names for value in op.program.tensors[name].data.ravel()]


@fault("set_value", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_set_value_does_not_normalise_bounds(op: Site, check: FailedCheck) -> bool:
    """The export counts from start to end as they are written, which is wrong for negative or too large bounds."""
    starts, ends, steps = (_bounds(op, name) for name in ("starts", "ends", "steps"))
    if starts is None or ends is None or steps is None:
        return True
    sizes = [op.shape("Input")[axis] for axis in op.attr("axes", [])]
    return min([0, *starts, *ends, *steps]) < 0 or any(start >= size for start, size in zip(starts, sizes))


@fault("strided_slice", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2, side="convention")
def onnx_reverse_slice_stops_at_minus_one(op: Site, check: FailedCheck) -> bool:
    """Under a negative stride Paddle reads the end -1 as "past the first element", and ONNX as the last element."""
    ends, strides = _bounds(op, "ends"), _bounds(op, "strides")
    return ends is None or strides is None or any(end == -1 and stride < 0 for end, stride in zip(ends, strides))


@fault("strided_slice", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_strided_slice_keeps_decreased_axes(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops decrease_axis, so the export keeps those dimensions."""
    return bool(op.attr("decrease_axis")) and (check.failure.kind != "value" or bool(op.consumers()))


@fault("squeeze2", EXPORTED, "error", paddle=BOTH)
def onnx_squeezes_axis_that_is_not_one(op: Site, check: FailedCheck) -> bool:
    """Paddle passes over a listed axis whose size is not 1. The export squeezes it, and the model is invalid."""
    return op.rank() > 0 and any(op.shape()[axis] != 1 for axis in op.attr("axes", []))


@fault("unsqueeze2", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_unsqueezes_all_axes_at_once(op: Site, check: FailedCheck) -> bool:
    """Paddle inserts the axes one by one, and ONNX reads them as places in the result.
    The two are alike only where the axes ascend and no later one moves a negative one."""
    axes = _bounds(op, "axes")
    if axes is None:
        return True
    places = [axis if axis >= 0 else axis + op.rank() + index + 1 for index, axis in enumerate(axes)]
    return places != sorted(set(places)) or min(axes[:-1], default=0) < 0


@fault("unsqueeze2", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2)
def onnx_unsqueeze_ignores_axes_list(op: Site, check: FailedCheck) -> bool:
    """With the axes in a list of tensors, Paddle2ONNX 1.3 writes an Identity."""
    return op.has("AxesTensorList") and not op.attr("axes")


@fault("tile", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_tile_needs_equal_ranks(op: Site, check: FailedCheck) -> bool:
    """ONNX's Tile wants one count for each dimension, and the export pads only counts that are too few and constant."""
    if op.has("RepeatTimes"):
        return op.shape("RepeatTimes") != (op.rank(),)
    if op.has("repeat_times_tensor"):
        return len(op.op.inputs["repeat_times_tensor"]) != op.rank()
    return op.rank() == 0 or len(op.attr("repeat_times", [])) > op.rank()


@fault("transpose2", "onnxruntime", "error", paddle=BOTH)
def onnx_transpose_keeps_negative_axes(op: Site, check: FailedCheck) -> bool:
    """ONNX's Transpose takes no negative axis, and the export does not count them from the end."""
    return min(op.attr("axis", []), default=0) < 0


@fault("unbind", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2)
def onnx_unbind_renames_outputs(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 gives the pieces one name before and after their squeeze, and then renames the outputs."""
    return check.failure.signature == "outputs"


@fault("fill_constant", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_fill_from_tensor_is_never_scalar(op: Site, check: FailedCheck) -> bool:
    """The export adds ValueTensor to zeros, so its shape [1] shows where the output should be 0-D."""
    return op.has("ValueTensor") and op.rank("Out") < op.rank("ValueTensor")


@fault("flip", EXPORTED, "error crash", paddle=BOTH)
def onnx_flip_of_no_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle copies the input where no axis is listed, and Paddle2ONNX writes no output at all."""
    return not op.attr("axis")


@fault("range", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_range_of_fed_floats(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails an assertion of its own on a Range of floats whose bounds are not constants."""
    return op.dtype("Start") == "float32" and "Internal Error" in check.failure.message


@fault("split", "onnxruntime", WRONG_GRAPH, paddle=PADDLE_2)
def onnx_even_split_ignores_axis_tensor(op: Site, check: FailedCheck) -> bool:
    """At opset 18 the export of an even split takes the axis from the attribute, though AxisTensor overrides it."""
    return op.has("AxisTensor") and not op.attr("sections") and (check.variant.opset or 0) >= 18


@fault("split", "onnxruntime", "value", paddle=BOTH, side="reference")
def onnx_split_at_negative_axis_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel does not count a negative axis from the end, and cuts the flat memory instead."""
    axes = _bounds(op, "axis") if op.has("AxisTensor") else [op.attr("axis", 0)]
    return axes is None or min(axes) < 0


@fault("strided_slice", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2, side="convention")
def onnx_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """With every axis decreased Paddle 2.6 still gives the shape [1], and the export can give a 0-D tensor."""
    return len(op.attr("decrease_axis", [])) == op.rank("Input") and check.failure.kind != "value"


@fault("fill_constant", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_translated_fill_ignores_str_value(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR fills with `value`, though str_value overrides it."""
    return pir.pir_fill_ignores_str_value(op, check)


@fault("slice", EXPORTED, WRONG_GRAPH, paddle=BOTH, side="reference")
def onnx_slice_at_negative_axis_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel passes over a negative axis, and the export counts it from the end."""
    return min(op.attr("axes", []), default=0) < 0


@fault("set_value", EXPORTED, "crash", paddle=PADDLE_2)
def onnx_set_value_needs_old_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 looks for fp32_values and the like, which `values` has replaced, and aborts."""
    return not op.has("ValueTensor") and "Cannot found attribute" in check.failure.message


@fault("split", EXPORTED, "error", paddle=BOTH)
def onnx_split_keeps_unknown_section(op: Site, check: FailedCheck) -> bool:
    """A section of -1 in a tensor means the rest. The export passes it on, and ONNX's Split takes none."""
    sections = _bounds(op, "sections")
    return op.has("SectionsTensorList") and (sections is None or -1 in sections)


@fault("stack", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_stack_of_single_elements_is_flat(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 joins inputs of shape [1] without giving them the new axis."""
    return op.shape() == (1,) and (check.failure.kind != "value" or bool(op.consumers()))


@fault("fill_constant", "onnxruntime", "error", paddle=PADDLE_2)
def onnx_fill_from_tensor_mixes_types(op: Site, check: FailedCheck) -> bool:
    """The export adds ValueTensor to zeros without a cast, which is invalid for booleans or for another dtype."""
    return op.has("ValueTensor") and (op.dtype("ValueTensor") == "bool" or op.dtype("ValueTensor") != op.dtype("Out"))


@fault("fill_constant", "onnxruntime", "value", paddle=PADDLE_2)
def onnx_fill_adds_value_to_tensor(op: Site, check: FailedCheck) -> bool:
    """With a shape in a tensor the export fills with `value`, and then adds the ValueTensor that should override it."""
    has_shape = op.has("ShapeTensor") or op.has("ShapeTensorList")
    return has_shape and op.has("ValueTensor") and op.attr("value", 0) != 0


@fault("reshape2 unsqueeze2 squeeze2 flatten_contiguous_range", "onnxruntime", "error", paddle=PADDLE_2)
def onnx_merged_reshapes_lose_a_size(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime merges a chain of reshapes into one by their inferred shapes, which here do not fit the input."""
    return check.variant.dynamic_shape and "_new_reshape" in check.failure.message


@fault("expand_v2", EXPORTED, f"{WRONG_GRAPH} crash", paddle=PADDLE_3)
def onnx_expand_reads_first_listed_size(op: Site, check: FailedCheck) -> bool:
    """Of a list of sizes in tensors, Paddle2ONNX 2.1 reads only the first, or dies."""
    return len(op.op.inputs.get("expand_shapes_tensor", ())) > 1 and not op.has("Shape")


@fault("squeeze2", "tensorrt-onnx", "shape error", paddle=PADDLE_3)
def rtx_squeeze_leaves_a_vector(op: Site, check: FailedCheck) -> bool:
    """With no axes named, a vector of one element squeezes to a 0-D tensor. TensorRT-RTX leaves it as it is."""
    return op.shape() == (1,) and not op.attr("axes")


@fault("assign", EXPORTED, WRONG_GRAPH, paddle=PADDLE_3)
def onnx_assign_makes_boolean_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export copies booleans by adding a zero of shape [1], so a 0-D input comes out with that shape."""
    return op.rank() == 0 and op.dtype() == "bool"


@fault("stack", EXPORTED, "crash", paddle=PADDLE_3)
def onnx_stack_of_single_elements_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 takes inputs of shape [1] for scalars, and then aborts on an axis of -2."""
    return op.shape() == (1,) and "axes should >= 0" in check.failure.message
