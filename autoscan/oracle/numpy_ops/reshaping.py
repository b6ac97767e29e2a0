"""Ops that move, join, repeat or pad elements without looking at them."""

import numpy as np

from .arguments import channels_back, channels_first, choose, integers, number
from .registry import define, require


@define("assign")
def assign(X):
    return X


@define("reshape2", lists="ShapeTensor")
def reshape(X, Shape=None, ShapeTensor=None, shape=()):
    return X.reshape([size or X.shape[axis] for axis, size in enumerate(integers(ShapeTensor, Shape, shape))])


@define("flatten_contiguous_range")
def flatten(X, start_axis=1, stop_axis=1):
    x = np.atleast_1d(X)
    return x.reshape(*x.shape[:start_axis], -1, *x.shape[stop_axis % x.ndim + 1 :])


@define("squeeze2")
def squeeze(X, axes=()):
    listed = {axis % max(X.ndim, 1) for axis in axes or range(X.ndim)}
    return X.reshape([size for axis, size in enumerate(X.shape) if size != 1 or axis not in listed])


@define("unsqueeze2", lists="AxesTensorList")
def unsqueeze(X, AxesTensor=None, AxesTensorList=None, axes=()):
    for axis in integers(AxesTensorList, AxesTensor, axes):
        X = np.expand_dims(X, axis)
    return X


@define("transpose transpose2")
def transpose(X, axis):
    return X.transpose(axis)


@define("flip")
def flip(X, axis):
    return np.flip(X, tuple(axis))


@define("roll")
def roll(X, ShiftsTensor=None, shifts=(), axis=()):
    return np.roll(X, integers(ShiftsTensor, shifts), axis or None)


@define("concat", lists="X")
def concat(X, AxisTensor=None, axis=0):
    return np.concatenate(X, number(AxisTensor, axis))


@define("stack", lists="X", outputs="Y")
def stack(X, axis=0):
    return np.stack(X, axis)


@define("unbind")
def unbind(X, axis=0):
    return list(np.moveaxis(X, axis, 0))


@define("split", lists="SectionsTensorList")
def split(X, AxisTensor=None, SectionsTensorList=None, axis=0, sections=(), num=0):
    axis, sizes = number(AxisTensor, axis), integers(SectionsTensorList, sections)
    if not sizes:
        return np.split(X, num, axis)
    sizes = [X.shape[axis] - sum(sizes) - 1 if size == -1 else size for size in sizes]
    require(sum(sizes) == X.shape[axis], "sections that add up to the axis")
    return np.split(X, np.cumsum(sizes)[:-1], axis)


@define("tile", lists="repeat_times_tensor")
def tile(X, RepeatTimes=None, repeat_times_tensor=None, repeat_times=()):
    return np.tile(X, integers(RepeatTimes, repeat_times_tensor, repeat_times))


@define("expand_v2", lists="expand_shapes_tensor")
def expand(X, Shape=None, expand_shapes_tensor=None, shape=()):
    sizes = integers(Shape, expand_shapes_tensor, shape)
    return np.broadcast_to(X, [X.shape[axis] if size == -1 else size for axis, size in enumerate(sizes, -len(sizes))])


@define("expand_as_v2")
def expand_as(X, Y=None, target_shape=()):
    return np.broadcast_to(X, target_shape if Y is None else Y.shape)


@define("pad")
def pad(X, paddings, pad_value=0.0):
    return np.pad(X, np.reshape(paddings, (X.ndim, 2)), constant_values=pad_value)


@define("pad3d")
def pad3d(X, Paddings=None, paddings=(), mode="constant", value=0.0, data_format="NCDHW"):
    pairs = np.reshape(integers(Paddings, paddings), (3, 2))[::-1]  # The width's come first.
    how = choose({"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}, mode)
    filling = {"constant_values": value} if mode == "constant" else {}
    return channels_back(np.pad(channels_first(X, data_format), [(0, 0), (0, 0), *pairs], how, **filling), data_format)


@define("shuffle_channel")
def shuffle_channel(X, group=1):
    return X.reshape(len(X), group, -1, *X.shape[2:]).swapaxes(1, 2).reshape(X.shape)


@define("temporal_shift")
def temporal_shift(X, seg_num, shift_ratio=0.25, data_format="NCHW"):
    x = channels_first(X, data_format)
    clips = x.reshape(-1, seg_num, *x.shape[1:])
    first, second = int(x.shape[1] * shift_ratio), int(x.shape[1] * 2 * shift_ratio)
    out = np.zeros_like(clips)
    out[:, 1:, :first] = clips[:, :-1, :first]
    out[:, :-1, first:second] = clips[:, 1:, first:second]
    out[:, :, second:] = clips[:, :, second:]
    return channels_back(out.reshape(x.shape), data_format)
