"""Faults of the export to ONNX in the ops that pick and move elements."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .rewriters import EXPORTED, defined, giving, has_unknown_sizes, integers, reshaped, without
from .words import EXPORTER_OVERRUNS, NEVER_WRITTEN, SQUEEZES_MORE, TWO_UNKNOWN_SIZES, at_node, either, no_broadcast


@giving
def _gathered_by_column(op: Operands) -> np.ndarray:
    return op.array().take(op.array("Index"), op.array("Axis").item() if op.has("Axis") else op.attr("axis", 0))


@fault("gather", EXPORTED, "shape", paddle=BOTH, instead=_gathered_by_column)
def onnx_gather_keeps_index_column(op: Site, check: FailedCheck) -> bool:
    """Paddle reads an index of shape [n, 1] as [n]. The export does so only for a positive axis."""
    return op.rank("Index") == 2 and (op.has("Axis") or op.attr("axis", 0) <= 0)


@fault("lookup_table", EXPORTED, "shape", paddle=PADDLE_3, instead=giving(lambda op: np.expand_dims(op.result(), -2)))
def onnx_lookup_table_keeps_id_column(op: Site, check: FailedCheck) -> bool:
    """The old lookup_table drops the last dimension of its ids, and the export keeps it in every use of the op."""
    return True


@fault(
    "lookup_table lookup_table_v2",
    EXPORTED,
    "error crash",
    paddle=BOTH,
    says=either("cannot create std::vector larger than max_size", TWO_UNKNOWN_SIZES, EXPORTER_OVERRUNS),
)
def onnx_padding_row_of_dynamic_table(op: Site, check: FailedCheck) -> bool:
    """To blank the padding row the export sizes a constant by the table's declared shape, which may hold -1."""
    return op.attr("padding_idx", -1) != -1 and check.variant.dynamic_shape and not op.is_weight("W")


@fault("one_hot_v2", "onnxruntime", "error", paddle=BOTH, says="Indices tensor must have rank >= 1")
def onnx_one_hot_of_scalar(op: Site, check: FailedCheck) -> bool:
    """ONNX's OneHot takes no 0-D index, and the export hands it one."""
    return op.rank() == 0


@giving
def _rolled_by_slices(op: Operands) -> np.ndarray:
    x = op.array() if op.attr("axis") else op.array().ravel()
    for shift, axis in zip(op.attr("shifts", []), op.attr("axis") or [0]):
        x = np.roll(x, shift, axis) if abs(shift) < x.shape[axis] else x
    return x.reshape(op.shape())


@fault("roll", "onnxruntime", "value", paddle=BOTH, instead=_rolled_by_slices)
def onnx_roll_does_not_wrap(op: Site, check: FailedCheck) -> bool:
    """The export slices at the shift without taking it modulo the size, so a longer shift moves nothing."""
    sizes = [op.shape()[axis] for axis in op.attr("axis", [])] or [math.prod(op.shape())]
    return any(abs(shift) > size for shift, size in zip(op.attr("shifts", []), sizes))


@fault("roll", EXPORTED, "value error crash", paddle=BOTH, says=NEVER_WRITTEN, instead=_rolled_by_slices)
def onnx_roll_ignores_shifts_tensor(op: Site, check: FailedCheck) -> bool:
    """The export reads only the attribute `shifts`, and with none it writes no output at all."""
    return op.has("ShiftsTensor")


@fault("roll", EXPORTED, "error", paddle=BOTH, says=TWO_UNKNOWN_SIZES)
def onnx_flat_roll_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """With no axis the export reshapes back to the declared shape, which may hold more than one -1."""
    return not op.attr("axis") and op.rank() > 1 and has_unknown_sizes(op, check)


@fault("flip", EXPORTED, "error crash", paddle=BOTH, says=NEVER_WRITTEN)
def onnx_flip_of_no_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle copies the input where no axis is listed, and Paddle2ONNX writes no output at all."""
    return not op.attr("axis")


@fault(
    "scatter",
    "onnxruntime",
    "value",
    paddle=BOTH,
    instead=giving(lambda op: np.where(op.result() == 0, op.array(), op.result())),
)
def onnx_scatter_skips_zero_sums(op: Site, check: FailedCheck) -> bool:
    """Without overwrite, the export keeps the old element wherever the updates add up to 0."""
    return not op.attr("overwrite", True)


@fault(
    "set_value",
    EXPORTED,
    "error crash",
    paddle=BOTH,
    says=either(at_node("Unsqueeze", "[Aa]x[ie]s|unsqueeze index"), no_broadcast("Expand"), EXPORTER_OVERRUNS),
)
def onnx_set_value_unsqueezes_short_value(op: Site, check: FailedCheck) -> bool:
    """The export gives the value the decreased axes before it broadcasts it, so they can lie beyond its rank."""
    decreased = op.attr("decrease_axes", [])
    rank = op.rank("ValueTensor") if op.has("ValueTensor") else len(op.attr("shape", []))
    return bool(decreased) and rank + len(decreased) < op.rank("Input")


@fault("set_value", EXPORTED, "crash", paddle=PADDLE_2, says=r"Cannot found attribute \w+_values in op: set_value")
def onnx_set_value_needs_old_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 looks for fp32_values and the like, which `values` has replaced, and aborts."""
    return not op.has("ValueTensor")


@giving
def _sliced_as_in_onnx(op: Operands) -> np.ndarray:
    x = op.array("Input")
    for axis, *span in _spans(op, "strides"):
        x = x.take(np.array(_onnx_range(x.shape[axis], *span), int), axis)
    return x.squeeze(tuple(op.attr("decrease_axis", [])))


@fault(
    "strided_slice",
    EXPORTED,
    "shape error",
    paddle=PADDLE_2,
    side="convention",
    says=SQUEEZES_MORE,
    instead=_sliced_as_in_onnx,
)
def onnx_reverse_slice_stops_at_minus_one(op: Site, check: FailedCheck) -> bool:
    """Under a negative stride Paddle reads the end -1 as "past the first element", and ONNX as the last element."""
    ends, strides = integers(op, "ends"), integers(op, "strides")
    return ends is None or strides is None or any(end == -1 and stride < 0 for end, stride in zip(ends, strides))


@fault("strided_slice", EXPORTED, "shape", paddle=PADDLE_3, instead=without(decrease_axis=[]))
def onnx_strided_slice_keeps_decreased_axes(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR drops decrease_axis, so the export keeps those dimensions."""
    return bool(op.attr("decrease_axis"))


@fault("strided_slice", EXPORTED, "shape", paddle=PADDLE_2, side="convention", instead=reshaped())
def onnx_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """With every axis decreased Paddle 2.6 still gives the shape [1], and the export can give a 0-D tensor."""
    return len(op.attr("decrease_axis", [])) == op.rank("Input")


@fault("slice", EXPORTED, "value shape", paddle=BOTH, side="reference", instead=giving(defined))
def onnx_slice_at_negative_axis_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel passes over a negative axis, and the export counts it from the end."""
    return min(op.attr("axes", []), default=0) < 0


@fault("temporal_shift", EXPORTED, "error", paddle=BOTH, says=TWO_UNKNOWN_SIZES)
def onnx_temporal_shift_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The export takes channels, height and width from the declared shape, where they may be -1."""
    return has_unknown_sizes(op, check)


def _onnx_range(size: int, start: int, end: int, step: int) -> range:
    """The places that ONNX's Slice takes. Unlike Python, it starts a backward slice at 0 at the least."""
    return range(size)[max(start, -size) : end : step]


def _spans(op: Operands, steps: str) -> list[tuple[int, ...]]:
    """The axis, the start, the end and the step of each sliced axis."""
    return list(zip(op.attr("axes"), *(integers(op, name) or [] for name in ("starts", "ends", steps))))


def _set_at(op: Operands, wraps: bool) -> np.ndarray:
    """Version 2 adds the size once to a negative bound, and over several axes takes any backward span for empty."""
    out, spans = op.array("Input").copy(), _spans(op, "steps")
    places = [range(size) for size in out.shape]
    for axis, start, end, step in spans:
        size = out.shape[axis]
        start, end = (bound + size * (wraps and bound < 0) for bound in (start, end))
        if len(spans) > 1 and min(end, size) <= start:
            return out
        places[axis] = range(start, min(end, size), step)
    value = op.array("ValueTensor") if op.has("ValueTensor") else np.reshape(op.attr("values"), op.attr("shape"))
    if value.ndim != out.ndim:
        value = np.expand_dims(value, op.attr("decrease_axes", []))
    if all(places):
        out[np.ix_(*places)] = value
    return out


@fault(
    "set_value",
    EXPORTED,
    "value error",
    paddle=BOTH,
    says=either(
        at_node("ScatterElements ScatterND", ""),
        no_broadcast("Expand"),
        "invalid expand shape",
        "branch_ScatterND",
    ),
    instead=(giving(lambda op: _set_at(op, wraps=False)), giving(lambda op: _set_at(op, wraps=True))),
)
def onnx_set_value_does_not_normalise_bounds(op: Site, check: FailedCheck) -> bool:
    """The export counts from start to end as they are written, which is wrong for negative or too large bounds."""
    starts, ends, steps = (integers(op, name) for name in ("starts", "ends", "steps"))
    if starts is None or ends is None or steps is None:
        return True
    sizes = [op.shape("Input")[axis] for axis in op.attr("axes", [])]
    return min([0, *starts, *ends, *steps]) < 0 or any(start >= size for start, size in zip(starts, sizes))
