"""Faults of Paddle's TensorRT converters for the ops that reshape, slice, join, index and fill."""

from __future__ import annotations

import re

from autoscan.faults.rule import FailedCheck
from autoscan.oracle.failure import DAMAGED_HEAP
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from ..conditions import folded_inputs, given_integers, may_move, shortest_axes
from .nn import FAILS, GOES_WRONG, TRT, engine_fault

_UNKNOWN_SIZE = re.compile(r"shape of trt subgraph is \[[^]]*-1")


def _is_static(check: FailedCheck) -> bool:
    return not check.variant.dynamic_shape


def _has_tensor(op: Site, bound: str) -> bool:
    return op.has(f"{bound}Tensor") or op.has(f"{bound}TensorList")


@engine_fault("concat split squeeze2 unsqueeze2 arg_max arg_min top_k_v2", TRT, GOES_WRONG)
def trt_batch_axis_counted_from_end(op: Site, check: FailedCheck) -> bool:
    """With static shapes the teller refuses axis 0, but takes the same axis when it is counted from the end."""
    if op.type == "unsqueeze2":
        is_batch = any(axis == -op.rank() - added for added, axis in enumerate(op.attr("axes", []), 1))
    else:
        is_batch = -op.rank() in op.attr("axes", [op.attr("axis", -1 if op.type == "top_k_v2" else 0)])
    return _is_static(check) and is_batch


@engine_fault("expand_v2 expand_as_v2 transpose transpose2 shape stack one_hot_v2", TRT, GOES_WRONG)
def trt_scalar_gains_an_axis(op: Site, check: FailedCheck) -> bool:
    """A scalar enters an engine with shape [1], which these converters take for its rank."""
    grows = op.type.startswith("expand") and (op.attr("shape") or op.attr("target_shape") or len(op.op.input_names) > 1)
    return op.rank("Input" if op.type == "shape" else "X") == 0 and not grows


@engine_fault("arg_max arg_min", TRT, "crash")
def trt_arg_max_leaves_two_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The converter drops the axis by a reshape with -1 for each moving size, and TensorRT allows only one."""
    rest = [size for axis, size in enumerate(op.shape()) if axis != op.attr("axis", -1) % op.rank()]
    return not _is_static(check) and not op.attr("keepdims") and sum(map(may_move, rest)) > 1


@engine_fault("arg_max arg_min", TRT, GOES_WRONG)
def trt_arg_max_of_vector(op: Site, check: FailedCheck) -> bool:
    """TensorRT's TopK needs two dimensions. top_k's converter adds one, and arg_max's does not."""
    return op.rank() <= 1 and op.attr("axis", -1) != 0


@engine_fault("concat", TRT, "crash")
def trt_cannot_concat_bool(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot join bool tensors along an axis that moves. The teller should leave that to Paddle."""
    sizes = [op.layout(name)[0][op.attr("axis", 0)] for name in op.op.inputs["X"]]
    return not _is_static(check) and op.dtype() == "bool" and any(map(may_move, sizes))


@engine_fault("concat", TRT, GOES_WRONG)
def trt_concat_drops_batch_of_weight(op: Site, check: FailedCheck) -> bool:
    """With static shapes a weight loses its first dimension, even where each item of the batch has its own row."""
    weights = [name for name in folded_inputs(op) if name in op.op.inputs["X"]]
    return _is_static(check) and any(op.layout(name)[0][0] > 1 for name in weights)


@engine_fault("concat", TRT, "crash")
def trt_static_concat_of_bool_weight(op: Site, check: FailedCheck) -> bool:
    """With an implicit batch TensorRT has no bool constants. The teller should leave such a weight to Paddle."""
    return _is_static(check) and op.dtype() == "bool" and bool(folded_inputs(op))


@engine_fault("split", TRT, GOES_WRONG)
def trt_split_takes_minus_one_as_length(op: Site, check: FailedCheck) -> bool:
    """A section of -1 goes to TensorRT as a size. It should be what the other sections leave."""
    return -1 in given_integers(op, "sections", "SectionsTensorList")


@engine_fault("unbind", TRT, "crash")
def trt_unbind_to_scalars(op: Site, check: FailedCheck) -> bool:
    """For a vector, the converter builds the shape of the results by joining no tensors."""
    return op.rank() == 1


@engine_fault("squeeze2", TRT, GOES_WRONG)
def trt_squeezes_axis_of_any_size(op: Site, check: FailedCheck) -> bool:
    """The converter removes every axis that is named. Paddle keeps one whose size is not 1."""
    return op.rank() > 0 and any(op.shape()[axis] != 1 for axis in op.attr("axes", []))


@engine_fault("squeeze2", TRT, GOES_WRONG)
def trt_squeeze_all_misses_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes and no axes, a batch of 1 is not squeezed. The teller should refuse it like axis 0."""
    return _is_static(check) and not op.attr("axes") and op.shape()[:1] == (1,)


@engine_fault("expand_as_v2", TRT, GOES_WRONG)
def trt_expand_as_reads_values_of_y(op: Site, check: FailedCheck) -> bool:
    """The converter takes Y's values for the target shape, where it should take Y's shape."""
    return op.has("Y")


@engine_fault("expand_v2", TRT, GOES_WRONG)
def trt_expand_miscounts_shape_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter takes the rank of the Shape tensor, always 1, for that of the result. It should take its length."""
    return op.has("Shape") and op.shape("Shape") != (1,)


@engine_fault("tile", TRT, GOES_WRONG)
def trt_tile_adds_no_axes(op: Site, check: FailedCheck) -> bool:
    """With more repeats than dimensions the input should gain leading axes, and the converter adds none."""
    return op.rank("Out") > max(op.rank(), 1)


@engine_fault("tile", TRT, "error")
def trt_tile_repeats_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes the converter raises on a repeat of the batch. The teller should leave it to Paddle."""
    repeats = op.attr("repeat_times", [])
    return _is_static(check) and len(repeats) == op.rank() > 0 and repeats[0] != 1


@engine_fault("pad", TRT, "crash")
def trt_pads_batch_of_matrix(op: Site, check: FailedCheck) -> bool:
    """With static shapes TensorRT's padding needs three dimensions beside the batch. The teller takes fewer."""
    return _is_static(check) and op.rank() in (2, 3)


@engine_fault("roll", TRT, "error")
def trt_roll_negative_axis(op: Site, check: FailedCheck) -> bool:
    """The converter raises on a negative axis, which it should count from the end."""
    return min(op.attr("axis", []), default=0) < 0


@engine_fault("roll", TRT, "error")
def trt_roll_without_axis(op: Site, check: FailedCheck) -> bool:
    """With no axis the converter makes no layer, and so no output. It should roll the flattened tensor."""
    return not op.attr("axis")


@engine_fault("roll", TRT, GOES_WRONG)
def trt_roll_ignores_shifts_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attribute, even an empty one, although ShiftsTensor overrules it."""
    return op.has("ShiftsTensor")


@engine_fault("index_select", TRT, "crash")
def trt_index_select_negative_dim(op: Site, check: FailedCheck) -> bool:
    """A negative dim goes to TensorRT as it is, and the build fails. It should be counted from the end."""
    return op.attr("dim", 0) < 0


@engine_fault("gather", TRT, GOES_WRONG)
def trt_gather_keeps_axis_of_scalar_index(op: Site, check: FailedCheck) -> bool:
    """A scalar index should remove the axis, and the converter leaves it there with size 1."""
    return op.rank("Index") == 0


@engine_fault("lookup_table lookup_table_v2", TRT, "value")
def trt_lookup_ignores_padding_idx(op: Site, check: FailedCheck) -> bool:
    """The id that equals padding_idx should give zeros, and gives the table's row."""
    ids, padding = op.values("Ids"), op.attr("padding_idx", -1)
    return padding != -1 and (ids is None or padding in ids)


@engine_fault("one_hot_v2", TRT, "error")
def trt_one_hot_needs_depth_slot(op: Site, check: FailedCheck) -> bool:
    """The converter raises when the optional depth_tensor slot is left out, rather than empty."""
    return "depth_tensor" not in op.op.inputs


@engine_fault("one_hot_v2", TRT, FAILS)
def trt_one_hot_repeats_name_of_depth(op: Site, check: FailedCheck) -> bool:
    """The converter gives the reshaped depth the name of depth_tensor, and TensorRT refuses two of one name."""
    return op.has("depth_tensor")


@engine_fault("top_k top_k_v2", TRT, GOES_WRONG)
def trt_top_k_ignores_k_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attribute k, although the input K overrules it."""
    return op.has("K") and given_integers(op, "k", "K") != [op.attr("k", 1)]


@engine_fault("slice", TRT, GOES_WRONG)
def trt_slice_takes_tensor_bounds_as_they_are(op: Site, check: FailedCheck) -> bool:
    """A start or an end in a tensor is neither counted from the end when negative, nor clipped to the axis."""
    for bound in ("Starts", "Ends") if not _is_static(check) else ():
        given = given_integers(op, bound.lower(), f"{bound}Tensor", f"{bound}TensorList")
        pairs = zip(given, shortest_axes(op, check))
        if _has_tensor(op, bound) and any(not 0 <= value <= size for value, size in pairs):
            return True
    return False


@engine_fault("strided_slice slice", TRT, GOES_WRONG)
def trt_slice_ignores_tensor_bounds(op: Site, check: FailedCheck) -> bool:
    """The converters read the attributes although tensors overrule them: strided_slice's always, and slice's with
    static shapes."""
    ignores = op.type == "strided_slice" or _is_static(check)
    return ignores and any(_has_tensor(op, bound) for bound in ("Starts", "Ends", "Strides"))


@engine_fault("strided_slice slice", TRT, GOES_WRONG)
def trt_slice_keeps_axis_beside_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes, a slice that drops every axis but the batch has shape [N, 1] instead of [N]."""
    return _is_static(check) and op.rank("Input") > 1 == op.rank("Out")


@engine_fault("strided_slice", TRT, GOES_WRONG)
def trt_strided_slice_of_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes the teller takes axis 0, which the engine does not have. slice's teller refuses it."""
    return _is_static(check) and 0 in op.attr("axes")


@engine_fault("strided_slice", TRT, GOES_WRONG)
def trt_strided_slice_backwards(op: Site, check: FailedCheck) -> bool:
    """A negative stride raises with static shapes. With dynamic ones, its end of -1 is taken for the last element,
    where it means past the first."""
    pairs = zip(op.attr("strides", []), op.attr("ends", []))
    return any(stride < 0 and (end == -1 or _is_static(check)) for stride, end in pairs)


@engine_fault("strided_slice", TRT, GOES_WRONG)
def trt_strided_slice_start_before_beginning(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes, a start further back than the axis is long stays negative. It should become 0."""
    pairs = zip(op.attr("starts", []), shortest_axes(op, check))
    return not _is_static(check) and any(start < -size for start, size in pairs)


@engine_fault("set_value", TRT, FAILS)
def trt_set_value_static(op: Site, check: FailedCheck) -> bool:
    """The teller takes the op with static shapes, for which the converter has no code."""
    return _is_static(check)


@engine_fault("set_value", TRT, FAILS)
def trt_set_value_needs_value_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads ValueTensor even when the values are in the attribute."""
    return not op.has("ValueTensor")


@engine_fault("set_value", TRT, GOES_WRONG)
def trt_set_value_knows_one_plain_window(op: Site, check: FailedCheck) -> bool:
    """The converter looks at the first axis alone, with bounds and a step that are not negative, and at a value of
    the window's own fixed shape. The teller takes every other use too."""
    if _is_static(check) or not op.has("ValueTensor"):
        return False
    axes, bounds = op.attr("axes"), [op.attr(name, []) for name in ("starts", "ends", "steps")]
    if len(axes) != 1 or not all(bounds) or min(map(min, bounds)) < 0:
        return True
    window, value = list(op.shape("Input")), op.shape("ValueTensor")
    window[axes[0]] = len(range(window[axes[0]])[slice(*(bound[0] for bound in bounds))])
    if op.attr("decrease_axes") and len(value) < len(window):
        del window[axes[0]]
    return list(value) != window or (not op.is_weight("ValueTensor") and any(map(may_move, value)))


@engine_fault("fill_any_like", TRT, "crash")
def trt_fills_bool_with_float(op: Site, check: FailedCheck) -> bool:
    """The teller takes a bool result, and the converter makes a float32 one that the engine cannot give as bool."""
    dtype = op.attr("dtype", -1)
    return dtype == DTYPE_CODES["bool"] or (dtype == -1 and op.dtype() == "bool")


@engine_fault("fill_constant_batch_size_like", TRT, "error")
def trt_batch_size_like_needs_float32(op: Site, check: FailedCheck) -> bool:
    """The teller checks that the input is float32, and the converter raises unless the result is."""
    return op.attr("dtype", DTYPE_CODES["float32"]) != DTYPE_CODES["float32"]


@engine_fault("fill_constant", TRT, GOES_WRONG)
def trt_constant_keeps_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes a constant that was not folded keeps its first dimension, which the other tensors lose."""
    return _is_static(check) and not op.op.input_names and len(op.attr("shape", [])) > 1


@engine_fault("range", TRT, FAILS)
def trt_range_of_fed_floats(op: Site, check: FailedCheck) -> bool:
    """The bounds decide a shape, and TensorRT wants such an input to be int32. The teller takes floats too."""
    return op.dtype("Start").startswith("float") and bool(op.fed_ranks())


@engine_fault("pad", TRT, "crash")
def trt_pad_needs_four_dimensions(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes the teller accepts lower ranks, but TensorRT's padding layer needs four dimensions."""
    return not _is_static(check) and op.rank() < 4 and "at least 4 dimensions" in check.failure.log


@engine_fault("pad", TRT, "crash")
def trt_pad_of_integers(op: Site, check: FailedCheck) -> bool:
    """TensorRT's padding layer takes only floats. The teller should leave integers to Paddle."""
    return "int" in op.dtype()


@engine_fault("tile", TRT, "value")
def trt_tile_scrambles_bools(op: Site, check: FailedCheck) -> bool:
    """TensorRT's wrapping slice, which the converter uses, gives wrong values for the repeats of a bool tensor."""
    return op.dtype() == "bool" and op.shape("Out") != op.shape()


@engine_fault("tile squeeze2 unsqueeze2 reshape2 transpose transpose2 slice strided_slice split", TRT, "crash")
def trt_static_moves_no_bools(op: Site, check: FailedCheck) -> bool:
    """With an implicit batch TensorRT has no kernel that moves bools. The teller should leave them to Paddle."""
    slot = "Input" if "slice" in op.type else "X"
    return _is_static(check) and op.dtype(slot) == "bool" and op.rank(slot) > 1


@engine_fault("reshape2", TRT, "crash")
def trt_cannot_reshape_some_bools(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes TensorRT finds no format for some reshapes of bools. The teller should refuse them."""
    return not _is_static(check) and op.dtype() == "bool" and "No supported formats for reshape" in check.failure.log


@engine_fault("slice strided_slice", TRT, "crash")
def trt_cannot_slice_some_bools(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes only TensorRT's graph compiler moves bools, and it refuses some slices along several axes.
    The teller should leave them to Paddle."""
    is_refused = op.dtype("Input") == "bool" and len(op.attr("axes")) > 1 and "[myelin" in check.failure.log
    return not _is_static(check) and is_refused


@engine_fault("reshape2 slice", TRT, "value")
def trt_misplaces_bools_of_moving_shape(op: Site, check: FailedCheck) -> bool:
    """Where two or more sizes of a bool tensor move, the engine can take its elements from the wrong places."""
    slot = "Input" if op.type == "slice" else "X"
    return not _is_static(check) and op.dtype(slot) == "bool" and sum(map(may_move, op.shape(slot))) > 1


@engine_fault("stack", TRT, "crash")
def trt_cannot_stack_bool(op: Site, check: FailedCheck) -> bool:
    """An assertion of TensorRT's builder fails when bool tensors are stacked. The teller should refuse them."""
    return not _is_static(check) and op.dtype() == "bool"


@engine_fault("top_k", TRT, "dtype")
def trt_top_k_indices_stay_int32(op: Site, check: FailedCheck) -> bool:
    """The indices are int64, but leave the engine as TensorRT's int32."""
    return check.failure.signature == "int64 as int32"


@engine_fault("top_k_v2 arg_max arg_min", TRT, "value")
def trt_top_k_along_early_axis(op: Site, check: FailedCheck) -> bool:
    """Along the fourth axis from the end of five, TensorRT's TopK writes only one item of the batch."""
    return op.rank() == 5 and op.attr("axis", -1) % 5 == 1


@engine_fault("top_k_v2 arg_max arg_min", TRT, "crash")
def trt_top_k_along_first_of_five(op: Site, check: FailedCheck) -> bool:
    """TensorRT's TopK reaches only the last four axes. The teller should refuse an earlier one."""
    return op.rank() == 5 and op.attr("axis", -1) % 5 == 0


@engine_fault("split", TRT, "value", side="reference")
def only_trt_splits_at_negative_axis(op: Site, check: FailedCheck) -> bool:
    """Given sections, the CPU kernel does not count a negative axis from the end, and cuts the flat memory."""
    return -op.rank() < op.attr("axis", 0) < 0 and not op.attr("num")


@engine_fault("strided_slice", TRT, "shape")
def trt_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """A slice that drops every axis has shape [1] in Paddle, and leaves the engine as a scalar."""
    return len(op.attr("decrease_axis", [])) == op.rank("Input")


@engine_fault("", TRT, "error")
def trt_static_engine_fed_unknown_size(op: Site, check: FailedCheck) -> bool:
    """With static shapes, a size that is known only at run time raises as its engine is built. The teller should
    leave the ops that read it to Paddle."""
    return _is_static(check) and _UNKNOWN_SIZE.search(check.failure.message) is not None


@engine_fault("flip", TRT, "crash")
def trt_flip_damages_heap(op: Site, check: FailedCheck) -> bool:
    """The converter makes a loop. Behind a transposition that moves only an axis of size 1 and a reshape, the process
    dies of a damaged heap."""
    reshape = op.producer()
    transpose = reshape.producer() if reshape and reshape.type.startswith("reshape") else None
    is_behind_both = transpose is not None and transpose.type.startswith("transpose")
    return not _is_static(check) and is_behind_both and DAMAGED_HEAP.search(check.failure.log) is not None
