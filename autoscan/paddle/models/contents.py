"""A model as it was saved, before its inputs have sizes and values."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from autoscan.program.config import BlockConfig, OpConfig
from autoscan.program.tensor import TensorConfig


class Declared(NamedTuple):
    """What a model says of one of its tensors. An unknown dimension is -1."""

    shape: tuple[int, ...]
    dtype: str
    lod_level: int = 0

    def admits(self, shape: Sequence[int]) -> bool:
        return len(shape) == len(self.shape) and all(own in (-1, size) for own, size in zip(self.shape, shape))

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


@dataclass
class Contents:
    ops: list[OpConfig]
    weights: dict[str, TensorConfig]
    inputs: dict[str, Declared]
    outputs: dict[str, Declared]
    #: Why no copy can be built of the ops, which then only outline the model.
    obstacle: str | None = None
    #: The names of all the weights that are saved, read or not.
    stored: Sequence[str] = ()


def names_read(ops: Iterable[OpConfig]) -> set[str]:
    """What the ops read, in their control-flow blocks too."""
    names: set[str] = set()
    for op in ops:
        names.update(op.input_names, *(names_read(v.ops) for v in op.attrs.values() if isinstance(v, BlockConfig)))
    return names


def shortest_float32(value: float) -> float:
    """1e-05 for 9.999999747378752e-06, which a float32 attribute holds alike."""
    return float(str(np.float32(value)))
