"""Faults of the ops that reshape, slice, index and join tensors in OpenVINO."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from ...slicing import OPEN_END
from .engine import openvino_fault, says

_DYNAMIC_RANK = "with dynamic rank"


@openvino_fault("concat", "shape error")
def openvino_concat_ignores_axis_tensor(op: Site, check: FailedCheck) -> bool:
    """The converter reads `axis` even where AxisTensor overrules it."""
    return op.has("AxisTensor")


@openvino_fault("expand_v2 expand_as_v2", "crash")
def openvino_expand_to_scalar(op: Site, check: FailedCheck) -> bool:
    """Expanding a 0-D tensor to an empty shape kills the process."""
    return op.rank("Out") == 0


@openvino_fault("flatten_contiguous_range", "shape error")
def openvino_flatten_negative_stop(op: Site, check: FailedCheck) -> bool:
    """The converter does not count a negative `stop_axis` from the end."""
    return op.attr("stop_axis", 1) < 0


@openvino_fault("gather", "shape error")
def openvino_gather_keeps_index_column(op: Site, check: FailedCheck) -> bool:
    """Paddle reads an index of shape [n, 1] as [n]. The converter keeps the 1 in the result."""
    return op.rank("Index") == 2


@openvino_fault("scatter", "value")
def openvino_scatter_clears_other_rows(op: Site, check: FailedCheck) -> bool:
    """Without `overwrite`, the rows that no index names become zero. They should keep their values."""
    return not op.attr("overwrite", True)


@openvino_fault("slice", "shape value", side="reference")
def openvino_slice_negative_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel does not count a negative axis from the end. OpenVINO does, which is right."""
    return min(op.attr("axes", [0])) < 0


@openvino_fault("strided_slice", "shape", side="convention")
def openvino_strided_slice_to_scalar(op: Site, check: FailedCheck) -> bool:
    """With every axis dropped, Paddle's kernel gives shape [1] and OpenVINO a 0-D tensor."""
    return len(op.attr("decrease_axis", ())) == op.rank("Input")


@openvino_fault("tile", "value")
def openvino_tile_without_repeats(op: Site, check: FailedCheck) -> bool:
    """With no repeats the result should be the input, and is never written."""
    return not (op.attr("repeat_times") or op.has("RepeatTimes") or op.has("repeat_times_tensor"))


@openvino_fault("transpose2", "value")
def openvino_transpose_of_vector(op: Site, check: FailedCheck) -> bool:
    """The transpose of a vector should be that vector, and is never written."""
    return op.rank() == 1


@openvino_fault("squeeze2", "error")
def openvino_squeeze_of_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """Where unknown sizes decide which axes go, the converter accepts the op and the CPU plugin does not."""
    return check.variant.dynamic_shape and says(check, f"Squeeze operation {_DYNAMIC_RANK}")


@openvino_fault("unsqueeze2", "error")
def openvino_unsqueeze_by_fed_axes(op: Site, check: FailedCheck) -> bool:
    """The converter accepts axes that are fed, and the CPU plugin then refuses a result of unknown rank."""
    return (op.has("AxesTensor") or op.has("AxesTensorList")) and says(check, f"Unsqueeze operation {_DYNAMIC_RANK}")


@openvino_fault("unsqueeze2", "shape error")
def openvino_unsqueeze_takes_axes_at_once(op: Site, check: FailedCheck) -> bool:
    """Paddle inserts the axes one after another. OpenVINO reads them all as places in the result."""
    return op.rank("Out") > op.rank() + 1


@openvino_fault("gather", "error")
def openvino_gather_by_fed_axis(op: Site, check: FailedCheck) -> bool:
    """The converter accepts an Axis that is fed, and compiling the model then needs its value."""
    return op.has("Axis") and not op.is_weight("Axis") and says(check, "axis value is not set")


@openvino_fault("one_hot_v2", "error")
def openvino_one_hot_ignores_dtype(op: Site, check: FailedCheck) -> bool:
    """The converter gives float32 whatever `dtype` says, and Paddle then refuses the output."""
    return op.dtype("Out") != "float32" and says(check, "requires output type")


@openvino_fault("split", "value", side="reference")
def openvino_split_negative_axis(op: Site, check: FailedCheck) -> bool:
    """With sections, or with the axis in a tensor, Paddle's CPU kernel does not count a negative axis from the end.
    OpenVINO does, which is right."""
    if op.has("AxisTensor"):
        axis = op.values("AxisTensor")
        return axis is None or axis.item() < 0
    return (op.has("SectionsTensorList") or bool(op.attr("sections"))) and op.attr("axis", 0) < 0


@openvino_fault("rnn", "value")
def openvino_rnn_ignores_lengths(op: Site, check: FailedCheck) -> bool:
    """The converter runs every sequence to the full length. Past SequenceLength the output should be zero."""
    return op.has("SequenceLength")


@openvino_fault("set_value", "value error")
def openvino_set_value_negative_step(op: Site, check: FailedCheck) -> bool:
    """The converter adds the axis's size to a negative step, as if it were an index."""
    return min(op.attr("steps") or [1]) < 0


@openvino_fault("set_value", "value error")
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


@openvino_fault("one_hot_v2", "error")
def openvino_one_hot_of_scalar(op: Site, check: FailedCheck) -> bool:
    """The CPU plugin refuses a 0-D index where the depth is a tensor."""
    return op.rank() == 0 and says(check, "incorrect number of input/output dimensions")


@openvino_fault("tile", "value")
def openvino_tile_with_other_rank(op: Site, check: FailedCheck) -> bool:
    """With more or fewer repeats than the input has axes, a result of rank 4 or more can stay unwritten."""
    listed = op.op.inputs.get("repeat_times_tensor") or op.attr("repeat_times", ())
    count = op.shape("RepeatTimes")[0] if op.has("RepeatTimes") else len(listed)
    return max(op.rank(), count) >= 4 and count != op.rank()


@openvino_fault("set_value", "value error")
def openvino_set_value_counts_from_unknown_end(op: Site, check: FailedCheck) -> bool:
    """Under dynamic shapes a negative bound is not counted from the end that the axis has in the run."""
    return check.variant.dynamic_shape and min([0, *op.attr("starts", ()), *op.attr("ends", ())]) < 0
