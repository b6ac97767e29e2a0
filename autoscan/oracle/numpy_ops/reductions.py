"""Ops that sum or rank along axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arguments import DTYPES, Array, Ints, choose, number
from .registry import define, require

Axes = tuple[int, ...] | None


def _sum(x: Array, axis: Axes, keepdims: bool) -> Array:
    """Bools and int32 are summed as int64."""
    return np.sum(x, axis, "int64" if x.dtype in ("bool", "int32") else x.dtype, keepdims=keepdims)


def _mean(x: Array, axis: Axes, keepdims: bool) -> Array:
    return np.mean(x, axis, keepdims=keepdims).astype(x.dtype)


def _reduce(
    function: Callable[..., Array],
    X: Array,
    dim: Ints = (0,),
    keep_dim: bool = False,
    reduce_all: bool = False,
    in_dtype: int = -1,
    out_dtype: int = -1,
) -> Array:
    require(in_dtype == -1 or X.dtype == choose(DTYPES, in_dtype), "in_dtype to be the input's")
    X = X if out_dtype == -1 else X.astype(choose(DTYPES, out_dtype))
    axes = None if reduce_all or not dim or not X.ndim else tuple(dim)
    out = np.asarray(function(X.astype(float) if X.dtype.kind == "f" else X, axis=axes, keepdims=keep_dim))
    return out.astype(X.dtype) if out.dtype.kind == "f" or out_dtype != -1 else out


_REDUCTIONS: dict[str, Callable[..., Any]] = {"all": np.all, "any": np.any, "max": np.max, "mean": _mean, "sum": _sum}
for name, function in _REDUCTIONS.items():
    define(f"reduce_{name}", sets_dtype=True)(partial(_reduce, function))


@define("cumsum")
def cumsum(X: Array, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False) -> Array:
    x = X.ravel() if flatten else np.atleast_1d(X)
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, x.dtype) - (x if exclusive else 0)
    sums = np.flip(sums, axis) if reverse else sums
    return sums if flatten else sums.reshape(X.shape)


@define("softmax")
def softmax(X: Array, axis: int = -1) -> Array:
    over = axis if X.ndim else None
    weights = np.exp(X - X.max(over, keepdims=True))
    return weights / weights.sum(over, keepdims=True)


@define("arg_max")
def arg_max(X: Array, axis: int, keepdims: bool = False, flatten: bool = False, dtype: int = 3) -> Array:
    places = np.argmax(X, None if flatten or not X.ndim else axis, keepdims=keepdims)
    return places.astype(choose({-1: "int64", 2: "int32", 3: "int64"}, dtype))


@define("argsort", outputs="Out Indices")
def argsort(X: Array, axis: int = -1, descending: bool = False) -> tuple[Array, Array]:
    return top_k(X, k=X.shape[axis], axis=axis, largest=descending)


@define("top_k top_k_v2", outputs="Out Indices")
def top_k(
    X: Array, K: Array | None = None, k: int = 1, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, Array]:
    require(sorted, "sorted, since the order is otherwise open")
    places = np.argsort(-X if largest else X, axis, kind="stable").take(range(number(K, k)), axis)
    return np.take_along_axis(X, places, axis), places
