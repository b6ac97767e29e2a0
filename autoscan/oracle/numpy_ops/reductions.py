"""Ops that sum or rank along axes."""

from functools import partial

import numpy as np

from .arguments import DTYPES, choose, number
from .registry import define, require


def _sum(x, axis, keepdims):
    """Bools and int32 are summed as int64."""
    return np.sum(x, axis, "int64" if x.dtype in ("bool", "int32") else x.dtype, keepdims=keepdims)


def _mean(x, axis, keepdims):
    return np.mean(x, axis, keepdims=keepdims).astype(x.dtype)


def _reduce(function, X, dim=(0,), keep_dim=False, reduce_all=False, in_dtype=-1, out_dtype=-1):
    require(in_dtype == -1 or X.dtype == choose(DTYPES, in_dtype), "in_dtype to be the input's")
    X = X if out_dtype == -1 else X.astype(choose(DTYPES, out_dtype))
    axes = None if reduce_all or not dim or not X.ndim else tuple(dim)
    out = np.asarray(function(X.astype(float) if X.dtype.kind == "f" else X, axis=axes, keepdims=keep_dim))
    return out.astype(X.dtype) if out.dtype.kind == "f" or out_dtype != -1 else out


for name, function in {"all": np.all, "any": np.any, "max": np.max, "mean": _mean, "sum": _sum}.items():
    define(f"reduce_{name}", sets_dtype=True)(partial(_reduce, function))


@define("cumsum")
def cumsum(X, axis=-1, flatten=False, exclusive=False, reverse=False):
    x = X.ravel() if flatten else np.atleast_1d(X)
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, x.dtype) - (x if exclusive else 0)
    sums = np.flip(sums, axis) if reverse else sums
    return sums if flatten else sums.reshape(X.shape)


@define("softmax")
def softmax(X, axis=-1):
    axis = axis if X.ndim else None
    weights = np.exp(X - X.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@define("arg_max")
def arg_max(X, axis, keepdims=False, flatten=False, dtype=3):
    places = np.argmax(X, None if flatten or not X.ndim else axis, keepdims=keepdims)
    return places.astype(choose({-1: "int64", 2: "int32", 3: "int64"}, dtype))


@define("argsort", outputs="Out Indices")
def argsort(X, axis=-1, descending=False):
    return top_k(X, k=X.shape[axis], axis=axis, largest=descending)


@define("top_k top_k_v2", outputs="Out Indices")
def top_k(X, K=None, k=1, axis=-1, largest=True, sorted=True):
    require(sorted, "sorted, since the order is otherwise open")
    places = np.argsort(-X if largest else X, axis, kind="stable").take(range(number(K, k)), axis)
    return np.take_along_axis(X, places, axis), places
