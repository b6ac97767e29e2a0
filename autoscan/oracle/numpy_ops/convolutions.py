"""Convolutions, as a sum over the filter's taps."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arguments import Array, Ints, Pairs, channels_back, channels_first
from .registry import define, require
from .windows import padding_pairs


def _reach(tap: Ints, counts: Ints, strides: Ints, dilations: Ints) -> tuple[Any, ...]:
    """The places that one tap meets as the filter slides."""
    return (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in zip(tap, counts, strides, dilations)))


def _forward(x: Array, weights: Array, groups: int, strides: Ints, dilations: Ints, pads: Pairs) -> Array:
    x = np.pad(x, [(0, 0), (0, 0), *pads])
    window = weights.shape[2:]
    counts = [(size - (k - 1) * d - 1) // s + 1 for size, k, s, d in zip(x.shape[2:], window, strides, dilations)]
    require(min(counts) > 0, "a filter that fits the padded input")
    x, weights = x.reshape(len(x), groups, -1, *x.shape[2:]), weights.reshape(groups, -1, *weights.shape[1:])
    out = sum(
        np.einsum("ngi...,goi->ngo...", x[_reach(tap, counts, strides, dilations)], weights[(..., *tap)])
        for tap in np.ndindex(window)
    )
    return np.reshape(out, (len(x), -1, *counts))


def _transposed(
    x: Array,
    weights: Array,
    groups: int,
    strides: Ints,
    dilations: Ints,
    pads: Pairs,
    output_padding: Ints = (),
    output_size: Ints = (),
) -> Array:
    sizes, window = x.shape[2:], weights.shape[2:]
    full = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in zip(sizes, window, strides, dilations)]
    least = np.subtract(full, np.sum(pads, 1))
    extra = np.subtract(output_size, least) if output_size else np.array(output_padding or [0] * len(sizes))
    require((extra >= 0).all() and (extra < np.maximum(strides, dilations)).all(), "an output size within one stride")
    x, weights = x.reshape(len(x), groups, -1, *sizes), weights.reshape(groups, -1, *weights.shape[1:])
    out = np.zeros((len(x), groups, weights.shape[2], *(full + extra)))
    for tap in np.ndindex(window):
        out[_reach(tap, sizes, strides, dilations)] += np.einsum("ngi...,gio->ngo...", x, weights[(..., *tap)])
    kept = [slice(before, before + size) for (before, _), size in zip(pads, least + extra)]
    return out.reshape(len(x), -1, *out.shape[3:])[(..., *kept)]


def _convolve(
    slide: Callable[..., Array],
    Input: Array,
    Filter: Array,
    strides: Ints | None = None,
    paddings: Ints | None = None,
    dilations: Ints | None = None,
    groups: int = 1,
    padding_algorithm: str = "EXPLICIT",
    data_format: str = "NCHW",
    output_padding: Ints = (),
    output_size: Ints = (),
) -> Array:
    x, ones = channels_first(Input, data_format), [1] * (Input.ndim - 2)
    strides = strides or ones
    # Convention: SAME drops the dilations, and pads a transposed convolution as it would a forward one.
    dilations = ones if padding_algorithm == "SAME" else dilations or ones
    pads = padding_pairs(padding_algorithm, paddings, x.shape[2:], Filter.shape[2:], strides)
    sizing = (output_padding, output_size) if output_padding or output_size else ()
    return channels_back(slide(x, Filter, groups, strides, dilations, pads, *sizing), data_format)


define("conv2d conv3d depthwise_conv2d", outputs="Output")(partial(_convolve, _forward))
define("conv2d_transpose conv3d_transpose depthwise_conv2d_transpose", outputs="Output")(
    partial(_convolve, _transposed)
)
