"""Convolutions, as a sum over the filter's taps."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arguments import Array, Ints, Pairs, channels_back, channels_first
from .budget import spend
from .registry import define, require
from .resampling import sample
from .reshaping import padded
from .windows import padding_pairs


def _reach(tap: Ints, counts: Ints, strides: Ints, dilations: Ints) -> tuple[Any, ...]:
    """The places that one tap meets as the filter slides."""
    return (..., *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, n, s, d in zip(tap, counts, strides, dilations)))


def _counts(x: Array, weights: Array, groups: int, strides: Ints, dilations: Ints, pads: Pairs) -> list[int]:
    """How many places the filter takes on each axis."""
    require(x.shape[1] == groups * weights.shape[1], "a filter with the channels of one group")
    axes = zip(x.shape[2:], pads, weights.shape[2:], strides, dilations, strict=True)
    counts = [(size + sum(pad) - (k - 1) * d - 1) // s + 1 for size, pad, k, s, d in axes]
    require(min(counts) > 0, "a filter that fits the padded input")
    _spend_on(weights, len(x) * math.prod(counts))
    return counts


def _spend_on(weights: Array, places: int) -> None:
    """Each tap adds to every output, after products that cost much less apiece."""
    taps = math.prod(weights.shape[2:])
    spend(places * (taps * len(weights) + weights.size / 4), calls=10 * taps)


def _forward(x: Array, weights: Array, groups: int, strides: Ints, dilations: Ints, pads: Pairs) -> Array:
    window, counts = weights.shape[2:], _counts(x, weights, groups, strides, dilations, pads)
    x = padded(x, [(0, 0), (0, 0), *pads])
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
    full = [(n - 1) * s + (k - 1) * d + 1 for n, k, s, d in zip(sizes, window, strides, dilations, strict=True)]
    least = np.subtract(full, np.sum(pads, 1))
    extra = np.subtract(output_size, least) if output_size else np.array(output_padding or [0] * len(sizes))
    require((extra >= 0).all() and (extra < np.maximum(strides, dilations)).all(), "an output size within one stride")
    require(x.shape[1] == len(weights), "a filter for each channel")
    require((least + extra > 0).all(), "padding that leaves some of the output")
    _spend_on(weights, len(x) * math.prod(sizes))
    spend(len(x) * groups * weights.shape[1] * math.prod(full))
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
    require(min(*strides, *dilations) > 0, "positive strides and dilations")
    pads = padding_pairs(padding_algorithm, paddings, x.shape[2:], Filter.shape[2:], strides)
    sizing = (output_padding, output_size) if output_padding or output_size else ()
    return channels_back(slide(x, Filter, groups, strides, dilations, pads, *sizing), data_format)


define("conv2d conv3d depthwise_conv2d", alike="Input Filter", outputs="Output")(partial(_convolve, _forward))
define("conv2d_transpose conv3d_transpose depthwise_conv2d_transpose", alike="Input Filter", outputs="Output")(
    partial(_convolve, _transposed)
)


@define("deformable_conv", alike="Input Offset Filter Mask", outputs="Output")
def deformable_conv(
    Input: Array,
    Offset: Array,
    Filter: Array,
    Mask: Array | None = None,
    strides: Ints = (1, 1),
    paddings: Ints = (0, 0),
    dilations: Ints = (1, 1),
    groups: int = 1,
    deformable_groups: int = 1,
) -> Array:
    """Each tap reads the image an offset (down, across) away from its usual place, and is weighed by the mask."""
    counts = _counts(Input, Filter, groups, strides, dilations, list(zip(paddings, paddings)))
    batch, taps = len(Input), np.indices(Filter.shape[2:]).reshape(2, -1, 1, 1)
    shape = (batch, deformable_groups * taps.shape[1], *counts)
    mask = np.ones(shape) if Mask is None else Mask
    require(mask.shape == shape and Offset.shape == (batch, 2 * shape[1], *counts), "an offset and a mask for each tap")

    # As [tap, row, column] for each axis, and then as [image and deformable group, tap, ...].
    usual = [t * d + at * s - p for t, at, d, s, p in zip(taps, np.indices(counts), dilations, strides, paddings)]
    images = Input.reshape(batch * deformable_groups, -1, *Input.shape[2:])
    offsets, masks = Offset.reshape(len(images), -1, 2, *counts), mask.reshape(len(images), -1, *counts)
    seen = [
        sample(image, [usual[0] + offset[:, 0], usual[1] + offset[:, 1]]) * weight
        for image, offset, weight in zip(images, offsets, masks)
    ]
    columns = np.reshape(seen, (batch, groups, -1, math.prod(counts)))
    return (Filter.reshape(groups, -1, columns.shape[2]) @ columns).reshape(batch, -1, *counts)
