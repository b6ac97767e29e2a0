"""Ops that read or write at given indices."""

import math

import numpy as np

from .arguments import Array, number
from .budget import spend
from .registry import define, require


def _list_of(index: Array) -> Array:
    """A column of indices counts as a plain list."""
    require(index.shape[1:] in ((), (1,)), "a list of indices")
    return _from_zero(index[:, 0] if index.ndim == 2 else index)


def _from_zero(index: Array) -> Array:
    """Only some wheels and kernels count a negative index from the end."""
    require(index.dtype.kind == "i" and (index >= 0).all(), "whole indices from 0")
    return index


def _take(x: Array, index: Array, axis: int) -> Array:
    spend(index.size * x.size / x.shape[axis])
    return x.take(index, axis)


def _coordinates(x: Array, index: Array) -> tuple[Array, ...]:
    """The last axis of `index` names a place on the first axes of `x`."""
    require(index.shape[-1] > 0, "at least one coordinate")
    spend(math.prod(index.shape[:-1] + x.shape[index.shape[-1] :]))
    return tuple(np.moveaxis(_from_zero(index), -1, 0))


@define("gather")
def gather(X: Array, Index: Array, Axis: Array | None = None, axis: int = 0) -> Array:
    return _take(X, _list_of(Index), number(Axis, axis))


@define("index_select")
def index_select(X: Array, Index: Array, dim: int = 0) -> Array:
    return _take(X, _list_of(Index), dim)


@define("gather_nd")
def gather_nd(X: Array, Index: Array) -> Array:
    return X[_coordinates(X, Index)]


@define("take_along_axis", outputs="Result")
def take_along_axis(Input: Array, Index: Array, Axis: int) -> Array:
    same = np.array_equal(np.delete(Input.shape, Axis), np.delete(Index.shape, Axis))
    require(same, "an index with the input's sizes on the other axes")
    return np.take_along_axis(Input, _from_zero(Index), Axis)


@define("scatter_nd_add", alike="X Updates")
def scatter_nd_add(X: Array, Index: Array, Updates: Array) -> Array:
    places = _coordinates(X, Index)
    require(X[places].shape == Updates.shape, "an update for each index")
    np.add.at(X, places, Updates)
    return X


@define("scatter", alike="X Updates")
def scatter(X: Array, Ids: Array, Updates: Array, overwrite: bool = True) -> Array:
    rows = _list_of(Ids)
    require(not overwrite or len(np.unique(rows)) == rows.size, "distinct indices, since the order of writes is open")
    require(Updates.shape == rows.shape + X.shape[1:], "an update for each index")
    X[rows] = 0
    np.add.at(X, rows, Updates)
    return X


@define("lookup_table_v2")
def embedding(W: Array, Ids: Array, padding_idx: int = -1) -> Array:
    require(padding_idx >= -1 and W.ndim == 2, "a matrix, and a padding index from 0 or -1 for none")
    return np.where((Ids == padding_idx)[..., None], 0, _take(W, _from_zero(Ids), 0))


@define("lookup_table")
def old_embedding(W: Array, Ids: Array, padding_idx: int = -1) -> Array:
    return embedding(W, Ids.squeeze(-1), padding_idx)
