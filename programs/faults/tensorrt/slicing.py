"""Faults of Paddle's TensorRT converters for slices, and for writing into one."""

from __future__ import annotations

from typing import Any

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from ..conditions import given_integers, may_move, shortest_axes
from .engines import BAD_SLICE, FAILS, NEGATIVE_COUNT, SHORT_CONSTANT, at_layer, engine_fault, in_converter, is_static

_EMPTY_WINDOW = r"Attr\(ends\) should be greater than attr\(starts\)"
_BAD_WINDOW = f"{_EMPTY_WINDOW}|{BAD_SLICE}|{at_layer('slice|strided_slice')}"


def _has_tensor(op: Site, bound: str) -> bool:
    return op.has(f"{bound}Tensor") or op.has(f"{bound}TensorList")


def _as_engine_slices(op: Site, check: FailedCheck) -> Rewrite:
    """By the attributes alone. An end is counted from the end whatever the stride's sign."""

    def take(op: Operands) -> np.ndarray:
        x, axes = op.array("Input"), op.attr("axes")
        strides = op.attr("strides", []) if op.type == "strided_slice" else [1] * len(axes)
        for axis, start, end, stride in zip(axes, op.attr("starts", []), op.attr("ends", []), strides):
            start, end = (bound + x.shape[axis] * (bound < 0) for bound in (start, end))
            end, stride = min(end, x.shape[axis]), stride or 1
            if is_static(check):  # The count is rounded up as for a positive stride.
                start = max(start, 0)
                end = start + int((end - start + stride - 1) / stride) * stride
            places = range(start, end, stride)
            if not all(0 <= place < x.shape[axis] for place in places):
                raise Unpredicted
            x = np.take(x, np.array(places, int), axis)
        kept = [size for axis, size in enumerate(x.shape) if axis not in op.attr("decrease_axis", []) or size != 1]
        return x.reshape(kept or op.result().shape)

    return computing(op, take)


@engine_fault("slice", kinds=FAILS, says=_BAD_WINDOW)
def trt_slice_takes_tensor_bounds_as_they_are(op: Site, check: FailedCheck) -> bool:
    """A start or an end in a tensor is neither counted from the end when negative, nor clipped to the axis."""
    for bound in ("Starts", "Ends") if not is_static(check) else ():
        given = given_integers(op, bound.lower(), f"{bound}Tensor", f"{bound}TensorList")
        pairs = zip(given, shortest_axes(op, check))
        if _has_tensor(op, bound) and any(not 0 <= value <= size for value, size in pairs):
            return True
    return False


@engine_fault(
    "strided_slice slice",
    kinds=f"shape value {FAILS}",
    says=f"{_BAD_WINDOW}|{in_converter('Slice|StridedSlice')}",
    instead=_as_engine_slices,
)
def trt_slice_ignores_tensor_bounds(op: Site, check: FailedCheck) -> bool:
    """The converters read the attributes although tensors overrule them: strided_slice's always, and slice's with
    static shapes."""
    ignores = op.type == "strided_slice" or is_static(check)
    return ignores and any(_has_tensor(op, bound) for bound in ("Starts", "Ends", "Strides"))


@engine_fault(
    "strided_slice slice", kinds="shape", instead=lambda op, check: afterwards(op, lambda op: op.result()[:, None])
)
def trt_slice_keeps_axis_beside_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes, a slice that drops every axis but the batch has shape [N, 1] instead of [N]."""
    return is_static(check) and op.rank("Input") > 1 == op.rank("Out")


@engine_fault("slice", kinds="error", side="both", says=f"{_EMPTY_WINDOW}|The index should be greater or equal than 0")
def trt_slice_negative_axis(op: Site, check: FailedCheck) -> bool:
    """The converter takes an axis that is counted from the end for a place in its lists of sizes, and raises.
    Plain Paddle leaves that axis whole."""
    return min(op.attr("axes")) < 0


@engine_fault("strided_slice", kinds=FAILS, says=f"{_EMPTY_WINDOW}|mismatch in number of dimensions for start")
def trt_strided_slice_of_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes the teller takes axis 0, which the engine does not have. slice's teller refuses it."""
    return is_static(check) and 0 in op.attr("axes")


@engine_fault("strided_slice", kinds=f"shape {FAILS}", says=_BAD_WINDOW, instead=_as_engine_slices)
def trt_strided_slice_backwards(op: Site, check: FailedCheck) -> bool:
    """A negative stride raises with static shapes. With dynamic ones, its end of -1 is taken for the last element,
    where it means past the first."""
    pairs = zip(op.attr("strides", []), op.attr("ends", []))
    return any(stride < 0 and (end == -1 or is_static(check)) for stride, end in pairs)


@engine_fault("strided_slice", kinds=FAILS, says=_BAD_WINDOW)
def trt_strided_slice_start_before_beginning(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes, a start further back than the axis is long stays negative. It should become 0."""
    pairs = zip(op.attr("starts", []), shortest_axes(op, check))
    return not is_static(check) and any(start < -size for start, size in pairs)


@engine_fault(
    "strided_slice", kinds="shape", instead=lambda op, check: afterwards(op, lambda op: op.result().squeeze())
)
def trt_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """A slice that drops every axis has shape [1] in Paddle, and leaves the engine as a scalar."""
    return len(op.attr("decrease_axis", [])) == op.rank("Input")


@engine_fault(
    "slice strided_slice", kinds="crash", says="requires bool or uint8 I/O but node can not be handled by Myelin"
)
def trt_cannot_slice_some_bools(op: Site, check: FailedCheck) -> bool:
    """With dynamic shapes only TensorRT's graph compiler moves bools, and it refuses some slices with strides or
    along several axes. The teller should leave them to Paddle."""
    is_simple = len(op.attr("axes")) == 1 and op.attr("strides", [1]) == [1]
    return not is_static(check) and op.dtype("Input") == "bool" and not is_simple


@engine_fault("set_value", kinds=FAILS, says=f"not supported in set value|{in_converter('SetValue')}|{SHORT_CONSTANT}")
def trt_set_value_static(op: Site, check: FailedCheck) -> bool:
    """The teller takes the op with static shapes, for which the converter has no code."""
    return is_static(check)


@engine_fault("set_value", kinds="error", says="Input ValueTensor cannot be found in operator set_value")
def trt_set_value_needs_value_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads ValueTensor even when the values are in the attribute."""
    return not op.has("ValueTensor")


def _first(op: Site, name: str, default: int) -> Any:
    return (op.attr(name) or [default])[0]


def _scatter_plan(op: Site) -> tuple[int, list[int], list[int]] | None:
    """The converter's axis, its places along that, and the value's shape. None where it overruns a list for them."""
    shape, value, axis = op.shape("Input"), list(op.shape("ValueTensor")) or [1], _first(op, "axes", 0)
    added = sorted(op.attr("decrease_axes", [])) if len(value) != len(shape) else []
    if max(added, default=0) > len(value):  # It inserts them in no fixed order.
        return None
    for place in added:
        value.insert(place, 1)
    start, end, step = _first(op, "starts", 0), _first(op, "ends", 0), _first(op, "steps", 1)
    if len(value) != len(shape) or axis < -1 or start < 0 or step < 0:
        return None
    places = list(range(start, shape[axis] if end == -1 else min(end, shape[axis]), step))
    return (axis, places, value) if len(places) >= value[axis] else None


def _scattered(op: Operands) -> np.ndarray:
    if (plan := _scatter_plan(op)) is None:
        raise Unpredicted
    (axis, places, shape), out = plan, op.array("Input").copy()
    after_axis = int(np.prod(shape[axis % len(shape) + 1 :]))
    index = list(np.indices(shape))
    index[axis] = np.resize(np.repeat(places, after_axis), shape)
    out[tuple(index)] = op.array("ValueTensor").reshape(shape)
    return out


def _is_plain_window(op: Site) -> bool:
    axes, bounds = op.attr("axes"), [op.attr(name, []) for name in ("starts", "ends", "steps")]
    if len(axes) != 1 or not all(bounds) or min(map(min, bounds)) < 0:
        return False
    window, value = list(op.shape("Input")), op.shape("ValueTensor")
    window[axes[0]] = len(range(window[axes[0]])[slice(*(bound[0] for bound in bounds))])
    if op.attr("decrease_axes") and len(value) < len(window):
        del window[axes[0]]
    return list(value) == window and (op.is_weight("ValueTensor") or not any(map(may_move, value)))


def _is_other_window(op: Site, check: FailedCheck) -> bool:
    return not is_static(check) and op.has("ValueTensor") and not _is_plain_window(op)


@engine_fault(
    "set_value",
    kinds=f"value {FAILS}",
    says=f"{NEGATIVE_COUNT}|{in_converter('SetValue')}|{at_layer('set_value')}",
    instead=lambda op, check: computing(op, _scattered),
)
def trt_set_value_knows_one_plain_window(op: Site, check: FailedCheck) -> bool:
    """The converter looks at the first axis alone, with bounds and a step that are not negative, and at a value of
    the window's own fixed shape. The teller takes every other use too."""
    return _is_other_window(op, check) and _scatter_plan(op) is not None


@engine_fault("set_value", kinds=f"value {FAILS}", unpredictable="it reads stale memory, or damages the heap")
def trt_set_value_overruns_its_lists(op: Site, check: FailedCheck) -> bool:
    """With a value of another rank, or a first window that starts from the end, runs backwards or is shorter than
    the value, the converter goes past the end of its lists of sizes and places."""
    return _is_other_window(op, check) and _scatter_plan(op) is None
