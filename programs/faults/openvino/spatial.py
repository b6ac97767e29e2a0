"""Faults of convolutions, poolings, interpolations and detection in OpenVINO."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import geometry
from ..onnx.spatial import onnx_yolo_box_drops_box_at_threshold
from .engine import openvino_fault, says

_POOLS, _TRANSPOSED = "pool2d pool3d", "conv2d_transpose depthwise_conv2d_transpose"
_INTERPOLATIONS = "bilinear_interp_v2 nearest_interp_v2"


@openvino_fault(f"{_POOLS} {_INTERPOLATIONS}", "shape value error")
def openvino_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The converter reads a channels-last tensor as if its channels came first."""
    return geometry.is_channels_last(op)


@openvino_fault("conv2d depthwise_conv2d", "value", side="convention")
def openvino_same_keeps_dilation(op: Site, check: FailedCheck) -> bool:
    """Under SAME padding, Paddle's kernel resets the dilations to 1 and OpenVINO keeps them."""
    return op.attr("padding_algorithm") == "SAME" and max(op.attr("dilations", [1])) > 1


@openvino_fault(_TRANSPOSED, "shape value error", side="convention")
def openvino_transposed_conv_ignores_same(op: Site, check: FailedCheck) -> bool:
    """A transposed convolution under SAME padding is not padded as Paddle pads it, and comes out at another size."""
    return op.attr("padding_algorithm") == "SAME"


@openvino_fault(_TRANSPOSED, "shape error")
def openvino_transposed_conv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The converter reads neither `output_padding` nor `output_size`, and gives the smallest output."""
    return any(op.attr("output_padding", ())) or bool(op.attr("output_size"))


@openvino_fault(_POOLS, "shape error")
def openvino_adaptive_pool_turns_global(op: Site, check: FailedCheck) -> bool:
    """One output size of 1 makes the converter pool globally. All of them should have to be 1."""
    return geometry.is_adaptive(op) and min(op.attr("ksize")) == 1 < max(op.attr("ksize"))


@openvino_fault(_POOLS, "value", side="reference")
def openvino_adaptive_max_pool_is_right(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel slides a window for adaptive max pooling. OpenVINO divides the input, which is right."""
    return geometry.adaptive_max_slides(op)


@openvino_fault(_POOLS, "value", side="reference")
def openvino_avg_pool_counts_end_padding(op: Site, check: FailedCheck) -> bool:
    """With uneven padding, the CPU kernel's inclusive average counts the first padding at both ends.
    OpenVINO counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@openvino_fault("bilinear_interp_v2", "value", side="convention")
def openvino_bilinear_to_one_pixel(op: Site, check: FailedCheck) -> bool:
    """For an output size of 1 Paddle takes the first pixel, and OpenVINO's half-pixel formula the centre."""
    is_half_pixel = not op.attr("align_corners", True) and op.attr("align_mode", 1) == 0
    return is_half_pixel and any(axis.out == 1 < axis.size for axis in geometry.resizes(op))


@openvino_fault("bilinear_interp_v2", "value", side="convention")
def openvino_bilinear_rounds_integers(op: Site, check: FailedCheck) -> bool:
    """An interpolated uint8 is rounded by OpenVINO, and truncated by Paddle."""
    return op.dtype() == "uint8"


@openvino_fault("nearest_interp_v2", "value")
def openvino_nearest_picks_other_pixels(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `align_corners`, and rounds up where it shrinks an image. Paddle rounds down."""
    axes = geometry.resizes(op)
    return not axes or any(_nearest(axis) != axis.nearest(op.attr("align_corners", True)) for axis in axes)


def _nearest(axis: geometry.Resize) -> list[int]:
    """The pixel that OpenVINO copies to each place."""
    scale = np.float32(1 if axis.out == axis.size else axis.scale or axis.out / axis.size)
    places = np.arange(axis.out, dtype="float32") / scale
    return np.minimum(np.ceil(places) if scale < 1 else np.floor(places), axis.size - 1).astype(int).tolist()


@openvino_fault("grid_sampler", "value")
def openvino_grid_sampler_rounds_first(op: Site, check: FailedCheck) -> bool:
    """OpenVINO rounds to the nearest pixel before it reflects, and Paddle after, so a tie goes the other way."""
    return op.attr("padding_mode") == "reflection" and geometry.samples_halfway(op)


@openvino_fault("conv2d depthwise_conv2d matmul_v2", "value")
def openvino_int8_layer_saturates(op: Site, check: FailedCheck) -> bool:
    """A layer whose inputs are both dequantised runs in INT8, even when FP32 is asked for.
    On a processor without VNNI, its sums of two products saturate at 16 bits."""
    makers = [op.producer(slot) for slot in ("Input", "Filter", "X", "Y") if op.has(slot)]
    return all(maker and maker.type == "dequantize_linear" for maker in makers)


@openvino_fault("yolo_box", "error")
def openvino_yolo_box_iou_aware(op: Site, check: FailedCheck) -> bool:
    """With `iou_aware`, the converter reshapes the input to a size that it does not have."""
    return op.attr("iou_aware") and says(check, "reshape pattern")


@openvino_fault("conv2d depthwise_conv2d", "error")
def openvino_fused_sum_cannot_broadcast(op: Site, check: FailedCheck) -> bool:
    """A sum is fused into the convolution before it, which fails when the other term turns out to broadcast."""
    is_summed = any(user.type == "elementwise_add" for user in op.consumers())
    return is_summed and check.variant.dynamic_shape and says(check, "Can not clone with new dims")


@openvino_fault(_POOLS, "value")
def openvino_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode and padding, OpenVINO's inclusive average divides by the whole window.
    Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@openvino_fault(_POOLS, "value")
def openvino_same_pool_shrinks_window(op: Site, check: FailedCheck) -> bool:
    """The converter cuts a window down to the input's size, forgetting that SAME pads the input to fit it."""
    return op.attr("padding_algorithm") == "SAME" and any(axis.kernel > axis.size for axis in geometry.pool_axes(op))


@openvino_fault("conv2d depthwise_conv2d", "crash")
def openvino_strided_conv_dies_in_padding(op: Site, check: FailedCheck) -> bool:
    """A convolution with a stride along the width dies where the padding there is as wide as the filter."""
    paddings = op.attr("paddings", [0, 0])
    return op.attr("strides", [1, 1])[1] > 1 and max(paddings[len(paddings) // 2 :]) >= op.shape("Filter")[3]


@openvino_fault("yolo_box", "value", side="convention")
def openvino_yolo_box_drops_box_at_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle keeps a box whose confidence equals conf_thresh, and OpenVINO drops it."""
    return onnx_yolo_box_drops_box_at_threshold(op, check)
