"""Ops that shift and scale, most of them by a mean and a variance."""

import numpy as np

from .arguments import along, channel_axis, channels_back, channels_first
from .registry import define


def _standardised(x, axes, epsilon):
    axes = tuple(axes)
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


@define("affine_channel")
def affine_channel(X, Scale, Bias, data_layout="NCHW"):
    axis = channel_axis(data_layout)
    x = X if Scale is None else X * along(Scale, axis, X.ndim)
    return x if Bias is None else x + along(Bias, axis, X.ndim)


@define("batch_norm", outputs="Y")
def batch_norm(
    X,
    Mean,
    Variance,
    Scale=None,
    Bias=None,
    epsilon=1e-5,
    data_layout="NCHW",
    is_test=False,
    trainable_statistics=False,
    use_global_stats=False,
    # These move only the running statistics, which are not calculated.
    momentum=None,
    MomentumTensor=None,
):
    axis = channel_axis(data_layout) % X.ndim
    if use_global_stats or (is_test and not trainable_statistics):
        x = (X - along(Mean, axis, X.ndim)) / np.sqrt(along(Variance, axis, X.ndim) + epsilon)
    else:
        x = _standardised(X, set(range(X.ndim)) - {axis}, epsilon)
    return affine_channel(x, Scale, Bias, data_layout)


@define("instance_norm", outputs="Y")
def instance_norm(X, Scale=None, Bias=None, epsilon=1e-5):
    return affine_channel(_standardised(X, range(2, X.ndim), epsilon), Scale, Bias)


@define("group_norm", outputs="Y")
def group_norm(X, groups, Scale=None, Bias=None, epsilon=1e-5, data_layout="NCHW"):
    x = channels_first(X, data_layout)
    x = _standardised(x.reshape(len(x), groups, -1), [2], epsilon).reshape(x.shape)
    return channels_back(affine_channel(x, Scale, Bias), data_layout)


@define("layer_norm", outputs="Y")
def layer_norm(X, Scale=None, Bias=None, epsilon=1e-5, begin_norm_axis=1):
    rows = X.reshape(*X.shape[:begin_norm_axis], -1)
    return affine_channel(_standardised(rows, [-1], epsilon), Scale, Bias, "NHWC").reshape(X.shape)
