"""Faults of oneDNN's convolutions and interpolations."""

from __future__ import annotations

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, computing
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.failure import SECOND_RUN
from autoscan.program.cutting import fetching
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault, geometry
from ..conditions import ONEDNN, is_folded
from ..reference.definitions import calculated
from .kernels import in_float64, is_float32


def _with_first_filter(op: Site, check: FailedCheck) -> Rewrite:
    image, weights = op.name("Input"), op.name("Filter")
    # The declared shapes will not do: after an op such as top_k they hold a -1.
    own = calculated(fetching(op.program, [image, weights]))
    for run in check.runs:
        operands = calculated(fetching(op.program.with_inputs(run.feeds), [image, weights]))
        if (operands[image].shape, operands[weights].shape) == (own[image].shape, own[weights].shape):
            return changed(op, Filter=operands[weights])
    raise Unpredicted


@fault("conv2d depthwise_conv2d conv3d conv2d_transpose", ONEDNN, "value", paddle=BOTH, instead=_with_first_filter)
def onednn_conv_keeps_first_filter(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel caches the filter for each input shape, so a later run ignores a filter that is fed anew."""
    return not op.is_weight("Filter")


@fault(
    "conv2d_transpose",
    ONEDNN,
    "value",
    paddle=BOTH,
    unpredictable="the filter is read from freed memory",
    avoided_by=in_float64,
)
def onednn_deconv_keeps_freed_filter(op: Site, check: FailedCheck) -> bool:
    """Where the filter needs no reordering, the cache only points to it. When a shape comes back after a larger one,
    a fed filter has moved."""
    return SECOND_RUN in check.failure.signature and not is_folded(op, op.name("Filter"))


def _written_as_nhwc(op: Operands) -> np.ndarray:
    return np.moveaxis(op.result(), 1, -1).reshape(op.result().shape)


@fault(
    "nearest_interp_v2",
    "onednn",
    "value crash",
    paddle=PADDLE_3,
    instead=lambda op, check: afterwards(op, _written_as_nhwc),
    unpredictable="with a scale it writes past its output, and leaves part of it unwritten",
    avoided_by=in_float64,
)
def onednn_resamples_one_pixel_as_nhwc(op: Site, check: FailedCheck) -> bool:
    """From an image of one pixel, oneDNN writes the channels in NHWC order, or corrupts the heap."""
    is_pixel = not geometry.is_channels_last(op) and geometry.space(op) == (1, 1)
    return is_pixel and op.shape()[1] > 1 and is_float32(op)


def _pixels_under_centres(op: Operands) -> np.ndarray:
    x = op.array()
    for axis, (size, wanted) in enumerate(zip(x.shape, op.result().shape)):
        x = x.take((2 * np.arange(wanted) + 1) * size // (2 * wanted), axis)
    return x


@fault(
    "nearest_interp_v2", "onednn", "value", paddle=BOTH, instead=lambda op, check: computing(op, _pixels_under_centres)
)
def onednn_nearest_takes_pixel_centres(op: Site, check: FailedCheck) -> bool:
    """oneDNN picks the pixel under each output pixel's centre, whatever align_corners and the scale say.
    The op is defined by the pixel's corner."""
    return any(
        axis.nearest(op.attr("align_corners", True))
        != [(2 * at + 1) * axis.size // (2 * axis.out) for at in range(axis.out)]
        for axis in geometry.resizes(op)
    )


@fault(
    "bilinear_interp_v2 nearest_interp_v2",
    "pir-onednn",
    "error",
    paddle=PADDLE_3,
    says=r"not support \[pir::ArrayAttribute<pir::DoubleAttribute>\]",
)
def pir_onednn_cannot_read_interp_scale(op: Site, check: FailedCheck) -> bool:
    """The oneDNN instruction cannot convert `scale`, a list of doubles, so it raises before any kernel runs.
    Every use of these ops has the attribute, even if it is empty."""
    return True


def _falls_short(axis: geometry.Resize) -> bool:
    return 0 < -(axis.size * axis.scale) % 1 < 1e-7 * axis.size * axis.scale


def _with_scales_that_reach(op: Site, check: FailedCheck) -> Rewrite:
    """The next float32 is enough."""
    axes = geometry.resizes(op)
    scales = [np.nextafter(np.float32(a.scale), np.float32("inf")) if _falls_short(a) else a.scale for a in axes]
    return changed(op, "Scale", scale=[float(scale) for scale in scales])


@fault(
    "bilinear_interp_v2 nearest_interp_v2",
    "onednn openvino",
    "shape",
    paddle=PADDLE_3,
    side="reference",
    instead=_with_scales_that_reach,
)
def scaled_size_falls_short_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 widens a float32 scale before it multiplies, so that 10 times 1.3 gives 12. The target gives 13."""
    return any(map(_falls_short, geometry.resizes(op)))
