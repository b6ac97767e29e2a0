"""Reading the tensors of a case file."""

from __future__ import annotations

import math
import os
from itertools import pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from autoscan.program.dims import Dim
from autoscan.program.document import Node
from autoscan.program.tensor import DTYPES, TensorConfig

LARGEST_TENSOR = 1 << 28
MOST_ELEMENTS = 1 << 30
#: Paddle's own limit.
HIGHEST_RANK = 9


class TensorReader:
    """Reads the tensors of one case, whose side files lie in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._elements = folder, 0

    def __call__(self, node: Node) -> dict[str, TensorConfig]:
        shapes = node.named(_shape)
        self._elements += sum(map(math.prod, shapes.values()))
        if self._elements > MOST_ELEMENTS:
            raise node.wrong(f"a case can have at most {MOST_ELEMENTS:,} elements in all")
        return {name: self._tensor(node[name], shape) for name, shape in shapes.items()}

    def _tensor(self, node: Node, shape: list[int]) -> TensorConfig:
        dtype = np.dtype(node["dtype"].choice(DTYPES))
        if "file" in node.value and "values" in node.value:
            raise node.wrong('it has both "values" and "file"; keep one')
        data = self._side_file(node["file"], dtype) if "file" in node.value else _values(node["values"], dtype)
        if data.size != math.prod(shape):
            raise node.wrong(f"shape {shape} needs {math.prod(shape)} values, but there are {data.size}")
        if data.size and data.ndim > 1 and list(data.shape) != shape:
            raise node.wrong(f"the values are laid out as {list(data.shape)}, but the shape is {shape}")
        sizes = node.optional("dims", lambda n: _dims(n, shape), shape)
        tensor = TensorConfig(sizes, lambda: data.reshape(shape), lod=node.optional("lod", _lod))
        tensor.follows = node.optional("follows", lambda n: tuple(_dims(n, data.ravel().tolist())))
        return tensor

    def side_path(self, node: Node) -> Path:
        name = node.text()
        if Path(name).name != name:
            raise node.wrong("a side file must lie beside the case")
        if not os.path.isfile(self._folder / name):
            raise node.wrong(f"there is no file {name} beside the case; copy the case's whole folder")
        return (self._folder / name).absolute()

    def _side_file(self, node: Node, dtype: np.dtype) -> np.ndarray:
        path, name = self.side_path(node), node.text()
        try:
            data = np.lib.format.open_memmap(path, mode="r")
        except (OSError, ValueError, EOFError, TypeError, OverflowError, SyntaxError, TokenError) as error:
            raise node.wrong(f"cannot read {name} as a .npy file: {error}") from None
        if data.dtype != dtype:
            raise node.wrong(f"{name} holds {data.dtype}, not {dtype}")
        return data


def _shape(node: Node) -> list[int]:
    node.require_spelling(("shape", "dtype", "values", "file", "lod", "dims", "follows"))
    shape = node["shape"].integers()
    if min(shape, default=0) < 0:
        raise node["shape"].wrong("a size is negative; a case holds real sizes")
    if len(shape) > HIGHEST_RANK or math.prod(size or 1 for size in shape) > LARGEST_TENSOR:
        raise node["shape"].wrong(
            f"a tensor can have at most {HIGHEST_RANK} dimensions and {LARGEST_TENSOR:,} elements"
        )
    return shape


def _lod(node: Node) -> list[list[int]]:
    def level(entry: Node) -> list[int]:
        offsets = entry.integers()
        if any(not 0 <= before <= after <= LARGEST_TENSOR for before, after in pairwise([0, *offsets])):
            raise entry.wrong("expected offsets that rise from 0")
        return offsets

    return node.each(level)


def _dims(node: Node, sizes: list[int]) -> list[int]:
    if len(node.of(list)) != len(sizes):
        raise node.wrong(f"expected {len(sizes)} entries")

    def dim(entry: Node, size: int) -> int:
        if entry.value in (None, "fixed"):
            return size if entry.value is None else Dim.fixed(size)
        times, plus = entry["times"].of(int), entry["plus"].of(int)
        if times < 1 or (size - plus) % times:
            raise entry.wrong(f"{size} is not a size times {times} plus {plus}")
        return Dim(entry["name"].text(), (size - plus) // times, times, plus)

    return [dim(entry, size) for entry, size in zip(node.each(lambda entry: entry), sizes)]


def _values(node: Node, dtype: np.dtype) -> np.ndarray:
    """A flat list, one value, or lists nested as the tensor's rows are."""
    values = [node.value]
    layout: list[int] = []
    while values and isinstance(values[0], list) and len(layout) < HIGHEST_RANK:
        layout.append(len(values[0]))
        if any(not isinstance(row, list) or len(row) != layout[-1] for row in values):
            raise node.wrong("its rows are not all of one length")
        values = [value for row in values for value in row]

    def refuse(index: int, cause: str) -> Exception:
        entry = Node(values[index], node.place + "".join(f"[{i}]" for i in np.unravel_index(index, layout)))
        return entry.wrong(f"{entry.shown()} is {cause} dtype {dtype}")

    for index, value in enumerate(values):
        if not _fits(value, dtype):
            raise refuse(index, "not a value of")
    with node.blamed(), np.errstate(over="ignore"):
        exact = np.array([float(value) for value in values] if dtype.kind == "f" else [int(value) for value in values])
        data = exact.astype(dtype)
    for index in np.flatnonzero(np.isinf(data) & np.isfinite(exact)):
        raise refuse(index, "too large for")
    return data.reshape(layout)


def _fits(value: Any, dtype: np.dtype) -> bool:
    if dtype.kind == "f":
        if isinstance(value, str):
            return value.lower().lstrip("+-") in ("nan", "inf", "infinity")
        return type(value) in (int, float)
    if dtype.kind == "b":
        return type(value) in (bool, int, float) and value in (0, 1)
    is_whole = type(value) is int or (type(value) is float and value.is_integer())
    return is_whole and np.iinfo(dtype).min <= value <= np.iinfo(dtype).max
