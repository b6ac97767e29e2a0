"""Tensor data from a recipe, so that a large tensor costs one draw and a few bytes."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

#: mixed: distinct values across the range, with zero and boundary values among them.
#: distinct: the same without the special values. halves: multiples of 0.5, so ties and exact halves.
FILL_KINDS = ("mixed", "distinct", "halves")
_FLOAT_RANGE = (-3.0, 3.0)
_INTEGER_RANGE = (-20, 20)
_LARGEST_CACHED = 4096


@dataclass(frozen=True)
class Fill:
    """How to make a tensor's values: all within `low` and `high`, and `points` among them."""

    kind: str = "mixed"
    seed: int = 0
    low: float | None = None
    high: float | None = None
    points: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if self.kind not in FILL_KINDS:
            raise ValueError(f"unknown fill {self.kind!r}: use one of {', '.join(FILL_KINDS)}")
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError(f"low={self.low} is above high={self.high}")

    def bounds(self, dtype: np.dtype) -> tuple[float, float]:
        """The lowest and highest value that a tensor of this dtype can be given."""
        if dtype.kind == "b":
            return 0, 1
        low, high = _FLOAT_RANGE if dtype.kind == "f" else _INTEGER_RANGE
        low = 0 if dtype.kind == "u" else low
        if self.low is not None:
            low, high = self.low, max(high, self.low + high - low) if self.low >= high else high
        if self.high is not None:
            low, high = (self.high - high + low if self.high <= low and self.low is None else low), self.high
        return low, high

    def make(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """The values, read-only."""
        return (_cached if math.prod(shape) <= _LARGEST_CACHED else _make)(self, shape, dtype)


def _make(fill: Fill, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape)
    random = np.random.default_rng([fill.seed, size])
    low, high = fill.bounds(dtype)
    whole = dtype.kind != "f"
    # One value from each of `size` equal bands: distinct, and of both signs even in a tiny tensor.
    values = random.random(size)
    values += np.arange(size)
    values *= (high - low + whole) / max(size, 1)
    values += low
    if whole:
        np.floor(values, out=values)
    elif fill.kind == "halves":
        values = np.round(values * 2) / 2
    special = [0.0, 1.0, -1.0, low, high] if fill.kind == "mixed" else []
    for points, room in ((special, size // 3), (fill.points, (size + 1) // 2)):
        inside = [point for point in points if low <= point <= high]
        for index in random.permutation(len(inside))[:room] if inside else ():
            band = int((inside[index] - low) / ((high - low) or 1) * size)
            values[min(band, size - 1)] = inside[index]
    data = np.clip(values, low, high).astype(dtype)
    random.shuffle(data)
    data = data.reshape(shape)
    data.flags.writeable = False
    return data


_cached = lru_cache(maxsize=512)(_make)
