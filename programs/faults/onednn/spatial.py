"""Faults of convolutions, poolings and interpolations on the CPU and in the TensorRT plan."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault, geometry
from ..conditions import ONEDNN


def onednn_refused(check: FailedCheck) -> bool:
    """Whether oneDNN would not make a primitive. Under PIR its message is lost."""
    return any(words in check.failure.message for words in ("could not create a", "std::exception"))


@fault("conv2d depthwise_conv2d conv3d conv2d_transpose", ONEDNN, "value", paddle=BOTH)
def onednn_conv_keeps_first_filter(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel caches the filter for each input shape, so a later run ignores a filter that is fed anew."""
    return check.variant.dynamic_shape and not op.is_weight("Filter")


@fault("pool2d", ONEDNN, "value", paddle=BOTH, side="reference")
def adaptive_max_pool_slides(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel ignores `adaptive` for max pooling, and slides a window as large as the output.
    oneDNN divides the input, which is right."""
    return geometry.adaptive_max_slides(op)


@fault("pool2d", ONEDNN, "value", paddle=BOTH)
def onednn_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode, oneDNN's inclusive average divides by the whole window. Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@fault("pool2d", ONEDNN, "value", paddle=BOTH, side="reference")
def avg_pool_ignores_end_padding(op: Site, check: FailedCheck) -> bool:
    """With uneven padding, the CPU kernel's inclusive average counts the first padding at both ends.
    oneDNN counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@fault("pool2d", ONEDNN, "error value", paddle=BOTH)
def onednn_pool_empty_window(op: Site, check: FailedCheck) -> bool:
    """oneDNN refuses a window that holds only padding, or fills it differently, where Paddle's own kernel runs."""
    return geometry.has_empty_window(op) and _is_value_or_refusal(check)


@fault("pool2d", ONEDNN, "error", paddle=BOTH)
def onednn_ceil_pool_misreads_padding(op: Site, check: FailedCheck) -> bool:
    """To decide whether ceil_mode adds a window, oneDNN's kernel reads the height's paddings for both axes. It then
    asks for too little padding, or for more than an exclusive average may have. It should pad by the overhang."""
    axes = geometry.pool_axes(op)
    if not (axes and op.attr("ceil_mode") and onednn_refused(check)):
        return False
    is_exclusive = op.attr("pooling_type") == "avg" and op.attr("exclusive", True)
    for axis, padding in zip(axes, (axes[0].before, axes[0].after)):
        adds_window = int((axis.size - axis.kernel + 2 * padding) / axis.stride) + 1 != axis.count
        end = axis.after + (axis.stride - 1) * adds_window
        if end < axis.overhang or (is_exclusive and end >= axis.kernel):
            return True
    return False


@fault("pool2d", ONEDNN, "error value", paddle=BOTH)
def onednn_adaptive_pool_is_padded(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel applies the paddings and ceil_mode to adaptive pooling, which must ignore them."""
    algorithm = op.attr("padding_algorithm", "EXPLICIT")
    is_padded = algorithm == "SAME" or (algorithm == "EXPLICIT" and any(op.attr("paddings", ())))
    return geometry.is_adaptive(op) and (is_padded or op.attr("ceil_mode")) and _is_value_or_refusal(check)


@fault("pool2d", ONEDNN, "value error", paddle=BOTH)
def onednn_adaptive_pool_checks_wrong_axes(op: Site, check: FailedCheck) -> bool:
    """oneDNN may serve adaptive pooling only where the windows tile the input. For NHWC that is checked on the
    width and the channels, so it serves uneven windows too, with wrong bounds."""
    is_served = geometry.is_channels_last(op) and _last_axes_divide(op)
    return is_served and geometry.is_uneven_adaptive(op) and _is_value_or_refusal(check)


@fault("pool2d", ONEDNN, "value error", paddle=BOTH)
def onednn_adaptive_pool_keeps_first_choice(op: Site, check: FailedCheck) -> bool:
    """oneDNN is chosen when the first run's windows tile the input, and kept for later shapes where they do not."""
    return check.variant.dynamic_shape and geometry.is_uneven_adaptive(op) and _is_value_or_refusal(check)


@fault("pool2d", "pir-onednn", "shape value", paddle=PADDLE_3)
def pir_onednn_pool_fallback_loses_nhwc(op: Site, check: FailedCheck) -> bool:
    """When adaptive pooling falls back from oneDNN to Paddle's own kernel, an NHWC input is read as NCHW."""
    # The choice is made in the first run, which under dynamic shapes need not be the one that failed.
    falls_back = check.variant.dynamic_shape or not _last_axes_divide(op)
    return geometry.is_channels_last(op) and op.attr("adaptive") and falls_back


@fault("nearest_interp_v2", "onednn", "value crash", paddle=PADDLE_3)
def onednn_resamples_one_pixel_as_nhwc(op: Site, check: FailedCheck) -> bool:
    """From an image of one pixel, oneDNN writes the channels in NHWC order, or corrupts the heap."""
    return not geometry.is_channels_last(op) and geometry.space(op) == (1, 1) and op.shape()[1] > 1


@fault("nearest_interp_v2", "onednn", "value", paddle=BOTH)
def onednn_nearest_takes_pixel_centres(op: Site, check: FailedCheck) -> bool:
    """oneDNN picks the pixel under each output pixel's centre, whatever align_corners and the scale say.
    The op is defined by the pixel's corner."""
    return any(
        axis.nearest(op.attr("align_corners", True))
        != [(2 * at + 1) * axis.size // (2 * axis.out) for at in range(axis.out)]
        for axis in geometry.resizes(op)
    )


@fault("bilinear_interp_v2 nearest_interp_v2", "pir-onednn", "error", paddle=PADDLE_3)
def pir_onednn_cannot_read_interp_scale(op: Site, check: FailedCheck) -> bool:
    """The oneDNN instruction cannot convert `scale`, a list of doubles, so it raises before any kernel runs."""
    return "not support [pir::ArrayAttribute<pir::DoubleAttribute>]" in check.failure.message


def _is_value_or_refusal(check: FailedCheck) -> bool:
    return check.failure.kind == "value" or onednn_refused(check)


def _last_axes_divide(op: Site) -> bool:
    return not any(size % count for size, count in zip(op.shape()[2:], op.attr("ksize", ())))


@fault("bilinear_interp_v2 nearest_interp_v2", "onednn openvino", "shape error", paddle=PADDLE_3, side="reference")
def scaled_size_falls_short_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 widens a float32 scale before it multiplies, so that 10 times 1.3 gives 12. The target gives 13."""
    return any(0 < -(axis.size * axis.scale) % 1 < 1e-5 for axis in geometry.resizes(op))
