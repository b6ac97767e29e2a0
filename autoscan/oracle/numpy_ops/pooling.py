"""Pooling, one window at a time."""

import math

import numpy as np

from .arguments import Array, Ints, Pairs, channels_back, channels_first, comparable
from .budget import spend
from .registry import define, require
from .windows import padding_pairs


def _shares(size: int, count: int) -> Pairs:
    require(count > 0, "a positive output size")
    spend(calls=count)
    return [(i * size // count, -(-(i + 1) * size // count)) for i in range(count)]


def _slides(size: int, window: int, stride: int, pads: tuple[int, int], ceil_mode: bool) -> Pairs:
    """The start and end of each window, cut to the padded axis. The input starts at 0."""
    before, after = pads
    # Convention: ceil_mode applies under SAME too, and keeps a last window that starts beyond the input.
    count = (math.ceil if ceil_mode else math.floor)((size + before + after - window) / stride) + 1
    require(min(count, window, stride) > 0, "a window that fits the padded input")
    spend(calls=count)
    return [(start, min(start + window, size + after)) for start in range(-before, count * stride - before, stride)]


@define("pool2d pool3d")
def pool(
    X: Array,
    pooling_type: str,
    ksize: Ints,
    strides: Ints | None = None,
    paddings: Ints | None = None,
    padding_algorithm: str = "EXPLICIT",
    ceil_mode: bool = False,
    exclusive: bool = True,
    adaptive: bool = False,
    global_pooling: bool = False,
    data_format: str = "NCHW",
) -> Array:
    require(pooling_type in ("max", "avg"), "max or avg")
    x = channels_first(comparable(X) if pooling_type == "max" else X, data_format)
    sizes, strides = x.shape[2:], strides or [1] * len(ksize)
    require(global_pooling or len(ksize) == len(strides) == len(sizes), "a window size and a stride for each axis")
    if global_pooling:
        spans = [[(0, size)] for size in sizes]
    elif adaptive:
        spans = list(map(_shares, sizes, ksize))
    else:
        pads = padding_pairs(padding_algorithm, paddings, sizes, ksize, strides)
        spans = [_slides(*axis, ceil_mode) for axis in zip(sizes, ksize, strides, pads)]

    covered = math.prod(sum(end - start for start, end in axis) for axis in spans)
    spend(len(x) * x.shape[1] * covered, calls=6 * math.prod(map(len, spans)))
    out = np.empty((*x.shape[:2], *map(len, spans)))
    for place in np.ndindex(out.shape[2:]):
        bounds = [axis[i] for axis, i in zip(spans, place)]
        cells = x[(..., *(slice(max(start, 0), max(end, 0)) for start, end in bounds))].reshape(*x.shape[:2], -1)
        if pooling_type == "max":
            # Convention: the maximum of nothing but padding is the lowest float32.
            out[(..., *place)] = cells.max(-1, initial=np.finfo("float32").min)
        else:
            count = cells.shape[-1] if exclusive else math.prod(end - start for start, end in bounds)
            # Convention: the average of nothing is NaN beside the input. Further out, Paddle has no one answer.
            is_near = all(start <= size and end >= 0 for (start, end), size in zip(bounds, sizes))
            require(count > 0 or is_near, "no average of nothing")
            out[(..., *place)] = cells.sum(-1) / count
    return channels_back(out, data_format)
