"""Shapes and tensors. A tensor is drawn as a recipe, never element by element."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from hypothesis import strategies as st
from hypothesis.errors import InvalidArgument

from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig

#: Ties and exact halves are worth a quarter of the draws.
_FILLS = ("mixed", "mixed", "halves", "mixed")
_SEEDS = 1024


@cache
def shapes(
    min_rank: int = 1, max_rank: int = 4, min_size: int = 1, max_size: int = 6
) -> st.SearchStrategy[tuple[int, ...]]:
    """Shapes of every rank in the range, each rank about as often."""
    if not 0 <= min_rank <= max_rank or not 0 <= min_size <= max_size:
        raise InvalidArgument(f"no shape has rank {min_rank} to {max_rank} and sizes {min_size} to {max_size}")
    size = st.integers(min_size, max_size)
    return st.one_of([st.tuples(*[size] * rank) for rank in range(min_rank, max_rank + 1)])


def dims(name: str, min_size: int = 1, max_size: int = 6) -> st.SearchStrategy[Dim]:
    """A named dimension, to put into the shapes of the tensors that share it."""
    return st.integers(min_size, max_size).map(lambda size: Dim(name, size))


def axes(rank: int) -> st.SearchStrategy[int]:
    """An axis of a tensor of this rank, counted from either end."""
    return st.sampled_from([*range(rank), *range(-1, -rank - 1, -1)] or [0, -1])


def tensors(
    shape: Sequence[int] | st.SearchStrategy[Sequence[int]] | None = None,
    *,
    min_rank: int | None = None,
    max_rank: int | None = None,
    min_size: int = 1,
    max_size: int = 6,
    dtype: Any = "float32",
    fill: str | None = None,
    low: float | None = None,
    high: float | None = None,
    points: Iterable[float] = (),
) -> st.SearchStrategy[TensorConfig]:
    """Tensors of the given shape, or of any within the ranks and sizes (by default, rank 1 to 4).

    `dtype` can be a list to choose from. Values have mixed signs, zeros and boundary values, between
    `low` and `high`; `points` are further values to include, and `fill="distinct"` rules out ties.
    """
    if shape is None:
        min_rank = min(1, 1 if max_rank is None else max_rank) if min_rank is None else min_rank
        shape = shapes(min_rank, max(4, min_rank) if max_rank is None else max_rank, min_size, max_size)
    dtypes = dtype if isinstance(dtype, (list, tuple)) else [dtype]
    return _tensors(shape, dtypes, fill, low, high, tuple(points))


@st.composite
def _tensors(draw: st.DrawFn, shape: Any, dtypes: Sequence[Any], *values: Any) -> TensorConfig:
    shape = draw(shape) if isinstance(shape, st.SearchStrategy) else shape
    dtype = dtypes[draw(st.integers(0, len(dtypes) - 1))] if len(dtypes) > 1 else dtypes[0]
    return draw_tensor(draw, shape, dtype, *values)


def draw_tensor(
    draw: st.DrawFn,
    shape: Sequence[int],
    dtype: Any,
    fill: str | None = None,
    low: float | None = None,
    high: float | None = None,
    points: Iterable[float] = (),
    salt: int = 0,
) -> TensorConfig:
    """One draw gives both the kind of fill and its seed."""
    seed = draw(_seeds)
    fill = fill or _FILLS[seed % len(_FILLS)]
    return TensorConfig(shape, dtype=dtype, fill=fill, seed=seed + _SEEDS * salt, low=low, high=high, points=points)


_seeds = st.integers(0, _SEEDS - 1)
