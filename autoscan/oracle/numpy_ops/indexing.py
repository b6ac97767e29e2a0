"""Ops that read or write at given indices."""

import numpy as np

from .arguments import Array, number
from .registry import define, require


def _list_of(index: Array) -> Array:
    """A column of indices counts as a plain list."""
    return index[:, 0] if index.shape[1:] == (1,) else index


@define("gather")
def gather(X: Array, Index: Array, Axis: Array | None = None, axis: int = 0) -> Array:
    return X.take(_list_of(Index), number(Axis, axis))


@define("index_select")
def index_select(X: Array, Index: Array, dim: int = 0) -> Array:
    return X.take(_list_of(Index), dim)


@define("scatter")
def scatter(X: Array, Ids: Array, Updates: Array, overwrite: bool = True) -> Array:
    rows = _list_of(Ids)
    require(not overwrite or len(np.unique(rows)) == rows.size, "distinct indices, since the order of writes is open")
    X[rows] = 0
    np.add.at(X, rows, Updates)
    return X


@define("lookup_table_v2")
def embedding(W: Array, Ids: Array, padding_idx: int = -1) -> Array:
    require(padding_idx >= -1 and (Ids >= 0).all(), "indices from 0, and -1 for no padding")
    return np.where((Ids == padding_idx)[..., None], 0, W[Ids])


@define("lookup_table")
def old_embedding(W: Array, Ids: Array, padding_idx: int = -1) -> Array:
    return embedding(W, Ids.squeeze(-1), padding_idx)
