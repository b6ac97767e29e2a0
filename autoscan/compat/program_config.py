"""Programs as testers of Paddle's harness write them. They stay mutable, since hooks read and change them."""

from __future__ import annotations

import enum
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np


class VarType(enum.Enum):
    LOD_TENSOR = DENSE_TENSOR = 1
    LOD_TENSOR_ARRAY = DENSE_TENSOR_ARRAY = 2
    STEP_SCOPES = 3


class TensorConfig:
    """The array that `data_gen` returns, or standard normal float32 values of `shape`.

    `data` with `shape` and `dtype` is the oldest spelling.
    """

    def __init__(
        self,
        lod: list[list[int]] | None = None,
        data_gen: Callable[[], Any] | None = None,
        shape: Sequence[int] | None = None,
        *,
        dtype: Any = None,
        data: Any = None,
    ) -> None:
        self.lod = lod
        if data_gen is not None:
            # At once: it may read a loop's variables, or set something on the tester.
            self.data_gen, data = data_gen, data_gen()
        if data is not None:
            self.data = np.asarray(data, dtype)
            self.shape: Sequence[int] = self.data.shape
            self.dtype = self.data.dtype
        elif shape is not None:
            self.shape, self.dtype = shape, np.dtype(dtype or np.float32)
            # Testers go on to change the list that they passed.
            self._recipe = np.random.randint(1 << 31), tuple(shape) if np.iterable(shape) else shape
        else:
            raise TypeError("TensorConfig needs data_gen= or shape=")

    @cached_property
    def data(self) -> np.ndarray:
        """Made when first read, so that a program which is filtered or not sampled costs nothing."""
        seed, shape = self._recipe
        return np.random.default_rng(seed).standard_normal(shape, np.float32).astype(self.dtype, copy=False)

    def convert_type_inplace(self, type: Any) -> TensorConfig:
        self.data = self.data.astype(type)
        self.dtype = self.data.dtype
        return self

    def __repr__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


class OpConfig:
    """One op. Further keyword arguments are attributes."""

    def __init__(
        self,
        type: str,
        inputs: dict[str, list[str]],
        outputs: dict[str, list[str]],
        attrs: dict[str, Any] | None = None,
        outputs_var_type: dict[str, VarType] | None = None,
        outputs_dtype: dict[str, Any] | None = None,
        **more_attrs: Any,
    ) -> None:
        self.type, self.inputs, self.outputs = type, inputs, outputs
        self.outputs_var_type, self.outputs_dtype = outputs_var_type, outputs_dtype
        self.attrs = {} if attrs is None else attrs
        self.attrs.update(more_attrs)

    def __repr__(self) -> str:
        return f"{self.type}{self.attrs}"


@dataclass(eq=False)
class BlockConfig:
    ops: list[OpConfig]
    vars: list[str]
    vars_dtype: dict[str, Any] | None = None
    vars_var_type: dict[str, VarType] | None = None
    vars_lod_level: dict[str, int] | None = None


@dataclass(eq=False)
class ProgramConfig:
    ops: list[OpConfig]
    weights: dict[str, TensorConfig]
    inputs: dict[str, TensorConfig]
    outputs: list[str]
    #: What the float tensors outside `no_cast_list` are cast to, from TensorRT 8.6 on.
    input_type: Any = None
    no_cast_list: list[str] | None = None

    def __post_init__(self) -> None:
        # Hooks that count the weights expect this one.
        self.weights = self.weights or {"place_holder_weight": TensorConfig(data=[1], dtype=np.float32)}
        self.no_cast_list = self.no_cast_list or []

    def set_input_type(self, _type: Any) -> None:
        if _type is not None and np.dtype(_type) not in (np.float32, np.float16):
            raise ValueError(f"set_input_type takes float32, float16 or None, not {_type!r}")
        self.input_type = _type

    def get_feed_data(self) -> dict[str, dict[str, Any]]:
        return {name: {"data": tensor.data, "lod": tensor.lod} for name, tensor in self.inputs.items()}
