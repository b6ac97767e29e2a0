"""Faults of Paddle's TensorRT converters for the ops that reshape, join, index and fill."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.failure import DAMAGED_HEAP
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from ..conditions import folded_inputs, given_integers, may_move
from .engines import (
    BAD_SLICE,
    EMPTY_JOIN,
    FAILS,
    MISFIT,
    NEEDS_FLOATS,
    SHORT_CONSTANT,
    TWO_WILDCARDS,
    at_layer,
    engine_fault,
    in_converter,
    is_static,
    trimmed,
)

_UNKNOWN_SIZE = r"The input \[(\S+)\] shape of trt subgraph is \[[^]]*-1"
_NO_SUCH_AXIS = "|".join(
    [
        r"setAxis.*axis >= 0|\[TopK\]: error while computing output extent",
        in_converter("Split|Squeeze2|Unsqueeze2|ArgMax|ArgMin"),
        at_layer("split|arg_max|arg_min|top_k"),
    ]
)


def _along_default_axis(op: Site, check: FailedCheck) -> list[Rewrite]:
    """Only a concatenation is built all the same, along the axis that TensorRT takes for the channels."""
    return [changed(op, axis=max(op.rank() - 3, 1))] if op.type == "concat" else []


@engine_fault(
    "concat split squeeze2 unsqueeze2 arg_max arg_min top_k_v2",
    kinds=f"shape value {FAILS}",
    says=_NO_SUCH_AXIS,
    instead=_along_default_axis,
)
def trt_batch_axis_counted_from_end(op: Site, check: FailedCheck) -> bool:
    """With static shapes the teller refuses axis 0, but takes the same axis when it is counted from the end."""
    if op.type == "unsqueeze2":
        is_batch = any(axis == -op.rank() - added for added, axis in enumerate(op.attr("axes", []), 1))
    else:
        is_batch = -op.rank() in op.attr("axes", [op.attr("axis", -1 if op.type == "top_k_v2" else 0)])
    return is_static(check) and is_batch


def _given_vectors(op: Site, check: FailedCheck, slot: str) -> list[Rewrite]:
    """The op with shape [1] for the scalars in that slot."""
    names = [f"{op.op.output_names[0]}.{place}" for place in range(len(op.op.inputs[slot]))]
    pairs = zip(op.op.inputs[slot], names)
    reshapes = [OpConfig("reshape2", {"X": [old]}, {"Out": [new]}, {"shape": [1]}) for old, new in pairs]
    return [replaced(op, *reshapes, replace(op.op, inputs={**op.op.inputs, slot: names})), *trimmed(op, check)]


@engine_fault(
    "expand_v2 expand_as_v2 transpose transpose2 shape stack one_hot_v2",
    kinds=f"shape value {FAILS}",
    says=f"{MISFIT}|{in_converter('Transpose')}",
    instead=lambda op, check: _given_vectors(op, check, "Input" if op.type == "shape" else "X"),
)
def trt_scalar_gains_an_axis(op: Site, check: FailedCheck) -> bool:
    """A scalar enters an engine with shape [1], which these converters take for its rank."""
    grows = op.type.startswith("expand") and (op.attr("shape") or op.attr("target_shape") or len(op.op.input_names) > 1)
    return op.rank("Input" if op.type == "shape" else "X") == 0 and not grows


@engine_fault(
    "gather", kinds=f"shape value {FAILS}", says=MISFIT, instead=lambda op, check: _given_vectors(op, check, "Index")
)
def trt_gather_keeps_axis_of_scalar_index(op: Site, check: FailedCheck) -> bool:
    """A scalar index should remove the axis, and the converter leaves it there with size 1."""
    return op.rank("Index") == 0


@engine_fault("arg_max arg_min", kinds="crash", says=TWO_WILDCARDS)
def trt_arg_max_leaves_two_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The converter drops the axis by a reshape with -1 for each moving size, and TensorRT allows only one."""
    rest = [size for axis, size in enumerate(op.shape()) if axis != op.attr("axis", -1) % op.rank()]
    return not is_static(check) and not op.attr("keepdims") and sum(map(may_move, rest)) > 1


@engine_fault("arg_max arg_min", kinds=FAILS, says="at least 2 dimensions are required for input")
def trt_arg_max_of_vector(op: Site, check: FailedCheck) -> bool:
    """TensorRT's TopK needs two dimensions. top_k's converter adds one, and arg_max's does not."""
    return op.rank() <= 1 and op.attr("axis", -1) != 0


@engine_fault("concat", kinds="crash", says="Concatenation along dynamic shape axis")
def trt_cannot_concat_bool(op: Site, check: FailedCheck) -> bool:
    """TensorRT cannot join bool tensors along an axis that moves. The teller should leave that to Paddle."""
    sizes = [op.layout(name)[0][op.attr("axis", 0)] for name in op.op.inputs["X"]]
    return not is_static(check) and op.dtype() == "bool" and any(map(may_move, sizes))


@engine_fault("concat", kinds=FAILS, says=SHORT_CONSTANT)
def trt_concat_drops_batch_of_weight(op: Site, check: FailedCheck) -> bool:
    """With static shapes a weight loses its first dimension, even where each item of the batch has its own row."""
    weights = [name for name in folded_inputs(op) if name in op.op.inputs["X"]]
    return is_static(check) and any(op.layout(name)[0][0] > 1 for name in weights)


@engine_fault("concat", kinds="crash", says="Constant output type does not support bool")
def trt_static_concat_of_bool_weight(op: Site, check: FailedCheck) -> bool:
    """With an implicit batch TensorRT has no bool constants. The teller should leave such a weight to Paddle."""
    return is_static(check) and op.dtype() == "bool" and bool(folded_inputs(op))


@engine_fault("split", kinds=FAILS, says=f"{BAD_SLICE}|{at_layer('split')}")
def trt_split_takes_minus_one_as_length(op: Site, check: FailedCheck) -> bool:
    """A section of -1 goes to TensorRT as a size. It should be what the other sections leave."""
    return -1 in given_integers(op, "sections", "SectionsTensorList")


@engine_fault("unbind", kinds="crash", says=EMPTY_JOIN)
def trt_unbind_to_scalars(op: Site, check: FailedCheck) -> bool:
    """For a vector, the converter builds the shape of the results by joining no tensors."""
    return op.rank() == 1


@engine_fault("squeeze2", kinds=FAILS, says=at_layer("squeeze2"))
def trt_squeezes_axis_of_any_size(op: Site, check: FailedCheck) -> bool:
    """The converter removes every axis that is named. Paddle keeps one whose size is not 1."""
    return op.rank() > 0 and any(op.shape()[axis] != 1 for axis in op.attr("axes", []))


@engine_fault(
    "squeeze2",
    kinds="shape error",
    says=r"Attr\(axes\)\.size should be > 0 in squeeze2",
    instead=lambda op, check: afterwards(op, lambda op: op.result()[None]),
)
def trt_squeeze_all_misses_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes and no axes, a batch of 1 is not squeezed. The teller should refuse it like axis 0."""
    return is_static(check) and not op.attr("axes") and op.shape()[:1] == (1,)


def _as_long_as_y_says(op: Operands) -> np.ndarray:
    """Only a Y of one integer gets as far as an engine."""
    return (
        np.resize(op.array(), max(op.array().size, int(op.array("Y").flat[0])))
        if op.shape("Y") == (1,)
        else op.result()
    )


@engine_fault(
    "expand_as_v2",
    kinds=f"shape {FAILS}",
    says=f"TRT network's shape tensor input|operation MAX has incompatible input types|{MISFIT}",
    instead=lambda op, check: computing(op, _as_long_as_y_says),
)
def trt_expand_as_reads_values_of_y(op: Site, check: FailedCheck) -> bool:
    """The converter takes Y's values for the target shape, where it should take Y's shape."""
    return op.has("Y")


@engine_fault("expand_v2", kinds=FAILS, says=MISFIT)
def trt_expand_miscounts_shape_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter takes the rank of the Shape tensor, always 1, for that of the result. It should take its length."""
    return op.has("Shape") and op.shape("Shape") != (1,)


@engine_fault("tile", kinds=FAILS, says=f"Can't change batchsize|{MISFIT}")
def trt_tile_adds_no_axes(op: Site, check: FailedCheck) -> bool:
    """With more repeats than dimensions the input should gain leading axes, and the converter adds none."""
    return op.rank("Out") > max(op.rank(), 1)


@engine_fault("tile", kinds="error", says="Can't expand on batchsize")
def trt_tile_repeats_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes the converter raises on a repeat of the batch. The teller should leave it to Paddle."""
    repeats = op.attr("repeat_times", [])
    return is_static(check) and len(repeats) == op.rank() > 0 and repeats[0] != 1


@engine_fault(
    "pad",
    kinds="crash",
    says=r"IPaddingLayer requires at least 2 dimensions|at least 3 dimensions are required for input",
)
def trt_pads_batch_of_matrix(op: Site, check: FailedCheck) -> bool:
    """With static shapes TensorRT's padding needs three dimensions beside the batch. The teller takes fewer."""
    return is_static(check) and op.rank() in (2, 3)


@engine_fault("pad", kinds="crash", says="at least 4 dimensions are required for input")
def trt_pad_needs_four_dimensions(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes the teller accepts lower ranks, but TensorRT's padding layer needs four dimensions."""
    return not is_static(check) and op.rank() < 4


@engine_fault("pad", kinds="crash", says=NEEDS_FLOATS)
def trt_pad_of_integers(op: Site, check: FailedCheck) -> bool:
    """TensorRT's padding layer takes only floats. The teller should leave integers to Paddle."""
    return "int" in op.dtype()


@engine_fault("roll", kinds="error", says="The index should be greater or equal than 0")
def trt_roll_negative_axis(op: Site, check: FailedCheck) -> bool:
    """The converter raises on a negative axis, which it should count from the end."""
    return min(op.attr("axis", []), default=0) < 0


@engine_fault("roll", kinds="error", says="there is no persistable variable called")
def trt_roll_without_axis(op: Site, check: FailedCheck) -> bool:
    """With no axis the converter makes no layer, and so no output. It should roll the flattened tensor."""
    return not op.attr("axis")


@engine_fault(
    "roll", kinds="value crash", says=in_converter("Roll"), instead=lambda op, check: changed(op, "ShiftsTensor")
)
def trt_roll_ignores_shifts_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attribute, even an empty one, although ShiftsTensor overrules it."""
    return op.has("ShiftsTensor")


@engine_fault("index_select", kinds="crash", says="the parameter axis must be larger than or equal to")
def trt_index_select_negative_dim(op: Site, check: FailedCheck) -> bool:
    """A negative dim goes to TensorRT as it is, and the build fails. It should be counted from the end."""
    return op.attr("dim", 0) < 0


@engine_fault("lookup_table lookup_table_v2", kinds="value", instead=lambda op, check: changed(op, padding_idx=-1))
def trt_lookup_ignores_padding_idx(op: Site, check: FailedCheck) -> bool:
    """The id that equals padding_idx should give zeros, and gives the table's row."""
    ids, padding = op.values("Ids"), op.attr("padding_idx", -1)
    return padding != -1 and (ids is None or padding in ids)


@engine_fault("one_hot_v2", kinds="error", says="Input depth_tensor cannot be found in operator one_hot_v2")
def trt_one_hot_needs_depth_slot(op: Site, check: FailedCheck) -> bool:
    """The converter raises when the optional depth_tensor slot is left out, rather than empty."""
    return "depth_tensor" not in op.op.inputs


@engine_fault("one_hot_v2", kinds=FAILS, says="Repeated tensor name")
def trt_one_hot_repeats_name_of_depth(op: Site, check: FailedCheck) -> bool:
    """The converter gives the reshaped depth the name of depth_tensor, and TensorRT refuses two of one name."""
    return op.has("depth_tensor")


@engine_fault(
    "top_k top_k_v2", kinds=f"shape {FAILS}", says=at_layer("top_k"), instead=lambda op, check: changed(op, "K")
)
def trt_top_k_ignores_k_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads the attribute k, although the input K overrules it."""
    return op.has("K") and given_integers(op, "k", "K") != [op.attr("k", 1)]


@engine_fault(
    "top_k",
    kinds="dtype",
    instead=lambda op, check: afterwards(op, lambda op: {"Indices": op.result("Indices").astype("int32")}),
)
def trt_top_k_indices_stay_int32(op: Site, check: FailedCheck) -> bool:
    """The indices are int64, but leave the engine as TensorRT's int32."""
    return op.name("Indices") in check.program.outputs


def _over_batch_too(op: Operands) -> dict[str, np.ndarray]:
    """The first item gets the best of all items, and the others are stale memory."""
    x = op.array().reshape(-1, *op.shape()[2:]).astype(float)
    is_largest = op.type != "arg_min" and op.attr("largest", True)
    order = np.argsort(-x if is_largest else x, 0, kind="stable")[: op.attr("k", 1)]
    best = {"Out": np.take_along_axis(x, order, 0), "Indices": order} if op.type == "top_k_v2" else {"Out": order}
    results = {slot: op.actual(slot).copy() for slot in best if op.name(slot) in op.program.outputs}
    for slot, result in results.items():
        result.flat[: order.size] = best[slot].flat
    return results


@engine_fault("top_k_v2 arg_max arg_min", kinds="value", instead=lambda op, check: computing(op, _over_batch_too))
def trt_top_k_along_early_axis(op: Site, check: FailedCheck) -> bool:
    """Along the fourth axis from the end of five, TensorRT's TopK ranks the whole batch, and writes only one item."""
    return op.rank() == 5 and op.attr("axis", -1) % 5 == 1


@engine_fault("top_k_v2 arg_max arg_min", kinds="crash", says="reduceAxes must specify one of last four dimensions")
def trt_top_k_along_first_of_five(op: Site, check: FailedCheck) -> bool:
    """TensorRT's TopK reaches only the last four axes. The teller should refuse an earlier one."""
    return op.rank() == 5 and op.attr("axis", -1) % 5 == 0


@engine_fault(
    "split", kinds="value", side="reference", instead=lambda op, check: changed(op, axis=op.attr("axis") + op.rank())
)
def only_trt_splits_at_negative_axis(op: Site, check: FailedCheck) -> bool:
    """Given sections, the CPU kernel does not count a negative axis from the end, and cuts the flat memory."""
    return -op.rank() < op.attr("axis", 0) < 0 and not op.attr("num")


@engine_fault("fill_any_like", kinds="crash", says=r"any implementation for node \{ForeignNode\[.*fill_any_like")
def trt_fills_bool_with_float(op: Site, check: FailedCheck) -> bool:
    """The teller takes a bool result, and the converter makes a float32 one that the engine cannot give as bool."""
    dtype = op.attr("dtype", -1)
    return dtype == DTYPE_CODES["bool"] or (dtype == -1 and op.dtype() == "bool")


@engine_fault(
    "fill_constant_batch_size_like", kinds="error", says="fill_constant_batch_size_like's input data type must be float"
)
def trt_batch_size_like_needs_float32(op: Site, check: FailedCheck) -> bool:
    """The teller checks that the input is float32, and the converter raises unless the result is."""
    return op.attr("dtype", DTYPE_CODES["float32"]) != DTYPE_CODES["float32"]


@engine_fault("range", kinds=FAILS, says="network input that is shape tensor must have type Int32")
def trt_range_of_fed_floats(op: Site, check: FailedCheck) -> bool:
    """The bounds decide a shape, and TensorRT wants such an input to be int32. The teller takes floats too."""
    return op.dtype("Start").startswith("float") and bool(op.fed_ranks())


def _right_in_first_copy(op: Operands) -> np.ndarray:
    out = op.actual().reshape(op.result().shape).copy()
    out[(0,) * (out.ndim - op.rank()) + tuple(map(slice, op.shape()))] = op.array()
    return out


@engine_fault("tile", kinds="value", instead=lambda op, check: computing(op, _right_in_first_copy))
def trt_tile_scrambles_bools(op: Site, check: FailedCheck) -> bool:
    """TensorRT's wrapping slice, which the converter uses, gives wrong values for the repeats of a bool tensor."""
    return op.dtype() == "bool" and op.shape("Out") != op.shape()


@engine_fault(
    "tile squeeze2 unsqueeze2 reshape2 transpose transpose2 slice strided_slice split",
    kinds="crash",
    says="No supported formats for (tile|(un)?squeeze2|reshape|transpose|(strided_)?slice|split)",
)
def trt_static_moves_no_bools(op: Site, check: FailedCheck) -> bool:
    """With an implicit batch TensorRT has no kernel that moves bools. The teller should leave them to Paddle."""
    slot = "Input" if "slice" in op.type else "X"
    return is_static(check) and op.dtype(slot) == "bool" and op.rank(slot) > 1


@engine_fault("reshape2", kinds="crash", says="No supported formats for reshape")
def trt_cannot_reshape_some_bools(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes TensorRT finds no format for some reshapes of bools. The teller should refuse them."""
    return not is_static(check) and op.dtype() == "bool"


def _as_integers(op: Site, check: FailedCheck) -> Rewrite:
    slot, out = "Input" if "slice" in op.type else "X", op.name("Out")
    before, moved = [f"{out}.before"], [f"{out}.moved"]

    def cast(source: list[str], old: str, result: list[str], new: str) -> OpConfig:
        return OpConfig(
            "cast", {"X": source}, {"Out": result}, {"in_dtype": DTYPE_CODES[old], "out_dtype": DTYPE_CODES[new]}
        )

    move = replace(op.op, inputs={**op.op.inputs, slot: before}, outputs={"Out": moved}, outputs_dtype={})
    return replaced(op, cast([op.name(slot)], "bool", before, "int32"), move, cast(moved, "int32", [out], "bool"))


@engine_fault(
    "reshape2 slice strided_slice",
    kinds="value",
    unpredictable="some elements are stale memory",
    avoided_by=_as_integers,
)
def trt_misplaces_bools_of_moving_shape(op: Site, check: FailedCheck) -> bool:
    """Where two or more sizes of a bool tensor move, the engine can take its elements from the wrong places."""
    slot = "Input" if "slice" in op.type else "X"
    return not is_static(check) and op.dtype(slot) == "bool" and sum(map(may_move, op.shape(slot))) > 1


@engine_fault("stack", kinds="crash", says=r"mChunkTypeOfVertex\[head\] == ChunkType::kMYELIN")
def trt_cannot_stack_bool(op: Site, check: FailedCheck) -> bool:
    """An assertion of TensorRT's builder fails when bool tensors are stacked. The teller should refuse them."""
    return not is_static(check) and op.dtype() == "bool"


@engine_fault("", kinds="error", says=_UNKNOWN_SIZE)
def trt_static_engine_fed_unknown_size(op: Site, check: FailedCheck) -> bool:
    """With static shapes, a size that is known only at run time raises as its engine is built. The teller should
    leave the ops that read it to Paddle."""
    if not (is_static(check) and (named := re.search(_UNKNOWN_SIZE, check.failure.message))):
        return False
    # The message names the tensor, unless a pass made it.
    makers = [other for other in check.program.ops if named[1] in other.output_names]
    return not makers or op.op is makers[0]


@engine_fault("flip", kinds="crash", says=DAMAGED_HEAP.pattern)
def trt_flip_damages_heap(op: Site, check: FailedCheck) -> bool:
    """The converter makes a loop. Behind a transposition that moves only an axis of size 1 and a reshape, the process
    dies of a damaged heap."""
    reshape = op.producer()
    transpose = reshape.producer() if reshape and reshape.type.startswith("reshape") else None
    return not is_static(check) and transpose is not None and transpose.type.startswith("transpose")
