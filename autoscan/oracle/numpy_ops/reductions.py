"""Ops that sum or rank along axes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .arguments import DTYPES, Array, Ints, choose, comparable, converted, number
from .budget import spend
from .registry import define, require

Axes = tuple[int, ...] | None


def _sum(x: Array, axis: Axes, keepdims: bool) -> Array:
    """Bools and int32 are summed as int64."""
    return np.sum(x, axis, "int64" if x.dtype in ("bool", "int32") else x.dtype, keepdims=keepdims)


def _product(x: Array, axis: Axes, keepdims: bool) -> Array:
    return np.prod(x, axis, x.dtype, keepdims=keepdims)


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
    require(function is _sum or out_dtype == -1 or X.dtype == choose(DTYPES, out_dtype), "a sum, to change the dtype")
    X = X if out_dtype == -1 else converted(X, choose(DTYPES, out_dtype))
    axes = None if reduce_all or not dim or not X.ndim else tuple(dim)
    out = np.asarray(function(X.astype(float) if X.dtype.kind == "f" else X, axis=axes, keepdims=keep_dim))
    return out.astype(X.dtype) if out.dtype.kind == "f" or out_dtype != -1 else out


_REDUCTIONS: dict[str, Callable[..., Any]] = {
    "all": np.all,
    "any": np.any,
    "max": lambda x, **how: comparable(x).max(**how),
    "mean": _mean,
    "min": lambda x, **how: comparable(x).min(**how),
    "prod": _product,
    "sum": _sum,
}
for name, function in _REDUCTIONS.items():
    define(f"reduce_{name}", sets_dtype=True)(partial(_reduce, function))


@define("cumsum")
def cumsum(X: Array, axis: int = -1, flatten: bool = False, exclusive: bool = False, reverse: bool = False) -> Array:
    x = X.ravel() if flatten else np.atleast_1d(X)
    x = np.flip(x, axis) if reverse else x
    sums = np.cumsum(x, axis, x.dtype)
    if exclusive:
        sums = np.delete(np.insert(sums, 0, 0, axis), -1, axis)
    sums = np.flip(sums, axis) if reverse else sums
    return sums if flatten else sums.reshape(X.shape)


@define("softmax")
def softmax(X: Array, axis: int = -1) -> Array:
    over = axis if X.ndim else None
    weights = np.exp(X - X.max(over, keepdims=True))
    return weights / weights.sum(over, keepdims=True)


def _place_of(extreme: Callable[..., Any], x: Array, axis: int, keepdims: bool, flatten: bool, dtype: int) -> Array:
    """Convention: of equal elements it is the first, and keepdims gives a scalar an axis unless it is flattened."""
    x = comparable(x)
    places = extreme(x, keepdims=keepdims) if flatten else extreme(np.atleast_1d(x), axis, keepdims=keepdims)
    return places.astype(choose({-1: "int64", 2: "int32", 3: "int64"}, dtype))


@define("arg_max")
def arg_max(X: Array, axis: int, keepdims: bool = False, flatten: bool = False, dtype: int = 3) -> Array:
    return _place_of(np.argmax, X, axis, keepdims, flatten, dtype)


@define("arg_min")
def arg_min(X: Array, axis: int, keepdims: bool = False, flatten: bool = False, dtype: int = 3) -> Array:
    return _place_of(np.argmin, X, axis, keepdims, flatten, dtype)


def top_k(
    X: Array, K: Array | None = None, k: int = 1, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, Array]:
    """The values and their indices. Equal elements keep their order."""
    x, k = np.atleast_1d(comparable(X)), number(K, k)
    require(k > 0 and (sorted or k == 1), "a positive k, and sorted, since the order is otherwise open")
    spend(10 * x.size)
    falling = -x if x.dtype.kind == "f" else ~x  # The lowest integer has no negative.
    places = np.argsort(falling if largest else x, axis, kind="stable").take(np.arange(k), axis)
    values = np.take_along_axis(x, places, axis)
    return (values, places) if X.ndim else (values[0], places[0])


def argsort(X: Array, axis: int = -1, descending: bool = False) -> tuple[Array, Array]:
    return top_k(X, k=np.atleast_1d(X).shape[axis], axis=axis, largest=descending)


def _has_ties(x: Array, k: int, axis: int, largest: bool) -> bool:
    """Whether one of the first k has an equal, which leaves their indices open."""
    x = np.atleast_1d(x)
    values = np.moveaxis(top_k(x, k=min(k + 1, x.shape[axis]), axis=axis, largest=largest)[0], axis, 0)
    return bool((values[1:] == values[:-1]).any())


@define("top_k top_k_v2", outputs="Out Indices")
def _top_k(
    X: Array, K: Array | None = None, k: int = 1, axis: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Array, Array | None]:
    values, places = top_k(X, K, k, axis, largest, sorted)
    return values, None if _has_ties(X, number(K, k), axis, largest) else places


@define("argsort", outputs="Out Indices")
def _argsort(X: Array, axis: int = -1, descending: bool = False, stable: bool = False) -> tuple[Array, Array | None]:
    values, places = argsort(X, axis, descending)
    return values, places if stable or not _has_ties(X, X.size, axis, descending) else None
