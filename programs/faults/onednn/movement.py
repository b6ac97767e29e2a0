"""Faults of the ops that reshape, slice, join and fill on the CPU."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault
from ..conditions import ONEDNN, given_integers, shortest_axes
from .kernels import (
    ANY_FAILURE,
    NO_RESHAPE,
    NO_SUBMEMORY,
    in_float64,
    is_float32,
    refusal,
)

_DAMAGES_HEAP = "it writes outside its memory"


@fault("slice", ONEDNN, "shape", paddle=BOTH, instead=lambda op, check: afterwards(op, lambda op: op.result().ravel()))
def onednn_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """A slice that drops every axis has shape [1] on oneDNN. It should be a scalar."""
    return is_float32(op, "Input") and len(op.attr("decrease_axis", [])) == op.rank("Input")


@fault("slice", ONEDNN, "error", paddle=BOTH, says=NO_SUBMEMORY)
def onednn_slice_start_before_beginning(op: Site, check: FailedCheck) -> bool:
    """oneDNN's slice raises on a start further back than the axis is long. It should start at 0."""
    pairs = zip(given_integers(op, "starts", "StartsTensor", "StartsTensorList"), shortest_axes(op, check))
    return is_float32(op, "Input") and any(start < -size for start, size in pairs)


@fault(
    "slice",
    ONEDNN,
    ANY_FAILURE,
    paddle=BOTH,
    side="both",
    unpredictable=_DAMAGES_HEAP,
    avoided_by=lambda op, check: changed(op, axes=[axis % op.rank("Input") for axis in op.attr("axes")]),
)
def onednn_slice_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's slice uses a negative axis as an index, and corrupts the heap. The CPU kernel passes over that axis.

    Both should count from the end.
    """
    return is_float32(op, "Input") and min(op.attr("axes"), default=0) < 0


@fault(
    "transpose2 transpose",
    ONEDNN,
    ANY_FAILURE,
    paddle=BOTH,
    unpredictable=_DAMAGES_HEAP,
    avoided_by=lambda op, check: changed(op, axis=[axis % op.rank() for axis in op.attr("axis")]),
)
def onednn_transpose_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's transpose uses a negative axis as an index, and corrupts the heap. It should count from the end."""
    return is_float32(op) and op.rank() > 1 and min(op.attr("axis"), default=0) < 0


def _split_axis(op: Site) -> int:
    return min(given_integers(op, "axis", "AxisTensor") if op.has("AxisTensor") else [op.attr("axis", 0)], default=0)


@fault(
    "split",
    ONEDNN,
    ANY_FAILURE,
    paddle=BOTH,
    side="both",
    unpredictable=_DAMAGES_HEAP,
    avoided_by=lambda op, check: changed(op, "AxisTensor", axis=_split_axis(op) % op.rank()),
)
def onednn_split_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's split uses a negative axis as an index, and corrupts the heap. The CPU kernel cuts the flat memory.

    Both should count from the end.
    """
    return is_float32(op) and _split_axis(op) < 0


def _split_by_given_steps(op: Operands) -> dict[str, list[np.ndarray]]:
    x, axis, steps = op.array(), _split_axis(op), given_integers(op, "sections", "SectionsTensorList")
    lengths = [x.shape[axis] - sum(steps) - 1 if step == -1 else step for step in steps]
    starts = np.cumsum([0, *steps[:-1]])
    return {"Out": [x.take(range(start, start + length), axis) for start, length in zip(starts, lengths)]}


@fault(
    "split",
    ONEDNN,
    "error value",
    paddle=BOTH,
    says=NO_SUBMEMORY,
    instead=lambda op, check: computing(op, _split_by_given_steps),
)
def onednn_split_steps_by_minus_one(op: Site, check: FailedCheck) -> bool:
    """After a section of -1, oneDNN's split moves back by one. It should move on by that section's length."""
    return is_float32(op) and -1 in given_integers(op, "sections", "SectionsTensorList")[:-1]


@fault("squeeze2 reshape flatten_contiguous_range", ONEDNN, "error", paddle=BOTH, says=refusal("reorder"))
def onednn_cannot_reshape_scalar(op: Site, check: FailedCheck) -> bool:
    """oneDNN cannot describe a scalar input to these ops, and raises. It should pass the one element on."""
    return is_float32(op) and op.rank() == 0


@fault("fill_constant", ONEDNN, "error", paddle=BOTH, says=refusal(r"\w+") + f"|{NO_RESHAPE}")
def onednn_filled_scalar_is_unusable(op: Site, check: FailedCheck) -> bool:
    """oneDNN's fill_constant describes a scalar as having no elements, so the next oneDNN kernel raises."""
    return is_float32(op, "Out") and op.rank("Out") == 0 and bool(op.consumers())


def _expanded(op: Site) -> list[int]:
    return given_integers(op, "shape", "Shape", "expand_shapes_tensor")


def _keeping_sizes_from_front(op: Site, check: FailedCheck) -> Rewrite:
    front = dict(enumerate(op.shape()))
    shape = [int(front.get(axis, -1)) if size == -1 else size for axis, size in enumerate(_expanded(op))]
    return changed(op, "Shape", "expand_shapes_tensor", shape=shape)


@fault(
    "expand_v2",
    "onednn",
    "error shape",
    paddle=BOTH,
    says=f"{refusal('binary')}|non-singleton dimension does not match",
    instead=_keeping_sizes_from_front,
)
def onednn_expand_misaligns_kept_size(op: Site, check: FailedCheck) -> bool:
    """When oneDNN's expand adds axes, a -1 takes the input's size counted from the front. It should be from the end."""
    return is_float32(op) and len(_expanded(op)) > op.rank() and -1 in _expanded(op)[: op.rank()]


@fault(
    "expand_v2",
    "onednn",
    ANY_FAILURE,
    paddle=BOTH,
    unpredictable="the size comes from stale memory",
    avoided_by=in_float64,
)
def onednn_expand_reads_past_sizes(op: Site, check: FailedCheck) -> bool:
    """For a -1 further back than the input has axes, oneDNN's expand reads past the end of the input's sizes."""
    return is_float32(op) and -1 in _expanded(op)[op.rank() :]


@fault("pad", ONEDNN, ANY_FAILURE, paddle=BOTH, unpredictable=_DAMAGES_HEAP, avoided_by=in_float64)
def onednn_pad_is_pad2d(op: Site, check: FailedCheck) -> bool:
    """oneDNN reads pad's paddings as pad2d's, so it pads other axes than those named and writes past the output."""
    return is_float32(op) and (op.rank() == 1 or any(op.attr("paddings")))
