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
_LARGEST_PILE = 1 << 18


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
        """The range that values of this dtype are spread over."""
        if dtype.kind == "b":
            return 0, 1
        low, high = _FLOAT_RANGE if dtype.kind == "f" else _INTEGER_RANGE
        low = 0 if dtype.kind == "u" else low
        if self.low is not None:
            low, high = self.low, max(high, self.low + high - low) if self.low >= high else high
        if self.high is not None:
            low, high = (self.high - high + low if self.high <= low and self.low is None else low), self.high
        return low, high

    def points_for(self, dtype: np.dtype) -> list[float]:
        """The points that the dtype holds. Only a bound that was given rules one out."""
        low, high = (0, 1) if dtype.kind == "b" else (-math.inf, math.inf)
        if dtype.kind in "iu":
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        low, high = low if self.low is None else self.low, high if self.high is None else self.high
        return [point for point in self.points if not (point < low or point > high) and _is_held(point, dtype)]

    def make(self, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
        """The values, read-only."""
        return (_cached if math.prod(shape) <= _LARGEST_CACHED else _make)(self, shape, dtype)


def _is_held(point: float, dtype: np.dtype) -> bool:
    return dtype.kind == "f" or float(point).is_integer()


def _make(fill: Fill, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    size = math.prod(shape)
    random = np.random.default_rng([fill.seed, size])
    low, high = fill.bounds(dtype)
    whole = dtype.kind != "f"
    # One value from each of `size` equal bands: distinct, and of both signs even in a tiny tensor.
    values = random.random(size)
    if fill.kind == "distinct":  # The middle of each band, so that rounding to FP16 makes no ties.
        values = 0.25 + values / 2
    values += np.arange(size)
    values *= (high - low + whole) / max(size, 1)
    values += low
    if whole:
        np.floor(values, out=values)
    elif fill.kind == "halves":
        values = np.round(values * 2) / 2
    np.minimum(np.maximum(values, low, out=values), high, out=values)
    special = [point for point in (0.0, 1.0, -1.0, low, high) if low <= point <= high and fill.kind == "mixed"]
    taken: set[int] = set()
    for points, room in ((fill.points_for(dtype), (size + 1) // 2), (special, size // 3)):
        for index in random.permutation(len(points))[:room] if points else ():
            # The nearest free band, since the points around a threshold all fall into one.
            band = min(int((min(high, max(low, points[index])) - low) / ((high - low) or 1) * size), size - 1)
            nearby = range(max(band - len(taken), 0), min(band + len(taken) + 1, size))
            place = min((abs(other - band), other) for other in nearby if other not in taken)[1]
            taken.add(place)
            values[place] = points[index]
    data = _shuffled(values.astype(dtype), random).reshape(shape)
    data.flags.writeable = False
    return data


def _shuffled(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Dealt into piles that fit the processor's cache, since one shuffle of it all takes more than linear time."""
    if values.size <= _LARGEST_PILE:
        random.shuffle(values)
        return values
    count = math.ceil(values.size / _LARGEST_PILE)
    return np.concatenate([random.permutation(values[first::count]) for first in range(count)])


_cached = lru_cache(maxsize=512)(_make)
