"""Faults of the export to ONNX in ops over images: pooling, convolution, resizing and detection."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault, geometry
from .export import EXPORTED, WRONG_GRAPH, largest_gap

_POOLS = "pool2d pool3d"
_TRANSPOSED = "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose"
_LINEAR = "bilinear_interp_v2 bilinear_interp linear_interp_v2 trilinear_interp_v2"
_NEAREST = "nearest_interp_v2 nearest_interp"


@fault(_POOLS, EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_adaptive_pool_slides_one_window(op: Site, check: FailedCheck) -> bool:
    """The export slides one window at one stride, which is adaptive pooling only where the output divides the input."""
    return geometry.is_uneven_adaptive(op)


@fault(_POOLS, "onnxruntime", "value", paddle=BOTH, side="reference")
def onnx_adaptive_max_pool_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel for adaptive max pooling slides a window as large as the output. The export is right."""
    return geometry.adaptive_max_slides(op)


@fault(_POOLS, "onnxruntime", WRONG_GRAPH, paddle=BOTH, side="convention")
def onnx_pool_window_outside_input(op: Site, check: FailedCheck) -> bool:
    """For a window of nothing but padding Paddle gives -FLT_MAX, 0 or NaN. ONNX drops it, or refuses the padding."""
    return any(axis.has_empty_window or axis.after >= axis.kernel for axis in geometry.pool_axes(op))


@fault(_POOLS, EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_pool_pads_with_zeros_first(op: Site, check: FailedCheck) -> bool:
    """Where `paddings` reach the window's size the export pads with zeros first, even under SAME or VALID."""
    axes = geometry.pool_axes(op)
    return bool(axes) and max(op.attr("paddings", [0])) >= max(_exported_kernel(op))


def _exported_kernel(op: Site) -> list[int]:
    """The window as the exporter cuts it down, by the input and the padding that is written before it."""
    axes, paddings = geometry.pool_axes(op), op.attr("paddings", [0, 0, 0])
    befores = paddings[::2] if len(paddings) == 2 * len(axes) else paddings
    return [min(axis.kernel, axis.size + before) for axis, before in zip(axes, befores)]


@fault(_POOLS, EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_pool_shrinks_large_window(op: Site, check: FailedCheck) -> bool:
    """The export cuts down a window that is larger than the input, without counting all the padding in force."""
    return _exported_kernel(op) != [axis.kernel for axis in geometry.pool_axes(op)]


@fault(_POOLS, "onnxruntime", WRONG_GRAPH, paddle=BOTH)
def onnx_same_pool_with_long_stride(op: Site, check: FailedCheck) -> bool:
    """Under SAME, where the windows leave the end of the input over, ONNX Runtime pads by a negative amount."""
    return op.attr("padding_algorithm") == "SAME" and any(
        (axis.size - 1) // axis.stride * axis.stride + axis.kernel < axis.size for axis in geometry.pool_axes(op)
    )


@fault(_POOLS, "onnxruntime", "value", paddle=BOTH, side="reference")
def onnx_pool_divisor_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's inclusive average takes the first padding for both ends when it counts. ONNX Runtime is right."""
    return geometry.divisor_ignores_end_padding(op)


@fault(_POOLS, "onnxruntime", "value", paddle=BOTH, onnxruntime="<1.29")
def onnx_ceil_pool_divides_by_whole_window(op: Site, check: FailedCheck) -> bool:
    """Before 1.29, ONNX Runtime's inclusive average also counts what ceil_mode adds beyond the padding."""
    return geometry.divisor_is_clipped(op)


@fault(_TRANSPOSED, EXPORTED, WRONG_GRAPH, paddle=BOTH, side="convention")
def onnx_same_transposed_conv_differs(op: Site, check: FailedCheck) -> bool:
    """Under SAME, ONNX multiplies the size by the stride. Paddle pads as for a forward convolution, undilated."""
    steps = (*op.attr("strides", []), *op.attr("dilations", []))
    return op.attr("padding_algorithm") == "SAME" and max(steps, default=1) > 1


@fault(_TRANSPOSED, EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_transposed_conv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The export drops output_size, and gives the smallest size that the strides allow."""
    return bool(op.attr("output_size")) and max(op.attr("strides", [1])) > 1


@fault(_LINEAR, "onnxruntime", "value", paddle=BOTH, side="convention")
def onnx_resize_to_one_takes_the_centre(op: Site, check: FailedCheck) -> bool:
    """Where an output size is 1 Paddle takes pixel 0, and the half-pixel formula of ONNX the centre."""
    is_half_pixel = not op.attr("align_corners", True) and op.attr("align_mode", 1) == 0
    return is_half_pixel and min(op.shape("Out")[2:]) <= 1


@fault(_NEAREST, "onnxruntime", "value", paddle=BOTH)
def onnx_nearest_breaks_ties_downwards(op: Site, check: FailedCheck) -> bool:
    """With align_corners Paddle takes the later of two pixels that are as near. The export leaves ONNX the earlier."""
    return op.attr("align_corners", True)


@fault(f"{_LINEAR} {_NEAREST}", EXPORTED, "error", paddle=BOTH)
def onnx_resize_needs_a_scale_an_axis(op: Site, check: FailedCheck) -> bool:
    """Paddle takes one scale in a tensor for every axis. The export passes it on alone, and the model is invalid."""
    return op.has("Scale") and math.prod(op.shape("Scale")) < op.rank() - 2


@fault(f"{_LINEAR} {_NEAREST}", EXPORTED, "error", paddle=PADDLE_3)
def onnx_resize_cannot_read_scale(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores the scales as doubles, and Paddle2ONNX 2.1 gives up on them."""
    return "MUST be ir::FloatAttribute" in check.failure.message


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_2, side="reference")
def onnx_nearest_grid_in_3d_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6's CPU kernel does not round the coordinates of a 3-D grid under "nearest"."""
    return op.rank() == 5 and op.attr("mode") == "nearest"


@fault("temporal_shift", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_temporal_shift_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The export takes channels, height and width from the declared shape, where they may be -1."""
    return check.variant.dynamic_shape


@fault("roi_align", EXPORTED, "error", paddle=PADDLE_2)
def onnx_roi_align_keeps_negative_ratio(op: Site, check: FailedCheck) -> bool:
    """Paddle's adaptive sampling ratio is -1 and that of ONNX is 0, and the export does not change it."""
    return op.attr("sampling_ratio", -1) < 0


@fault("roi_align", "onnxruntime", "value", paddle=BOTH)
def onnx_roi_align_reads_first_image(op: Site, check: FailedCheck) -> bool:
    """The export ignores RoisNum, and cuts every region from the first image."""
    counts = op.values("RoisNum") if op.has("RoisNum") else None
    return op.shape()[0] > 1 and (counts is None or bool(counts[1:].any()))


@fault("roi_align", "onnxruntime", "value", paddle=BOTH)
def onnx_roi_align_ignores_aligned(op: Site, check: FailedCheck) -> bool:
    """The export drops `aligned`, so the opset decides: the half-pixel shift is off before 16, and on from there."""
    return op.attr("aligned", False) != ((check.variant.opset or 0) >= 16)


@fault("yolo_box", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_yolo_box_slices_iou_for_boxes(op: Site, check: FailedCheck) -> bool:
    """With iou_aware the export reads the boxes from the leading channels, which hold the IoUs."""
    return op.attr("iou_aware", False)


@fault("multiclass_nms3", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_nms_takes_one_image(op: Site, check: FailedCheck) -> bool:
    """The exported graph is right only for a batch of one, and a larger one gets a warning but no refusal."""
    return op.shape("Scores")[0] > 1


@fault("multiclass_nms3", "onnxruntime", "error", paddle=BOTH)
def onnx_nms_of_doubles(op: Site, check: FailedCheck) -> bool:
    """ONNX's NonMaxSuppression takes only float32, and the export does not cast."""
    return op.dtype("Scores") == "float64"


@fault("multiclass_nms3", "onnxruntime", "error", paddle=PADDLE_2)
def onnx_nms_uses_old_reduction(op: Site, check: FailedCheck) -> bool:
    """At opset 18 the export still gives ReduceMin its axes as an attribute, and the model is invalid."""
    return "Unrecognized attribute: axes for operator ReduceMin" in check.failure.message


@fault("multiclass_nms3", "onnxruntime", "error", paddle=PADDLE_2)
def onnx_nms_squeezes_single_box(op: Site, check: FailedCheck) -> bool:
    """Where one box is left the export squeezes its list to a scalar, and then gathers from that."""
    return "axis 0 is not in valid range [-0,-1]" in check.failure.message


@fault(_LINEAR, "onnxruntime", "value", paddle=BOTH, side="both")
def onnx_resize_truncates_bytes_differently(op: Site, check: FailedCheck) -> bool:
    """Both sides truncate a float32 blend of bytes, so a whole result can come out 1 too low, at different pixels."""
    return op.dtype() == "uint8" and largest_gap(check) == 1


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_2, side="convention")
def onnx_nearest_grid_rounds_halves_to_even(op: Site, check: FailedCheck) -> bool:
    """Halfway between two pixels Paddle 2.6 takes the one further from 0, and ONNX the even one."""
    return geometry.samples_halfway(op)


@fault("multiclass_nms3", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_nms_has_no_runner(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses NonMaxSuppression, and then fails an assertion because nothing implements it."""
    return "has no runners that implement it" in check.failure.message


@fault("multiclass_nms3", "onnxruntime", "value shape", paddle=BOTH)
def onnx_nms_top_k_limits_the_survivors(op: Site, check: FailedCheck) -> bool:
    """nms_top_k limits the candidates, and -1 not at all. The export limits the survivors, and with -1 keeps none."""
    return op.attr("nms_top_k", -1) < op.shape("Scores")[-1]


@fault("yolo_box", "onnxruntime", "value", paddle=BOTH, side="convention")
def onnx_yolo_box_drops_box_at_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle keeps a box whose confidence equals conf_thresh, and the export drops it."""
    values = op.values()
    return values is None or bool(np.isclose(np.tanh(values / 2) / 2 + 0.5, op.attr("conf_thresh", 0.01)).any())


@fault(_TRANSPOSED, "tensorrt-onnx", WRONG_GRAPH, paddle=BOTH)
def rtx_valid_transposed_conv_drops_output_padding(op: Site, check: FailedCheck) -> bool:
    """Under VALID, TensorRT-RTX's parser leaves output_padding out of the output's size."""
    return op.attr("padding_algorithm") == "VALID" and any(op.attr("output_padding", []))


@fault(_POOLS, "tensorrt-onnx", WRONG_GRAPH, paddle=BOTH, side="convention")
def rtx_same_pool_ignores_ceil_mode(op: Site, check: FailedCheck) -> bool:
    """Under SAME, ceil_mode can give Paddle one more window, and TensorRT keeps to the size that SAME defines."""
    return op.attr("padding_algorithm") == "SAME" and any(
        axis.count != math.ceil(axis.size / axis.stride) for axis in geometry.pool_axes(op)
    )


@fault("nearest_interp bilinear_interp", "onnxruntime", "value", paddle=PADDLE_2, side="convention")
def onnx_old_resize_samples_by_scale(op: Site, check: FailedCheck) -> bool:
    """The old ops sample by the ratio of the sizes, and ONNX by the scale: these differ where a size is rounded."""
    return op.attr("scale", 0) > 0 and any(size * op.attr("scale") % 1 for size in op.shape()[2:])


@fault(_TRANSPOSED, "tensorrt-onnx", "error", paddle=BOTH)
def rtx_transposed_conv_with_stride_and_dilation(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a transposed convolution that has both, and then fails a check of its own as it builds."""
    return "Strided & Dilated Deconv" in check.failure.message


@fault(f"{_LINEAR} {_NEAREST}", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_resize_by_fed_scale(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails an assertion of its own as it parses a Resize of integers whose scales are fed."""
    return op.has("Scale") and "!isInFlight" in check.failure.message


@fault(_POOLS, "tensorrt-onnx", "error", paddle=BOTH)
def rtx_ceil_pool_pads_past_window(op: Site, check: FailedCheck) -> bool:
    """For ceil_mode TensorRT-RTX pads an exclusive average itself, and then refuses padding as large as the window."""
    return op.attr("ceil_mode", False) and "padding size is larger than or equal to the filter" in check.failure.log


@fault(_NEAREST, "onnxruntime", "value", paddle=BOTH)
def onnx_nearest_falls_short_of_pixel(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime divides by the scale in float32, so a place right on a pixel can fall into the one before."""

    def picked(axis: geometry.Resize) -> list[int]:
        return [int(at) for at in np.arange(axis.out, dtype="float32") / np.float32(axis.scale or axis.out / axis.size)]

    axes = geometry.resizes(op)
    return not op.attr("align_corners", True) and (not axes or any(picked(a) != a.nearest(False) for a in axes))


@fault("multiclass_nms3", "onnxruntime", WRONG_GRAPH, paddle=PADDLE_3)
def onnx_nms_filters_background_twice(op: Site, check: FailedCheck) -> bool:
    """To drop class 0 the export takes NonZero of a column, and reads both rows of the result as boxes to keep."""
    return op.attr("background_label", 0) == 0


@fault("grid_sampler", "onnxruntime", "value", paddle=PADDLE_3, side="convention")
def onnx_grid_sampler_rounds_first(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime rounds to the nearest pixel before it reflects, and Paddle after, so a tie goes the other way."""
    return op.attr("padding_mode") == "reflection" and geometry.samples_halfway(op)
