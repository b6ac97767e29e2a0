"""Faults of the ops that reshape, slice, index and join tensors in OpenVINO."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing, replaced, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from ...slicing import OPEN_END
from ..conditions import given_integers, is_folded
from .engine import WRONG_DTYPE, openvino_fault
from .rewriters import as_defined, defined

_DYNAMIC_RANK = "operation with dynamic rank"
_UNWRITTEN = "the result is never written, and holds stale memory"
_WINDOW_MISFITS = "ScatterNDUpdate|Broadcast|StridedSlice"


@openvino_fault("concat", "shape error", says="::Concat ", instead=lambda op, check: changed(op, "AxisTensor"))
def openvino_concat_ignores_axis_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads `axis` even where AxisTensor overrules it."""
    return op.has("AxisTensor")


@openvino_fault("expand_v2 expand_as_v2", "crash", says=r"SIGSEGV \(@0xfffffffffffffff8\)")
def openvino_expand_to_scalar(op: Site, check: FailedCheck) -> bool:
    """Expanding a 0-D tensor to an empty shape reads before the start of that shape, which kills the process."""
    return op.rank("Out") == 0


def _flattened_by_slices(op: Operands) -> np.ndarray:
    shape, start, stop = op.shape(), op.attr("start_axis", 1), op.attr("stop_axis")
    sizes = (*shape[:start], *shape[stop + 1 :])
    if not math.prod(sizes) or math.prod(shape) % math.prod(sizes):
        raise Unpredicted
    return op.array().reshape(*shape[:start], -1, *shape[stop + 1 :])


@openvino_fault(
    "flatten_contiguous_range",
    "shape error",
    says="reshape pattern|::Reshape ",
    instead=lambda op, check: computing(op, _flattened_by_slices),
)
def openvino_flatten_negative_stop(op: Site, check: FailedCheck) -> bool:
    """The converter does not count a negative `stop_axis` from the end."""
    return op.attr("stop_axis", 1) < 0


def _with_index_column(op: Operands) -> np.ndarray:
    axis = op.array("Axis").item() if op.has("Axis") else op.attr("axis", 0)
    return np.expand_dims(op.result(), axis % op.rank() + 1)


@openvino_fault("gather", "shape", instead=lambda op, check: afterwards(op, _with_index_column))
def openvino_gather_keeps_index_column(op: Site, check: FailedCheck) -> bool:
    """Paddle reads an index of shape [n, 1] as [n]. The converter keeps the 1 in the result."""
    return op.rank("Index") == 2


@openvino_fault(
    "scatter", "value", instead=lambda op, check: computing(op, lambda op: defined(op, X=np.zeros_like(op.array())))
)
def openvino_scatter_clears_other_rows(op: Site, check: FailedCheck) -> bool:
    """Without `overwrite`, the rows that no index names become zero. They should keep their values."""
    return not op.attr("overwrite", True)


@openvino_fault("slice", "shape value", side="reference", instead=as_defined)
def openvino_slice_negative_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel does not count a negative axis from the end. OpenVINO does, which is right."""
    return min(op.attr("axes", [0])) < 0


@openvino_fault(
    "strided_slice",
    "shape",
    side="convention",
    instead=lambda op, check: afterwards(op, lambda op: op.result().squeeze()),
)
def openvino_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """With every axis dropped, Paddle's kernel gives shape [1] and OpenVINO a 0-D tensor."""
    return len(op.attr("decrease_axis", ())) == op.rank("Input")


def _copied(op: Site, check: FailedCheck) -> Rewrite:
    """A copy that OpenVINO does not optimise away."""
    op_type = "logical_or" if op.dtype() == "bool" else "elementwise_max"
    return replaced(op, OpConfig(op_type, {"X": [op.name()], "Y": [op.name()]}, {"Out": [op.name("Out")]}))


@openvino_fault("tile", "value", unpredictable=_UNWRITTEN, avoided_by=_copied)
def openvino_tile_without_repeats(op: Site, check: FailedCheck) -> bool:
    """With no repeats the result should be the input, and is never written."""
    return not (op.attr("repeat_times") or op.has("RepeatTimes") or op.has("repeat_times_tensor"))


@openvino_fault("transpose2", "value", unpredictable=_UNWRITTEN, avoided_by=_copied)
def openvino_transpose_of_vector(op: Site, check: FailedCheck) -> bool:
    """The transpose of a vector should be that vector, and is never written."""
    return op.rank() == 1


@openvino_fault("squeeze2", "error", says=f"Squeeze {_DYNAMIC_RANK}")
def openvino_squeeze_of_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """Where unknown sizes decide which axes go, the converter accepts the op and the CPU plugin does not."""
    return check.variant.dynamic_shape


@openvino_fault("unsqueeze2", "error", says=f"Unsqueeze {_DYNAMIC_RANK}")
def openvino_unsqueeze_by_fed_axes(op: Site, check: FailedCheck) -> bool:
    """The converter accepts axes that are fed, and the CPU plugin then refuses a result of unknown rank."""
    return op.has("AxesTensor") or op.has("AxesTensorList")


def _unsqueezed_at_once(op: Operands) -> np.ndarray:
    """An axis that is listed twice counts once."""
    axes = set(given_integers(op, "axes", "AxesTensor", "AxesTensorList"))
    rank, shape = op.rank() + len(axes), list(op.shape())
    for axis in sorted({axis % rank for axis in axes}):
        shape.insert(axis, 1)
    return op.array().reshape(shape)


@openvino_fault(
    "unsqueeze2",
    "shape error",
    says="::Unsqueeze |conflicts with the unsqueeze pattern",
    instead=lambda op, check: computing(op, _unsqueezed_at_once),
)
def openvino_unsqueeze_takes_axes_at_once(op: Site, check: FailedCheck) -> bool:
    """Paddle inserts the axes one after another. OpenVINO reads them all as places in the result."""
    return op.rank("Out") > op.rank() + 1


@openvino_fault("gather", "error", says="axis value is not set")
def openvino_gather_by_fed_axis(op: Site, check: FailedCheck) -> bool:
    """The converter accepts an Axis that is fed, and compiling the model then needs its value."""
    return op.has("Axis") and not op.is_weight("Axis")


@openvino_fault("one_hot_v2", "error", says=WRONG_DTYPE)
def openvino_one_hot_ignores_dtype(op: Site, check: FailedCheck) -> bool:
    """The converter gives float32 whatever `dtype` says, and Paddle then refuses the output."""
    return op.dtype("Out") != "float32"


def _split_from_the_end(op: Site, check: FailedCheck) -> Rewrite:
    axes = given_integers(op, "", "AxisTensor") if op.has("AxisTensor") else [op.attr("axis")]
    if not axes:
        raise Unpredicted
    return changed(op, "AxisTensor", axis=axes[0] % op.rank())


@openvino_fault("split", "value", side="reference", instead=_split_from_the_end)
def openvino_split_negative_axis(op: Site, check: FailedCheck) -> bool:
    """With sections, or with the axis in a tensor, Paddle's CPU kernel does not count a negative axis from the end.
    OpenVINO does, which is right."""
    if op.has("AxisTensor"):
        axis = op.values("AxisTensor")
        return axis is None or axis.item() < 0
    return (op.has("SectionsTensorList") or bool(op.attr("sections"))) and op.attr("axis", 0) < 0


@openvino_fault("rnn", "value", instead=lambda op, check: changed(op, "SequenceLength"))
def openvino_rnn_ignores_lengths(op: Site, check: FailedCheck) -> bool:
    """The converter runs every sequence to the full length. Past SequenceLength the output should be zero."""
    return op.has("SequenceLength")


def _set_as_converted(op: Site, check: FailedCheck, assumed_size: int | None = None) -> Rewrite:
    """The converter adds the axis's size to every negative number in an attribute, and then slices."""

    def written(op: Operands) -> np.ndarray:
        out, axes = op.array("Input").copy(), op.attr("axes")
        sizes = [assumed_size or out.shape[axis] for axis in axes]
        starts, ends, steps = (
            given_integers(op, name, slot)
            if op.has(slot := f"{name.title()}TensorList")
            else [number + size * (number < 0) for number, size in zip(op.attr(name), sizes)]
            for name in ("starts", "ends", "steps")
        )
        window = [slice(None)] * out.ndim
        for axis, *bounds in zip(axes, starts, ends, steps):
            window[axis] = slice(*bounds)
        value = op.array("ValueTensor") if op.has("ValueTensor") else np.reshape(op.attr("values"), op.attr("shape"))
        try:
            if out[tuple(window)].size:
                out[tuple(window)] = value
        except ValueError as error:  # A step of 0, or a window that the value does not fit.
            raise Unpredicted from error
        return out

    return computing(op, written)


@openvino_fault("set_value", "value error", says=_WINDOW_MISFITS, instead=_set_as_converted)
def openvino_set_value_negative_step(op: Site, check: FailedCheck) -> bool:
    """The converter adds the axis's size to a negative step, as if it were an index."""
    return min(op.attr("steps") or [1]) < 0


@openvino_fault("set_value", "value error", says=_WINDOW_MISFITS, instead=_set_as_converted)
def openvino_set_value_does_not_clamp(op: Site, check: FailedCheck) -> bool:
    """The converter sizes the window from bounds that lie outside the axis, and from tensors' negative ones."""
    tensors = check.program.tensors
    sizes = [op.shape("Input")[axis] for axis in op.attr("axes", ())]
    for name in ("starts", "ends"):
        listed = op.op.inputs.get(f"{name.title()}TensorList", ())
        bounds = [tensors[n].data.item() if n in tensors else -1 for n in listed] or op.attr(name, ())
        for bound, size in zip(bounds, sizes):
            if bound != OPEN_END and not (0 if listed else -size) <= bound <= size:
                return True
    return False


@openvino_fault("one_hot_v2", "error", says="OneHot .* incorrect number of input/output dimensions")
def openvino_one_hot_of_scalar(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin refuses a 0-D index where the depth is a tensor."""
    return op.rank() == 0


def _repeats(op: Site) -> list[int]:
    return given_integers(op, "repeat_times", "RepeatTimes", "repeat_times_tensor")


def _may_repeat_many_axes(op: Site) -> bool:
    """Whether it repeats three axes past the first. The kernel for that leaves the result unwritten."""
    repeats, rank = _repeats(op), op.rank("Out")
    return rank >= 4 and (not repeats or sum(count > 1 for count in repeats[1 - rank :]) >= 3)


def _with_a_constant_repeat_an_axis(op: Site, check: FailedCheck) -> Rewrite:
    """OpenVINO then tiles one axis at a time."""
    if not (repeats := _repeats(op)):
        raise Unpredicted
    missing, longer = len(repeats) - op.rank(), f"{op.name('Out')}.X"
    plain = partial(changed, op, "RepeatTimes", "repeat_times_tensor", repeat_times=[1] * -missing + repeats)
    if missing <= 0:
        return plain()
    unsqueeze = OpConfig("unsqueeze2", {"X": [op.name()]}, {"Out": [longer]}, {"axes": list(range(missing))})
    return replaced(op, unsqueeze, *plain(X=[longer]).ops)


@openvino_fault("tile", "value", unpredictable=_UNWRITTEN, avoided_by=_with_a_constant_repeat_an_axis)
def openvino_tile_by_fed_repeats(op: Site, check: FailedCheck) -> bool:
    """With repeats that are not constant, a result of rank 4 or more can stay unwritten."""
    return not all(is_folded(op, name) for name in op.op.input_names if name != op.name()) and _may_repeat_many_axes(op)


@openvino_fault("tile", "value", unpredictable=_UNWRITTEN, avoided_by=_with_a_constant_repeat_an_axis)
def openvino_tile_with_other_rank(op: Site, check: FailedCheck) -> bool:
    """With more or fewer repeats than the input has axes, a result of rank 4 or more can stay unwritten."""
    listed = op.op.inputs.get("repeat_times_tensor") or op.attr("repeat_times", ())
    count = op.shape("RepeatTimes")[0] if op.has("RepeatTimes") else len(listed)
    return 0 < count != op.rank() and _may_repeat_many_axes(op)


@openvino_fault(
    "set_value",
    "value error",
    says=_WINDOW_MISFITS,
    instead=[partial(_set_as_converted, assumed_size=size) for size in range(1, 8)],
)
def openvino_set_value_counts_from_unknown_end(op: Site, check: FailedCheck) -> bool:
    """Under dynamic shapes a negative bound is counted from the least size that the axis could have, not its own."""
    return check.variant.dynamic_shape and min([0, *op.attr("starts", ()), *op.attr("ends", ())]) < 0


def _with_height_unflipped(op: Site, check: FailedCheck) -> Rewrite:
    others = [axis for axis in op.attr("axis") if axis not in (2, -2)]
    return changed(op, axis=others) if others else skipped(op)


@openvino_fault("flip", "value", instead=_with_height_unflipped)
def openvino_flip_skips_single_column(op: Site, check: FailedCheck) -> Site | None:
    """Under dynamic shapes, a convolution's result with one channel and one column is not flipped along its height."""
    is_column = op.rank() == 4 and op.shape()[1] == op.shape()[3] == 1
    return op.producer() if check.variant.dynamic_shape and is_column and {2, -2} & set(op.attr("axis")) else None
