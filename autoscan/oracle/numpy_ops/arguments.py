"""Readings of inputs and attributes that several families of ops share."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np

from .registry import require

Array: TypeAlias = np.ndarray
Ints: TypeAlias = Sequence[int]
Floats: TypeAlias = Sequence[float]
#: For each axis, what lies before and after it, or where it starts and ends.
Pairs: TypeAlias = list[tuple[int, int]]
#: For each level, the rows at which its sequences start, and the end.
Lod: TypeAlias = list[list[int]]
_T = TypeVar("_T")

#: Paddle's numbers for dtypes.
DTYPES = {
    0: "bool",
    1: "int16",
    2: "int32",
    3: "int64",
    4: "float16",
    5: "float32",
    6: "float64",
    20: "uint8",
    21: "int8",
}


def number(tensor: Array | None, attribute: _T) -> _T:
    """A tensor overrules the attribute."""
    return attribute if tensor is None else tensor.item()


def integers(*sources: Array | list[Array] | Ints | None) -> list[int]:
    """The first that is given, be it a tensor, a list of one-element tensors or an attribute."""
    given = next(source for source in sources if source is not None)
    return [int(np.asarray(item).item()) for item in (given.ravel() if isinstance(given, np.ndarray) else given)]


def choose(options: Mapping[Any, _T], name: object) -> _T:
    require(name in options, f"one of {list(options)}, not {name!r}")
    return options[name]


def along(vector: Array, axis: int, rank: int) -> Array:
    """The vector, shaped to broadcast along one axis."""
    return np.reshape(vector, [-1 if place == axis % rank else 1 for place in range(rank)])


def per_channel(vector: Array, x: Array, axis: int) -> Array:
    """As `along`, for a vector that must have one number for each place on that axis of `x`."""
    require(vector.size == x.shape[axis], f"{x.shape[axis]} numbers, one a channel, not {vector.size}")
    return along(vector, axis, x.ndim)


def converted(x: Array, dtype: Any) -> Array:
    """Convention: a float is truncated to an integer, and an integer wraps around in a narrower one."""
    if x.dtype.kind == "f" and np.dtype(dtype).kind in "iu":
        limits, whole = np.iinfo(dtype), np.trunc(x.astype(float))
        require(((whole >= limits.min) & (whole < limits.max + 1.0)).all(), f"numbers that {dtype} can hold")
    return x.astype(dtype)


def comparable(x: Array) -> Array:
    """For an op that picks by size. Whether it then picks a NaN is up to each kernel."""
    require(not np.isnan(x).any(), "no NaN, which is neither larger nor smaller")
    return x


def channel_axis(layout: str) -> int:
    first = dict.fromkeys(["NC", "NCL", "NCHW", "NCDHW", "AnyLayout"], 1)
    return choose(first | dict.fromkeys(["NLC", "NHWC", "NDHWC"], -1), layout)


def channels_first(x: Array, layout: str) -> Array:
    return np.moveaxis(x, channel_axis(layout), 1)


def channels_back(x: Array, layout: str) -> Array:
    return np.moveaxis(x, 1, channel_axis(layout))
