"""Ops that shift and scale, most of them by a mean and a variance."""

from collections.abc import Iterable

import numpy as np

from .arguments import Array, channel_axis, channels_back, channels_first, per_channel
from .registry import define, require


def _standardised(x: Array, axes: Iterable[int], epsilon: float) -> Array:
    axes = tuple(axes)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@define("affine_channel")
def affine_channel(X: Array, Scale: Array | None, Bias: Array | None, data_layout: str = "NCHW") -> Array:
    axis = channel_axis(data_layout)
    x = X if Scale is None else X * per_channel(Scale, X, axis)
    return x if Bias is None else x + per_channel(Bias, X, axis)


@define("batch_norm", outputs="Y")
def batch_norm(
    X: Array,
    Mean: Array,
    Variance: Array,
    Scale: Array | None = None,
    Bias: Array | None = None,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
    is_test: bool = False,
    trainable_statistics: bool = False,
    use_global_stats: bool = False,
    # These move only the running statistics, which are not calculated.
    momentum: float | None = None,
    MomentumTensor: Array | None = None,
) -> Array:
    axis = channel_axis(data_layout) % X.ndim
    if use_global_stats or (is_test and not trainable_statistics):
        x = (X - per_channel(Mean, X, axis)) / np.sqrt(per_channel(Variance, X, axis) + epsilon)
    else:
        x = _standardised(X, set(range(X.ndim)) - {axis}, epsilon)
    return affine_channel(x, Scale, Bias, data_layout)


@define("instance_norm", outputs="Y")
def instance_norm(X: Array, Scale: Array | None = None, Bias: Array | None = None, epsilon: float = 1e-5) -> Array:
    return affine_channel(_standardised(X, range(2, X.ndim), epsilon), Scale, Bias)


@define("group_norm", outputs="Y")
def group_norm(
    X: Array,
    groups: int,
    Scale: Array | None = None,
    Bias: Array | None = None,
    epsilon: float = 1e-5,
    data_layout: str = "NCHW",
) -> Array:
    x = channels_first(X, data_layout)
    require(x.shape[1] % groups == 0, "groups that share out the channels")
    x = _standardised(x.reshape(len(x), groups, -1), [2], epsilon).reshape(x.shape)
    return channels_back(affine_channel(x, Scale, Bias), data_layout)


@define("layer_norm", outputs="Y")
def layer_norm(
    X: Array, Scale: Array | None = None, Bias: Array | None = None, epsilon: float = 1e-5, begin_norm_axis: int = 1
) -> Array:
    rows = X.reshape(*X.shape[:begin_norm_axis], -1)
    return affine_channel(_standardised(rows, [-1], epsilon), Scale, Bias, "NHWC").reshape(X.shape)
