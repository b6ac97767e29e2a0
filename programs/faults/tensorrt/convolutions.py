"""Faults of Paddle's TensorRT converters for convolutions."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from .. import geometry
from ..conditions import after
from ..norms import factors_of, folded_into
from ..passes.patterns import before
from .engines import engine_fault

_DECONVOLUTIONS = "conv2d_transpose depthwise_conv2d_transpose conv3d_transpose"
#: Ops that a pass or TensorRT can fold into the layer before them.
_FOLDED = "elementwise_add elementwise_mul batch_norm affine_channel scale dropout assign"


@engine_fault(_DECONVOLUTIONS, kinds="error", says="PostPadding should be >= 0")
def trt_deconv_output_padding_too_large(op: Site, check: FailedCheck) -> bool:
    """The converter takes output_padding off the end padding, and raises when that leaves less than nothing."""
    return any(op.attr("output_padding", ()))


@engine_fault(_DECONVOLUTIONS, kinds="shape", instead=lambda op, check: changed(op, "output_size"))
def trt_deconv_ignores_output_size(op: Site, check: FailedCheck) -> bool:
    """The converter never reads output_size, and gives the smallest output that fits."""
    return bool(op.attr("output_size")) and max(op.attr("strides", [1])) > 1


def _padded_by(op: Site, totals: list[int]) -> Rewrite:
    """TensorRT puts the odd one at the end."""
    paddings = [int(side) for total in totals for side in (total // 2, total - total // 2)]
    return changed(op, "output_padding", "output_size", padding_algorithm="EXPLICIT", paddings=paddings)


def _sized_by_stride(op: Site, check: FailedCheck) -> Rewrite:
    axes = zip(op.shape("Filter")[2:], op.attr("strides", [1, 1, 1]))
    return _padded_by(op, [max(kernel - stride, 0) for kernel, stride in axes])


@engine_fault(_DECONVOLUTIONS, kinds="shape value", side="convention", instead=_sized_by_stride)
def trt_deconv_same_padding_differs(op: Site, check: FailedCheck) -> bool:
    """Under SAME, Paddle cuts off the padding that a convolution of the input would need and adds output_padding.
    TensorRT aims at the input's size times the stride."""
    axes = zip(geometry.space(op, "Input"), op.shape("Filter")[2:], op.attr("strides", [1, 1, 1]))
    cuts_more = any(size % stride and kernel > size % stride for size, kernel, stride in axes)
    return op.attr("padding_algorithm") == "SAME" and (cuts_more or any(op.attr("output_padding", ())))


def _without_reset(op: Site, check: FailedCheck) -> Rewrite:
    if op.attr("padding_algorithm") == "VALID":
        return changed(op, padding_algorithm="EXPLICIT")
    spans = [(kernel - 1) * dilation + 1 for kernel, dilation in zip(op.shape("Filter")[2:], op.attr("dilations"))]
    axes = zip(op.shape("Input")[2:], spans, op.attr("strides", [1, 1, 1]))
    return _padded_by(op, [max((size - 1) // stride * stride + span - size, 0) for size, span, stride in axes])


@engine_fault("conv3d conv3d_transpose", kinds="shape value", instead=_without_reset)
def trt_conv3d_ignores_padding_algorithm(op: Site, check: FailedCheck) -> bool:
    """The converter keeps the paddings under VALID and the dilations under SAME. Both should be reset."""
    kept = {"VALID": any(op.attr("paddings", ())), "SAME": max(op.attr("dilations", [1])) > 1}
    return kept.get(op.attr("padding_algorithm"), False)


@engine_fault("clip softplus", kinds="crash", says=r"second\.params\.alpha == 0\.F")
def trt_deconv_fuses_only_clips_at_zero(op: Site, check: FailedCheck) -> bool:
    """TensorRT fuses a clip into the transposed convolution before it, and then asserts that its lower bound is 0 and
    its upper one positive. softplus's converter starts with such a clip."""
    layers = sites(op.program, *_DECONVOLUTIONS.split(), layouts=op.layouts)
    is_fused = any(clip.op is op.op for layer in layers for clip in after(layer, op.type, through=_FOLDED))
    return is_fused and (op.type == "softplus" or not op.attr("min") == 0 < op.attr("max", 1))


def _grouped_before(norm: Site) -> list[Site]:
    return [layer for layer in before(norm, "conv2d_transpose") if layer.attr("groups", 1) > 1]


def _with_factors_in_turn(norm: Site, check: FailedCheck) -> list[Rewrite]:
    layer = _grouped_before(norm)[0]
    return folded_into(layer, norm, np.resize(factors_of(norm), layer.shape("Filter")[:2]))


@engine_fault("batch_norm", kinds="value", instead=_with_factors_in_turn)
def trt_deconv_takes_factors_of_other_groups(op: Site, check: FailedCheck) -> list[Site]:
    """TensorRT folds a batch_norm into the transposed convolution before it as if that had one group. It hands the
    channels' factors to the filter's kernels in turn."""
    return _grouped_before(op)
