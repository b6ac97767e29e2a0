"""Faults of the export to ONNX in pooling."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault, geometry
from .rewriters import EXPORTED, defined, giving, without
from .words import at_node, either

POOLS = "pool2d pool3d"
_NODES = "MaxPool AveragePool"


def _written_paddings(op: Site) -> list[tuple[int, int]]:
    """`paddings`, whether or not the algorithm overrides them."""
    count = op.rank() - 2
    paddings = op.attr("paddings", [0] * count)
    return list(zip(paddings, paddings) if len(paddings) == count else zip(paddings[::2], paddings[1::2]))


def _exported_kernel(op: Site, counts_end: bool = False) -> list[int]:
    """The window as the exporter cuts it down, by the input and the padding that is written before it."""
    axes = zip(op.attr("ksize"), op.shape()[2:], _written_paddings(op))
    return [min(kernel, size + before + after * counts_end) for kernel, size, (before, after) in axes]


def _exported(op: Operands, kernel: list[int]) -> tuple[np.ndarray, list[geometry.Axis]]:
    """The input and the windows of the node that the exporter writes, with the channels first in any case."""
    x, paddings, strides = op.array(), _written_paddings(op), op.attr("strides", [1] * len(kernel))
    algorithm = op.attr("padding_algorithm", "EXPLICIT")
    if op.attr("global_pooling") or (op.attr("adaptive") and set(op.attr("ksize")) == {1}):
        return x, [geometry.Axis(size, size, 1, 0, 0, False) for size in x.shape[2:]]
    if op.attr("adaptive"):
        counts = op.result().shape[2:]
        strides, paddings = [size // count for size, count in zip(x.shape[2:], counts)], [(0, 0)] * len(counts)
        kernel = [size - (count - 1) * stride for size, count, stride in zip(x.shape[2:], counts, strides)]
    elif np.max(paddings) >= max(kernel):
        x, paddings = np.pad(x, [(0, 0), (0, 0), *paddings]), [(0, 0)] * len(kernel)
    if 0 in strides:
        raise Unpredicted
    axes = []
    for size, window, stride, pair in zip(x.shape[2:], kernel, strides, paddings):
        total = (size - 1) // stride * stride + window - size  # ONNX Runtime lets it be negative.
        before, after = {"SAME": (int(total / 2), total - int(total / 2)), "VALID": (0, 0)}.get(algorithm, pair)
        axes.append(geometry.Axis(size, window, stride, before, after, bool(op.attr("ceil_mode"))))
    return x, axes


def _count(axis: geometry.Axis) -> int:
    """ONNX Runtime rounds towards zero, and drops a window that ceil_mode starts beyond the input."""
    if axis.ceil:
        return axis.count - (axis.last_start >= axis.size)
    return int((axis.size + axis.before + axis.after - axis.kernel) / axis.stride) + 1


def _pooled(op: Operands, kernel: list[int], is_old: bool = False) -> np.ndarray:
    """ONNX Runtime's pooling, an axis at a time. An old release divides by the whole window under ceil_mode too."""
    x, axes = _exported(op, kernel)
    if min(map(_count, axes)) < 1:
        return np.empty((*x.shape[:2], *map(_count, axes)), x.dtype)
    for place, axis in enumerate(axes, 2):
        windows = []
        for index in range(_count(axis)):
            start = index * axis.stride - axis.before
            cells = x.take(np.arange(max(start, 0), min(start + axis.kernel, axis.size)), place)
            padded = min(axis.kernel, axis.size + axis.after - start) if axis.ceil and not is_old else axis.kernel
            if op.attr("pooling_type") == "max":
                windows.append(cells.max(place, initial=np.finfo("float32").min))
            else:
                windows.append(cells.sum(place) / max(cells.shape[place] if op.attr("exclusive", True) else padded, 1))
        x = np.stack(windows, place)
    return x


_with_cut_window = giving(lambda op: _pooled(op, _exported_kernel(op)))
_with_whole_window = giving(lambda op: _pooled(op, op.attr("ksize")))
#: A size that is not declared cuts no window, and the newer converter of pool2d counts the padding at both ends.
_WITH_ANY_WINDOW = (
    _with_cut_window,
    _with_whole_window,
    giving(lambda op: _pooled(op, _exported_kernel(op, counts_end=True))),
)
_PADDING_TOO_LARGE = "Pad should be smaller than kernel|padding size is larger than or equal to the filter"


def exported_pool(op: Site, check: FailedCheck) -> Rewrite | Iterable[Rewrite]:
    return (_with_whole_window if check.variant.dynamic_shape else _with_cut_window)(op, check)


@fault(
    POOLS,
    EXPORTED,
    "value shape error crash",
    paddle=BOTH,
    # Older releases of ONNX Runtime divide by the stride of 0.
    says=either(at_node(_NODES, r"strides must only contain positive|setStrideNd|Size\(\) must be >= 0"), "SIGFPE"),
    instead=_with_cut_window,
)
def onnx_adaptive_pool_slides_one_window(op: Site, check: FailedCheck) -> bool:
    """The export slides one window at one stride, which is adaptive pooling only where the output divides the input."""
    return geometry.is_uneven_adaptive(op)


@fault(POOLS, "onnxruntime", "value", paddle=BOTH, side="reference", instead=giving(defined))
def onnx_adaptive_max_pool_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's CPU kernel for adaptive max pooling slides a window as large as the output. The export is right."""
    return geometry.adaptive_max_slides(op)


@fault(
    POOLS,
    "onnxruntime",
    "value shape error",
    paddle=BOTH,
    side="convention",
    says=_PADDING_TOO_LARGE,
    instead=_with_whole_window,
)
def onnx_pool_window_outside_input(op: Site, check: FailedCheck) -> bool:
    """For a window of nothing but padding Paddle gives -FLT_MAX, 0 or NaN. ONNX drops it, or refuses the padding."""
    return any(axis.has_empty_window or axis.after >= axis.kernel for axis in geometry.pool_axes(op))


@fault(POOLS, EXPORTED, "value shape", paddle=BOTH, instead=_WITH_ANY_WINDOW)
def onnx_pool_pads_with_zeros_first(op: Site, check: FailedCheck) -> bool:
    """Where `paddings` reach the window's size the export pads with zeros first, even under SAME or VALID."""
    return bool(geometry.pool_axes(op)) and max(op.attr("paddings", [0])) >= max(_exported_kernel(op))


@fault(POOLS, EXPORTED, "value shape error", paddle=BOTH, says=_PADDING_TOO_LARGE, instead=_WITH_ANY_WINDOW)
def onnx_pool_shrinks_large_window(op: Site, check: FailedCheck) -> bool:
    """The export cuts down a window that is larger than the input, without counting all the padding in force."""
    return bool(geometry.pool_axes(op)) and _exported_kernel(op) != op.attr("ksize")


@fault(
    POOLS,
    "onnxruntime",
    "value shape error",
    paddle=BOTH,
    says=at_node(_NODES, "padding values must be non-negative"),
    instead=_with_whole_window,
)
def onnx_same_pool_with_long_stride(op: Site, check: FailedCheck) -> bool:
    """Under SAME, where the windows leave the end of the input over, ONNX Runtime pads by a negative amount."""
    return op.attr("padding_algorithm") == "SAME" and any(
        (axis.size - 1) // axis.stride * axis.stride + axis.kernel < axis.size for axis in geometry.pool_axes(op)
    )


@fault(POOLS, "onnxruntime", "value", paddle=BOTH, side="reference", instead=giving(defined))
def onnx_pool_divisor_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Paddle's inclusive average takes the first padding for both ends when it counts. ONNX Runtime is right."""
    return geometry.divisor_ignores_end_padding(op)


@fault(
    POOLS,
    "onnxruntime",
    "value",
    paddle=BOTH,
    onnxruntime="<1.29",
    instead=giving(lambda op: _pooled(op, op.attr("ksize"), is_old=True)),
)
def onnx_ceil_pool_divides_by_whole_window(op: Site, check: FailedCheck) -> bool:
    """Before 1.29, ONNX Runtime's inclusive average also counts what ceil_mode adds beyond the padding."""
    return geometry.divisor_is_clipped(op)


@fault(POOLS, "tensorrt-onnx", "shape", paddle=BOTH, side="convention", instead=without(ceil_mode=False))
def rtx_same_pool_ignores_ceil_mode(op: Site, check: FailedCheck) -> bool:
    """Under SAME, ceil_mode can give Paddle one more window, and TensorRT keeps to the size that SAME defines."""
    return op.attr("padding_algorithm") == "SAME" and any(
        axis.count != math.ceil(axis.size / axis.stride) for axis in geometry.pool_axes(op)
    )


@fault(POOLS, "tensorrt-onnx", "error", paddle=BOTH, says=_PADDING_TOO_LARGE)
def rtx_ceil_pool_pads_past_window(op: Site, check: FailedCheck) -> bool:
    """For ceil_mode TensorRT-RTX pads an exclusive average itself, and then refuses padding as large as the window."""
    return op.attr("ceil_mode", False) and op.attr("pooling_type") == "avg"
