"""Faults of convolutions, poolings, interpolations and detection in OpenVINO."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, changed, computing, replaced, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops.windows import padding_pairs
from autoscan.program.sites import Site

from .. import geometry
from ..conditions import may_hold
from .engine import openvino_fault
from .kernels import nearest_pixels, pooled, pooled_by_cut_window, resized, sampled
from .rewriters import altered, as_defined

_POOLS, _TRANSPOSED = "pool2d pool3d", "conv2d_transpose depthwise_conv2d_transpose"
_INTERPOLATIONS = "bilinear_interp_v2 nearest_interp_v2"
_FUSED_ACTIVATIONS = (
    "abs clip elu gelu hard_sigmoid hard_swish leaky_relu relu relu6 sigmoid silu softplus sqrt swish tanh"
)


def _resized(op: Site, check: FailedCheck) -> Rewrite:
    return computing(op, resized)


def _channels_first(op: Site, check: FailedCheck, pool: Callable[[Operands], np.ndarray] = pooled) -> Rewrite:
    """The op's other faults then depend on other sizes, so they are part of the prediction."""
    layout, kernel = ("data_format", pool) if op.type in _POOLS.split() else ("data_layout", resized)
    return computing(op, lambda op: kernel(altered(op, layout)))


@openvino_fault(
    f"{_POOLS} {_INTERPOLATIONS}",
    "shape value error",
    says="(?s)Pool .*Kernel after dilation has size",
    instead=(_channels_first, partial(_channels_first, pool=pooled_by_cut_window)),
)
def openvino_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The converter reads a channels-last tensor as if its channels came first."""
    return geometry.is_channels_last(op)


def _padded_for_dilated_filter(op: Site, check: FailedCheck) -> Rewrite:
    window = [(size - 1) * gap + 1 for size, gap in zip(op.shape("Filter")[2:], op.attr("dilations"))]
    pairs = padding_pairs("SAME", None, geometry.space(op, "Input"), window, op.attr("strides", [1, 1]))
    return changed(op, padding_algorithm="EXPLICIT", paddings=[int(pad) for pair in pairs for pad in pair])


@openvino_fault("conv2d depthwise_conv2d", "value", side="convention", instead=_padded_for_dilated_filter)
def openvino_same_keeps_dilation(op: Site, check: FailedCheck) -> bool:
    """Under SAME padding, Paddle's kernel resets the dilations to 1 and OpenVINO keeps them."""
    return op.attr("padding_algorithm") == "SAME" and max(op.attr("dilations", [1])) > 1


@openvino_fault(
    _TRANSPOSED, "shape value", side="convention", instead=lambda op, check: changed(op, padding_algorithm="VALID")
)
def openvino_transposed_conv_ignores_same(op: Site, check: FailedCheck) -> bool:
    """A transposed convolution under SAME padding is not padded as Paddle pads it, and comes out at another size."""
    return op.attr("padding_algorithm") == "SAME"


@openvino_fault(_TRANSPOSED, "shape", instead=lambda op, check: changed(op, "output_padding", "output_size"))
def openvino_transposed_conv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The converter reads neither `output_padding` nor `output_size`, and gives the smallest output."""
    return any(op.attr("output_padding", ())) or bool(op.attr("output_size"))


@openvino_fault(_POOLS, "shape", instead=lambda op, check: changed(op, adaptive=False, global_pooling=True))
def openvino_adaptive_pool_turns_global(op: Site, check: FailedCheck) -> bool:
    """One output size of 1 makes the converter pool globally. All of them should have to be 1."""
    return geometry.is_adaptive(op) and min(op.attr("ksize")) == 1 < max(op.attr("ksize"))


@openvino_fault(_POOLS, "value", side="reference", instead=as_defined)
def openvino_adaptive_max_pool_is_right(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel slides a window for adaptive max pooling. OpenVINO divides the input, which is right."""
    return geometry.adaptive_max_slides(op)


@openvino_fault(_POOLS, "value", side="reference", instead=as_defined)
def openvino_avg_pool_counts_end_padding(op: Site, check: FailedCheck) -> bool:
    """With uneven padding, the CPU kernel's inclusive average counts the first padding at both ends.
    OpenVINO counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@openvino_fault("bilinear_interp_v2", "value", side="convention", instead=_resized)
def openvino_bilinear_to_one_pixel(op: Site, check: FailedCheck) -> bool:
    """For an output size of 1 Paddle takes the first pixel, and OpenVINO's half-pixel formula the centre."""
    is_half_pixel = not op.attr("align_corners", True) and op.attr("align_mode", 1) == 0
    return is_half_pixel and any(axis.out == 1 < axis.size for axis in geometry.resizes(op))


@openvino_fault("bilinear_interp_v2", "value", side="convention", instead=_resized)
def openvino_bilinear_rounds_integers(op: Site, check: FailedCheck) -> bool:
    """An interpolated uint8 is rounded by OpenVINO, and truncated by Paddle."""
    return op.dtype() == "uint8"


@openvino_fault("nearest_interp_v2", "value", instead=_resized)
def openvino_nearest_picks_other_pixels(op: Site, check: FailedCheck) -> bool:
    """The converter ignores `align_corners`, and rounds up where it shrinks an image. Paddle rounds down."""
    axes = geometry.resizes(op)
    return not axes or any(nearest_pixels(axis) != axis.nearest(op.attr("align_corners", True)) for axis in axes)


@openvino_fault("grid_sampler", "value", instead=lambda op, check: computing(op, sampled))
def openvino_grid_sampler_rounds_first(op: Site, check: FailedCheck) -> bool:
    """OpenVINO rounds to the nearest pixel before it reflects, and Paddle after, so a tie goes the other way."""
    return op.attr("padding_mode") == "reflection" and geometry.samples_halfway(op)


def _with_7_bit_weights(op: Site, check: FailedCheck) -> Rewrite:
    """Two products with those fit in 16 bits."""
    maker = op.producer("Filter" if op.has("Filter") else "Y")
    if maker is None or not maker.is_weight("X"):
        raise Unpredicted
    return changed(maker, X=check.program.weights[maker.name()].data // 2)


@openvino_fault(
    "conv2d depthwise_conv2d matmul_v2",
    "value",
    unpredictable="which products are summed in pairs depends on the kernel that is chosen for the processor",
    avoided_by=_with_7_bit_weights,
)
def openvino_int8_layer_saturates(op: Site, check: FailedCheck) -> bool:
    """A layer whose inputs are both dequantised runs in INT8, even when FP32 is asked for.
    On a processor without VNNI, its sums of two products saturate at 16 bits."""
    makers = [op.producer(slot) for slot in ("Input", "Filter", "X", "Y") if op.has(slot)]
    return all(maker and maker.type == "dequantize_linear" for maker in makers)


@openvino_fault("yolo_box", "error", says="conflicts with the reshape pattern")
def openvino_yolo_box_iou_aware(op: Site, check: FailedCheck) -> bool:
    """With `iou_aware`, the converter reshapes the input to a size that it does not have."""
    return bool(op.attr("iou_aware"))


@openvino_fault("conv2d depthwise_conv2d", "error", says="Can not clone with new dims")
def openvino_fused_sum_cannot_broadcast(op: Site, check: FailedCheck) -> bool:
    """A sum is fused into the convolution before it, which fails when the other term turns out to broadcast."""
    is_summed = any(user.type == "elementwise_add" for user in op.consumers())
    return is_summed and check.variant.dynamic_shape


@openvino_fault(_POOLS, "value", instead=lambda op, check: computing(op, pooled))
def openvino_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode and padding, OpenVINO's inclusive average divides by the whole window.
    Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@openvino_fault(_POOLS, "value", instead=lambda op, check: computing(op, pooled_by_cut_window))
def openvino_same_pool_shrinks_window(op: Site, check: FailedCheck) -> bool:
    """The converter cuts a window down to the input's size, forgetting that SAME pads the input to fit it."""
    return op.attr("padding_algorithm") == "SAME" and any(axis.kernel > axis.size for axis in geometry.pool_axes(op))


@openvino_fault("conv2d depthwise_conv2d", "crash", says=r"OpenVINOEngine::Execute|No stack trace in paddle")
def openvino_strided_conv_dies_in_padding(op: Site, check: FailedCheck) -> bool:
    """A convolution with a stride along the width dies where the padding there is as wide as the filter."""
    paddings = op.attr("paddings", [0, 0])
    return op.attr("strides", [1, 1])[1] > 1 and max(paddings[len(paddings) // 2 :]) >= op.shape("Filter")[3]


def _with_next_threshold(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, conf_thresh=float(np.nextafter(np.float32(op.attr("conf_thresh", 0.01)), np.float32(2))))


@openvino_fault("yolo_box", "value", side="convention", instead=_with_next_threshold)
def openvino_yolo_box_drops_box_at_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle keeps a box whose confidence equals conf_thresh, and OpenVINO drops it."""
    return may_hold(op, lambda x: np.isclose(np.tanh(x / 2) / 2 + 0.5, op.attr("conf_thresh", 0.01)))


@openvino_fault("bilinear_interp_v2", "value", side="convention", instead=_resized)
def openvino_bilinear_keeps_unresized_axis(op: Site, check: FailedCheck) -> bool:
    """Where a scale is too small to change a size, OpenVINO copies that axis. Paddle samples it by the scale."""
    is_by_scale = not op.attr("align_corners", True)
    return is_by_scale and any(axis.out == axis.size and axis.scale > 1 for axis in geometry.resizes(op))


def _activated_first(op: Site, check: FailedCheck) -> list[Rewrite]:
    (activation,), early = op.consumers(), f"{op.name('Out')}.X"
    moved = replace(activation.op, inputs={**activation.op.inputs, "X": [op.name()]}, outputs={"Out": [early]})
    return [replaced(op, moved, *changed(op, X=[early]).ops), skipped(activation)]


@openvino_fault("pool2d", "value", instead=_activated_first)
def openvino_activates_before_max_pool(op: Site, check: FailedCheck) -> list[Site]:
    """The activation after a convolution's max pooling is fused into the convolution, and so comes first.
    That is wrong for one that does not always rise, such as abs, and for a window of nothing but padding."""
    source, readers = op.producer(), op.consumers()
    if op.attr("pooling_type") != "max" or len(readers) != 1 or readers[0].type not in _FUSED_ACTIVATIONS.split():
        return []
    fused = [op]
    while source and source.type in ("elementwise_add", "elementwise_mul", "batch_norm", "scale"):
        fused, source = [*fused, source], source.producer()
    return [*fused, source, *readers] if source and "conv2d" in source.type else []
