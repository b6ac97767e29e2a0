"""Faults of pool2d, in oneDNN's kernel and in Paddle's own."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, computing
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.numpy_ops.windows import padding_pairs
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault, geometry
from ..conditions import ONEDNN
from ..reference.definitions import as_defined
from .kernels import (
    refusal,
    reshaped,
)

_REFUSED = refusal("pooling")


def _slides(count: int, size: int, stride: int, padding: int = 0) -> list[slice]:
    return [slice(max(at * stride - padding, 0), max(at * stride - padding + size, 0)) for at in range(count)]


def _pooled(op: Site, x: np.ndarray, spans: Sequence[Sequence[slice]], divisor: int | None = None) -> np.ndarray:
    """Of an NCHW image, with these windows along its height and its width."""
    out = np.empty((*x.shape[:2], *map(len, spans)), x.dtype)
    for row, column in np.ndindex(out.shape[2:]):
        cells = x[:, :, spans[0][row], spans[1][column]]
        if op.attr("pooling_type") == "max":
            out[:, :, row, column] = cells.max((2, 3), initial=np.finfo("float32").min)
        else:
            out[:, :, row, column] = cells.sum((2, 3)) / (divisor or math.prod(cells.shape[2:]))
    return out


def _adaptive_windows(sizes: Sequence[int], counts: Sequence[int], pads: Sequence[int]) -> list[tuple[int, int]]:
    """The one size and stride, for each axis, that stand in for the windows of an adaptive pooling."""
    if all(2 * (size % count) < count for size, count in zip(sizes, counts)):
        return [(-(-2 * size // n) - size // n, 2 * size // n - size // n) for size, n in zip(sizes, counts)]
    return [(size + pad - (n - 1) * (size // n), size // n) for size, n, pad in zip(sizes, counts, pads)]


def _pooled_by_onednn(op: Operands) -> np.ndarray:
    """Every window has the same size, and an inclusive average always divides by it."""
    order = (0, 3, 1, 2) if geometry.is_channels_last(op) else (0, 1, 2, 3)
    x, counts = op.array().transpose(order), op.result().transpose(order).shape[2:]
    sizes, kernel, strides = x.shape[2:], op.attr("ksize"), op.attr("strides", [1, 1])
    pads = padding_pairs(op.attr("padding_algorithm", "EXPLICIT"), op.attr("paddings"), sizes, kernel, strides)
    if op.attr("adaptive"):
        totals = [sum(pair) for pair in pads]
        for axis, padding in enumerate(pads[0] if op.attr("ceil_mode") else ()):
            if int((sizes[axis] - kernel[axis] + 2 * padding) / strides[axis]) + 1 != kernel[axis]:
                totals[axis] += strides[axis] - 1
        kernel, strides = zip(*_adaptive_windows(sizes, kernel, totals))
    spans = [_slides(*axis) for axis in zip(counts, kernel, strides, (pair[0] for pair in pads))]
    out = _pooled(op, x, spans, None if op.attr("exclusive", True) else math.prod(kernel))
    return out.transpose(np.argsort(order))


def _with_onednn_windows(op: Site, check: FailedCheck) -> Rewrite:
    return computing(op, _pooled_by_onednn)


def _last_axes_divide(op: Site) -> bool:
    return not any(size % count for size, count in zip(op.shape()[2:], op.attr("ksize", ())))


@fault("pool2d", ONEDNN, "value", paddle=BOTH, side="reference", instead=as_defined)
def adaptive_max_pool_slides(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel ignores `adaptive` for max pooling, and slides a window as large as the output.
    oneDNN divides the input, which is right."""
    return geometry.adaptive_max_slides(op)


@fault("pool2d", ONEDNN, "value", paddle=BOTH, instead=_with_onednn_windows)
def onednn_avg_pool_counts_ceil_overhang(op: Site, check: FailedCheck) -> bool:
    """With ceil_mode, oneDNN's inclusive average divides by the whole window. Paddle stops at the padding."""
    return geometry.divisor_is_clipped(op)


@fault("pool2d", ONEDNN, "value", paddle=BOTH, side="reference", instead=as_defined)
def avg_pool_ignores_end_padding(op: Site, check: FailedCheck) -> bool:
    """With uneven padding, the CPU kernel's inclusive average counts the first padding at both ends.
    oneDNN counts each end's own, which is right."""
    return geometry.divisor_ignores_end_padding(op)


@fault("pool2d", ONEDNN, "error value", paddle=BOTH, says=_REFUSED, instead=_with_onednn_windows)
def onednn_pool_empty_window(op: Site, check: FailedCheck) -> bool:
    """oneDNN refuses a window that holds only padding, or fills it differently, where Paddle's own kernel runs."""
    return geometry.has_empty_window(op)


@fault("pool2d", ONEDNN, "error", paddle=BOTH, says=_REFUSED)
def onednn_ceil_pool_misreads_padding(op: Site, check: FailedCheck) -> bool:
    """To decide whether ceil_mode adds a window, oneDNN's kernel reads the height's paddings for both axes. It then
    asks for too little padding, or for more than an exclusive average may have. It should pad by the overhang."""
    axes = geometry.pool_axes(op)
    if not (axes and op.attr("ceil_mode")):
        return False
    is_exclusive = op.attr("pooling_type") == "avg" and op.attr("exclusive", True)
    for axis, padding in zip(axes, (axes[0].before, axes[0].after)):
        adds_window = int((axis.size - axis.kernel + 2 * padding) / axis.stride) + 1 != axis.count
        end = axis.after + (axis.stride - 1) * adds_window
        if end < axis.overhang or (is_exclusive and end >= axis.kernel):
            return True
    return False


@fault("pool2d", ONEDNN, "error value", paddle=BOTH, says=_REFUSED, instead=_with_onednn_windows)
def onednn_adaptive_pool_is_padded(op: Site, check: FailedCheck) -> bool:
    """oneDNN's kernel applies the paddings and ceil_mode to adaptive pooling, which must ignore them."""
    algorithm = op.attr("padding_algorithm", "EXPLICIT")
    is_padded = algorithm == "SAME" or (algorithm == "EXPLICIT" and any(op.attr("paddings", ())))
    return geometry.is_adaptive(op) and (is_padded or op.attr("ceil_mode"))


@fault("pool2d", ONEDNN, "error value", paddle=BOTH, says=_REFUSED, instead=_with_onednn_windows)
def onednn_adaptive_pool_checks_wrong_axes(op: Site, check: FailedCheck) -> bool:
    """oneDNN may serve adaptive pooling only where the windows tile the input. For NHWC that is checked on the
    width and the channels, so it serves uneven windows too, with wrong bounds."""
    is_served = geometry.is_channels_last(op) and _last_axes_divide(op)
    return is_served and geometry.is_uneven_adaptive(op)


@fault("pool2d", ONEDNN, "error value", paddle=BOTH, says=_REFUSED, instead=_with_onednn_windows)
def onednn_adaptive_pool_keeps_first_choice(op: Site, check: FailedCheck) -> bool:
    """oneDNN is chosen when the first run's windows tile the input, and kept for later shapes where they do not."""
    return check.variant.dynamic_shape and geometry.is_uneven_adaptive(op)


def _pooled_into_nchw_shape(op: Operands) -> np.ndarray:
    """The kernel takes [N, H, *ksize] for NHWC. Surplus channels are the next pixel's, or stale memory at the end."""
    x, ksize = op.array(), op.attr("ksize")
    sizes, counts, channels = x.shape[1:3], (x.shape[1], ksize[0]), ksize[1]
    memory = np.append(x, np.full(channels, np.nan))
    image = memory[np.arange(0, x.size, x.shape[3]).reshape(len(x), 1, *sizes) + np.arange(channels)[:, None, None]]
    if op.attr("pooling_type") == "max":
        spans = list(map(_slides, counts, ksize, op.attr("strides", [1, 1])))
    else:
        spans = [[slice(i * size // n, -(-(i + 1) * size // n)) for i in range(n)] for size, n in zip(sizes, counts)]
    out = np.moveaxis(_pooled(op, image, spans), 1, -1)
    return np.where(np.isnan(out), reshaped(op.actual(), out.shape), out) if np.isnan(out).any() else out


@fault(
    "pool2d",
    "pir-onednn",
    "shape value",
    paddle=PADDLE_3,
    instead=lambda op, check: computing(op, _pooled_into_nchw_shape),
)
def pir_onednn_pool_fallback_loses_nhwc(op: Site, check: FailedCheck) -> bool:
    """When adaptive pooling falls back from oneDNN to Paddle's own kernel, the shape of an NHWC result is inferred as
    if it were NCHW."""
    # The choice is made in the first run, which under dynamic shapes need not be the one that failed.
    falls_back = check.variant.dynamic_shape or not _last_axes_divide(op)
    return geometry.is_channels_last(op) and op.attr("adaptive") and falls_back
