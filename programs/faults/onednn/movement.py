"""Faults of the ops that reshape, slice, join and fill on the CPU."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault
from ..conditions import ONEDNN, given_integers, shortest_axes

#: A kernel that indexes outside a vector can fail in any way.
OUT_OF_BOUNDS = "error shape value crash timeout"


def _is_float32(op: Site, slot: str = "X") -> bool:
    """oneDNN has none of these kernels for the other dtypes that programs use."""
    return op.dtype(slot) == "float32"


@fault("slice", ONEDNN, "shape", paddle=BOTH)
def onednn_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """A slice that drops every axis has shape [1] on oneDNN. It should be a scalar."""
    return _is_float32(op, "Input") and len(op.attr("decrease_axis", [])) == op.rank("Input")


@fault("slice", ONEDNN, "error", paddle=BOTH)
def onednn_slice_start_before_beginning(op: Site, check: FailedCheck) -> bool:
    """oneDNN's slice raises on a start further back than the axis is long. It should start at 0."""
    pairs = zip(given_integers(op, "starts", "StartsTensor", "StartsTensorList"), shortest_axes(op, check))
    return _is_float32(op, "Input") and any(start < -size for start, size in pairs)


@fault("slice", ONEDNN, OUT_OF_BOUNDS, paddle=BOTH, side="both")
def onednn_slice_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's slice uses a negative axis as an index, and corrupts the heap. The CPU kernel passes over that axis.

    Both should count from the end.
    """
    return _is_float32(op, "Input") and min(op.attr("axes"), default=0) < 0


@fault("transpose2 transpose", ONEDNN, OUT_OF_BOUNDS, paddle=BOTH)
def onednn_transpose_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's transpose uses a negative axis as an index, and corrupts the heap. It should count from the end."""
    return _is_float32(op) and op.rank() > 1 and min(op.attr("axis")) < 0


@fault("split", ONEDNN, OUT_OF_BOUNDS, paddle=BOTH, side="both")
def onednn_split_negative_axis(op: Site, check: FailedCheck) -> bool:
    """oneDNN's split uses a negative axis as an index, and corrupts the heap. The CPU kernel cuts the flat memory.

    Both should count from the end.
    """
    axis = given_integers(op, "axis", "AxisTensor") if op.has("AxisTensor") else [op.attr("axis", 0)]
    return _is_float32(op) and min(axis, default=0) < 0


@fault("split", ONEDNN, "error value", paddle=BOTH)
def onednn_split_steps_by_minus_one(op: Site, check: FailedCheck) -> bool:
    """After a section of -1, oneDNN's split moves back by one. It should move on by that section's length."""
    return _is_float32(op) and -1 in given_integers(op, "sections", "SectionsTensorList")[:-1]


@fault("squeeze2 reshape flatten_contiguous_range", ONEDNN, "error", paddle=BOTH)
def onednn_cannot_reshape_scalar(op: Site, check: FailedCheck) -> bool:
    """oneDNN cannot describe a scalar input to these ops, and raises. It should pass the one element on."""
    return _is_float32(op) and op.rank() == 0


@fault("fill_constant", ONEDNN, "error", paddle=BOTH)
def onednn_filled_scalar_is_unusable(op: Site, check: FailedCheck) -> bool:
    """oneDNN's fill_constant describes a scalar as having no elements, so the next oneDNN kernel raises."""
    return _is_float32(op, "Out") and op.rank("Out") == 0 and bool(op.consumers())


@fault("expand_v2", "onednn", OUT_OF_BOUNDS, paddle=BOTH)
def onednn_expand_misaligns_kept_size(op: Site, check: FailedCheck) -> bool:
    """When oneDNN's expand adds axes, a -1 takes the input's size counted from the front. It should be from the end."""
    shape = given_integers(op, "shape", "Shape", "expand_shapes_tensor")
    return _is_float32(op) and len(shape) > op.rank() and -1 in shape


@fault("pad", ONEDNN, OUT_OF_BOUNDS, paddle=BOTH)
def onednn_pad_is_pad2d(op: Site, check: FailedCheck) -> bool:
    """oneDNN reads pad's paddings as pad2d's, so it pads other axes than those named and writes past the output."""
    return _is_float32(op) and (op.rank() == 1 or any(op.attr("paddings")))


@fault("concat", "passes onednn", "crash", paddle=BOTH)
def seqpool_pass_needs_concat_producer(op: Site, check: FailedCheck) -> bool:
    """seqpool_cvm_concat_fuse_pass asks which op made the first input of a concat on axis 1, and dies on a weight."""
    return op.attr("axis") == 1 and op.is_weight("AxisTensor" if op.has("AxisTensor") else "X")
