"""Ops that move, join, repeat or pad elements without looking at them."""

import math
from typing import Any

import numpy as np

from .arguments import Array, Ints, Pairs, channels_back, channels_first, choose, converted, integers, number
from .budget import spend
from .registry import define, require


@define("assign share_data")
def assign(X: Array) -> Array:
    return X


@define("reshape reshape2", lists="ShapeTensor")
def reshape(X: Array, Shape: Array | None = None, ShapeTensor: list[Array] | None = None, shape: Ints = ()) -> Array:
    sizes = integers(ShapeTensor, Shape, shape)
    require(min(sizes, default=0) >= -1, "no size below -1")
    return X.reshape([size or X.shape[axis] for axis, size in enumerate(sizes)])


@define("flatten flatten2")
def as_matrix(X: Array, axis: int = 1) -> Array:
    require(0 <= axis <= X.ndim, "an axis from 0 to the rank")
    return X.reshape(math.prod(X.shape[:axis]), math.prod(X.shape[axis:]))


@define("flatten_contiguous_range")
def flatten(X: Array, start_axis: int = 1, stop_axis: int = 1) -> Array:
    x = np.atleast_1d(X)
    start, stop = range(x.ndim)[start_axis], range(x.ndim)[stop_axis] + 1
    require(start < stop, "start_axis to come no later than stop_axis")
    return x.reshape(*x.shape[:start], math.prod(x.shape[start:stop]), *x.shape[stop:])


@define("squeeze2")
def squeeze(X: Array, axes: Ints = ()) -> Array:
    listed = {range(max(X.ndim, 1))[axis] for axis in axes or range(X.ndim)}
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
    shifts = integers(ShiftsTensor, shifts)
    require(len(shifts) == max(len(axis), 1), "a shift for each axis")
    return np.roll(X, shifts, axis or None)


@define("concat", lists="X", alike="X")
def concat(X: list[Array], AxisTensor: Array | None = None, axis: int = 0) -> Array:
    return np.concatenate(X, number(AxisTensor, axis))


@define("stack", lists="X", alike="X", outputs="Y")
def stack(X: list[Array], axis: int = 0) -> Array:
    return np.stack(X, axis)


@define("unbind")
def unbind(X: Array, axis: int = 0) -> list[Array]:
    return list(np.moveaxis(X, axis, 0))


@define("unstack", outputs="Y")
def unstack(X: Array, axis: int = 0, num: int = 0) -> list[Array]:
    require(num in (0, X.shape[axis]), "num to be the size of the axis")
    return unbind(X, axis)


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
    require(sum(sizes) == X.shape[axis] and min(sizes) >= 0, "sections that add up to the axis")
    return np.split(X, np.cumsum(sizes)[:-1], axis)


@define("tile", lists="repeat_times_tensor")
def tile(
    X: Array, RepeatTimes: Array | None = None, repeat_times_tensor: list[Array] | None = None, repeat_times: Ints = ()
) -> Array:
    times = integers(RepeatTimes, repeat_times_tensor, repeat_times)
    spend(X.size * math.prod(times))
    return np.tile(X, times)


@define("expand_v2", lists="expand_shapes_tensor")
def expand(
    X: Array, Shape: Array | None = None, expand_shapes_tensor: list[Array] | None = None, shape: Ints = ()
) -> Array:
    sizes = integers(Shape, expand_shapes_tensor, shape)
    return np.broadcast_to(X, [X.shape[axis] if size == -1 else size for axis, size in enumerate(sizes, -len(sizes))])


@define("expand_as_v2")
def expand_as(X: Array, Y: Array | None = None, target_shape: Ints = ()) -> Array:
    return np.broadcast_to(X, target_shape if Y is None else Y.shape)


@define("meshgrid", lists="X", alike="X")
def meshgrid(X: list[Array]) -> list[Array]:
    require(all(x.ndim <= 1 for x in X), "vectors")
    return list(np.meshgrid(*X, indexing="ij", copy=False))


@define("tril_triu")
def triangle(X: Array, diagonal: int = 0, lower: bool = False) -> Array:
    require(X.ndim >= 2, "matrices")
    return np.tril(X, diagonal) if lower else np.triu(X, diagonal)


def padded(x: Array, pairs: Pairs, mode: Any = "constant", value: float = 0.0) -> Array:
    """`mode` is NumPy's name for it."""
    spend(math.prod(size + sum(pair) for size, pair in zip(x.shape, pairs, strict=True)))
    if mode == "constant":
        return np.pad(x, pairs, constant_values=converted(np.array(value), x.dtype))
    require(mode != "reflect" or all(max(pair) < size for size, pair in zip(x.shape, pairs)), "a single reflection")
    return np.pad(x, pairs, mode)


@define("pad")
def pad(X: Array, paddings: Ints, pad_value: float = 0.0) -> Array:
    return padded(X, np.reshape(paddings, (X.ndim, 2)).tolist(), value=pad_value)


@define("pad3d")
def pad3d(
    X: Array,
    Paddings: Array | None = None,
    paddings: Ints = (),
    mode: str = "constant",
    value: float = 0.0,
    data_format: str = "NCDHW",
) -> Array:
    pairs = np.reshape(integers(Paddings, paddings), (3, 2))[::-1].tolist()  # The width's come first.
    how = choose({"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}, mode)
    return channels_back(padded(channels_first(X, data_format), [(0, 0), (0, 0), *pairs], how, value), data_format)


@define("shuffle_channel")
def shuffle_channel(X: Array, group: int = 1) -> Array:
    return X.reshape(len(X), group, -1, *X.shape[2:]).swapaxes(1, 2).reshape(X.shape)


@define("temporal_shift")
def temporal_shift(X: Array, seg_num: int, shift_ratio: float = 0.25, data_format: str = "NCHW") -> Array:
    x = channels_first(X, data_format)
    clips = x.reshape(-1, seg_num, *x.shape[1:])
    first, second = (int(np.float32(x.shape[1] * shares * shift_ratio)) for shares in (1, 2))
    out = np.zeros_like(clips)
    out[:, 1:, :first] = clips[:, :-1, :first]
    out[:, :-1, first:second] = clips[:, 1:, first:second]
    out[:, :, second:] = clips[:, :, second:]
    return channels_back(out.reshape(x.shape), data_format)
