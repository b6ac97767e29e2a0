"""One input or weight of a program."""

from __future__ import annotations

import copy
import hashlib
import math
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autoscan.program.dims import Dim
from autoscan.program.fills import Fill

DTYPES = ("bool", "int8", "uint8", "int16", "uint16", "int32", "int64", "float16", "float32", "float64")

#: Paddle's number for each dtype. Its own helper answers differently under the new IR.
DTYPE_CODES = {
    "bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6,
    "uint8": 20, "int8": 21, "uint16": 22,
}  # fmt: skip
DTYPE_NAMES = {code: name for name, code in DTYPE_CODES.items()}


class TensorConfig:
    """A tensor: either a `shape`, filled from a repeatable recipe, or the array that `data_gen` returns.

    With a shape, `low` and `high` bound the values and `points` are values to include, such as a
    threshold. `lod` holds a sequence tensor's offsets.
    """

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        data_gen: Callable[[], Any] | None = None,
        *,
        dtype: Any = None,
        fill: str = "mixed",
        seed: int | None = None,
        low: float | None = None,
        high: float | None = None,
        points: Iterable[float] = (),
        lod: Sequence[Sequence[int]] | None = None,
    ) -> None:
        self.lod = None if lod is None else [[int(offset) for offset in level] for level in lod]
        #: For a shape tensor, the dimensions that its values follow.
        self.follows: tuple[int, ...] | None = None
        self.fill: Fill | None = None
        self._data: np.ndarray | None = None
        self._seeded = seed is not None
        if data_gen is not None:
            self._data = np.array(data_gen(), dtype=dtype, order="C")
            self.shape: tuple[int, ...] = self._data.shape if shape is None else _checked_shape(shape)
            self.dtype: np.dtype = self._data.dtype
            if self.shape != self._data.shape:
                raise ValueError(f"data_gen gave shape {list(self._data.shape)}, but shape= says {list(self.shape)}")
        elif shape is not None:
            self.shape, self.dtype = _checked_shape(shape), np.dtype(dtype or "float32")
            self.fill = Fill(fill, seed or 0, low, high, tuple(points))
        else:
            raise TypeError("TensorConfig needs shape= or data_gen=")
        if self.dtype not in _NUMPY_DTYPES:
            raise ValueError(f"a tensor cannot have dtype {self.dtype}: use one of {', '.join(DTYPES)}")

    @classmethod
    def of(cls, values: Any, dtype: Any = None, lod: Sequence[Sequence[int]] | None = None) -> TensorConfig:
        """A tensor with exactly these values. Python floats become float32."""
        if dtype is None and not hasattr(values, "dtype") and np.asarray(values).dtype.kind == "f":
            dtype = "float32"
        return cls(data_gen=lambda: values, dtype=dtype, lod=lod)

    @classmethod
    def view(cls, array: np.ndarray, lod: Sequence[Sequence[int]] | None = None) -> TensorConfig:
        """A tensor that shares the array's memory, which may be a mapped file."""
        return cls(array.shape, dtype=array.dtype, lod=lod).with_data(array)

    @classmethod
    def of_dims(cls, dims: Sequence[int] | int, dtype: Any = "int32") -> TensorConfig:
        """A shape tensor: the values that are a `Dim` follow that dimension from run to run."""
        tensor = cls.of(dims, dtype)
        tensor.follows = (dims,) if isinstance(dims, int) else tuple(dims)
        return tensor

    @property
    def data(self) -> np.ndarray:
        if self._data is None:
            assert self.fill is not None
            self._data = self.fill.make(tuple(map(int, self.shape)), self.dtype)
        return self._data

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_unsettled(self) -> bool:
        """Whether nobody has chosen or seen its values yet, so that they may still change."""
        return self._data is None and not self._seeded

    def with_data(self, data: np.ndarray) -> TensorConfig:
        """This tensor with other values of the same shape; named dimensions are kept."""
        other = copy.copy(self)
        other.fill, other.follows, other._data, other.dtype = None, None, np.asarray(data), data.dtype
        return other

    def varied(self, shape: Sequence[int] | None = None, salt: int = 0) -> TensorConfig:
        """A tensor like this one: a recipe is made afresh, given values are repeated or cut to fit."""
        other = copy.copy(self)
        other.shape = self.shape if shape is None else tuple(shape)
        if self.fill is None:
            other._data = self.data if other.shape == self.shape else np.resize(self.data, other.shape)
        else:
            other.fill, other._data = replace(self.fill, seed=self.fill.seed + salt), None
        return other

    def key(self) -> tuple[Any, ...]:
        """What makes two tensors the same."""
        content = self.fill or hashlib.sha256(np.ascontiguousarray(self.data).tobytes()).hexdigest()
        return tuple(map(int, self.shape)), self.dtype.str, content, str(self.lod)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TensorConfig):
            return NotImplemented
        alike = (self.shape, self.dtype, self.lod) == (other.shape, other.dtype, other.lod)
        same_recipe = self.fill is not None and self.fill == other.fill
        return alike and (same_recipe or np.array_equal(self.data, other.data, equal_nan=True))

    def __hash__(self) -> int:
        return hash((self.shape, self.dtype))

    def __getstate__(self) -> dict[str, Any]:
        # A recipe travels without its values.
        return {**self.__dict__, "_data": None, "_seeded": True} if self.fill else self.__dict__

    def __repr__(self) -> str:
        return f"{self.dtype}{[int(size) for size in self.shape]}"


_NUMPY_DTYPES = frozenset(map(np.dtype, DTYPES))


def _checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    try:
        sizes = tuple(size if isinstance(size, Dim) else operator.index(size) for size in shape)
    except TypeError:
        raise TypeError(f"a shape is a list of whole numbers, not {shape!r}") from None
    if any(size < 0 for size in sizes):
        raise ValueError(f"shape {list(sizes)} has a negative size: give real sizes, and name those that move")
    return sizes
