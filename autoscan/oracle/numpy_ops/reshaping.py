"""Ops that move, join, repeat or pad elements without looking at them."""

from typing import Any

import numpy as np

from .arguments import Array, Ints, channels_back, channels_first, choose, integers, number
from .registry import define, require


@define("assign")
def assign(X: Array) -> Array:
    return X


@define("reshape2", lists="ShapeTensor")
def reshape(X: Array, Shape: Array | None = None, ShapeTensor: list[Array] | None = None, shape: Ints = ()) -> Array:
    return X.reshape([size or X.shape[axis] for axis, size in enumerate(integers(ShapeTensor, Shape, shape))])


@define("flatten_contiguous_range")
def flatten(X: Array, start_axis: int = 1, stop_axis: int = 1) -> Array:
    x = np.atleast_1d(X)
    return x.reshape(*x.shape[:start_axis], -1, *x.shape[stop_axis % x.ndim + 1 :])


@define("squeeze2")
def squeeze(X: Array, axes: Ints = ()) -> Array:
    listed = {axis % max(X.ndim, 1) for axis in axes or range(X.ndim)}
    return X.reshape([size for axis, size in enumerate(X.shape) if size != 1 or axis not in listed])


@define("unsqueeze2", lists="AxesTensorList")
def unsqueeze(
    X: Array, AxesTensor: Array | None = None, AxesTensorList: list[Array] | None = None, axes: Ints = ()
) -> Array:
    for axis in integers(AxesTensorList, AxesTensor, axes):
        X = np.expand_dims(X, axis)
    return X


@define("transpose transpose2")
def transpose(X: Array, axis: Ints) -> Array:
    return X.transpose(axis)


@define("flip")
def flip(X: Array, axis: Ints) -> Array:
    return np.flip(X, tuple(axis))


@define("roll")
def roll(X: Array, ShiftsTensor: Array | None = None, shifts: Ints = (), axis: Ints = ()) -> Array:
    return np.roll(X, integers(ShiftsTensor, shifts), axis or None)


@define("concat", lists="X")
def concat(X: list[Array], AxisTensor: Array | None = None, axis: int = 0) -> Array:
    return np.concatenate(X, number(AxisTensor, axis))


@define("stack", lists="X", outputs="Y")
def stack(X: list[Array], axis: int = 0) -> Array:
    return np.stack(X, axis)


@define("unbind")
def unbind(X: Array, axis: int = 0) -> list[Array]:
    return list(np.moveaxis(X, axis, 0))


@define("split", lists="SectionsTensorList")
def split(
    X: Array,
    AxisTensor: Array | None = None,
    SectionsTensorList: list[Array] | None = None,
    axis: int = 0,
    sections: Ints = (),
    num: int = 0,
) -> list[Array]:
    axis, sizes = number(AxisTensor, axis), integers(SectionsTensorList, sections)
    if not sizes:
        return np.split(X, num, axis)
    sizes = [X.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    require(sum(sizes) == X.shape[axis], "sections that add up to the axis")
    return np.split(X, np.cumsum(sizes)[:-1], axis)


@define("tile", lists="repeat_times_tensor")
def tile(
    X: Array, RepeatTimes: Array | None = None, repeat_times_tensor: list[Array] | None = None, repeat_times: Ints = ()
) -> Array:
    return np.tile(X, integers(RepeatTimes, repeat_times_tensor, repeat_times))


@define("expand_v2", lists="expand_shapes_tensor")
def expand(
    X: Array, Shape: Array | None = None, expand_shapes_tensor: list[Array] | None = None, shape: Ints = ()
) -> Array:
    sizes = integers(Shape, expand_shapes_tensor, shape)
    return np.broadcast_to(X, [X.shape[axis] if size == -1 else size for axis, size in enumerate(sizes, -len(sizes))])


@define("expand_as_v2")
def expand_as(X: Array, Y: Array | None = None, target_shape: Ints = ()) -> Array:
    return np.broadcast_to(X, target_shape if Y is None else Y.shape)


@define("pad")
def pad(X: Array, paddings: Ints, pad_value: float = 0.0) -> Array:
    return np.pad(X, np.reshape(paddings, (X.ndim, 2)), constant_values=pad_value)


@define("pad3d")
def pad3d(
    X: Array,
    Paddings: Array | None = None,
    paddings: Ints = (),
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCDHW",
) -> Array:
    pairs = np.reshape(integers(Paddings, paddings), (3, 2))[::-1]  # The width's come first.
    how: Any = choose({"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}, mode)
    filling = {"constant_values": value} if mode == "constant" else {}
    return channels_back(np.pad(channels_first(X, data_format), [(0, 0), (0, 0), *pairs], how, **filling), data_format)


@define("shuffle_channel")
def shuffle_channel(X: Array, group: int = 1) -> Array:
    return X.reshape(len(X), group, -1, *X.shape[2:]).swapaxes(1, 2).reshape(X.shape)


@define("temporal_shift")
def temporal_shift(X: Array, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW") -> Array:
    x = channels_first(X, data_format)
    clips = x.reshape(-1, seg_num, *x.shape[1:])
    first, second = int(x.shape[1] * shift_ratio), int(x.shape[1] * 2 * shift_ratio)
    out = np.zeros_like(clips)
    out[:, 1:, :first] = clips[:, :-1, :first]
    out[:, :-1, first:second] = clips[:, 1:, first:second]
    out[:, :, second:] = clips[:, :, second:]
    return channels_back(out.reshape(x.shape), data_format)
