"""Ops and whole programs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from autoscan.program.tensor import TensorConfig

#: What a variable can be, beside the usual "tensor".
VAR_TYPES = ("tensor", "tensor_array", "step_scopes")


@dataclass
class OpConfig:
    """One op: its type, the tensor names in each input and output slot, and its attributes.

    `outputs_dtype` and `outputs_var_type` declare an output, by name, where Paddle cannot infer it.
    `left_out` names output slots and attributes that the model is to lack, as older models do. A slot that has
    tensors stays, and so does an attribute that is not at its default.
    """

    type: str
    inputs: dict[str, list[str]]
    outputs: dict[str, list[str]]
    attrs: dict[str, Any] = field(default_factory=dict)
    outputs_dtype: dict[str, str] = field(default_factory=dict)
    outputs_var_type: dict[str, str] = field(default_factory=dict)
    left_out: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.inputs, self.outputs = _slots(self.type, self.inputs), _slots(self.type, self.outputs)
        self.attrs = {name: _plain(self.type, name, value) for name, value in (self.attrs or {}).items()}
        self.outputs_dtype = {name: np.dtype(dtype).name for name, dtype in (self.outputs_dtype or {}).items()}

    @property
    def input_names(self) -> list[str]:
        return [name for names in self.inputs.values() for name in names]

    @property
    def output_names(self) -> list[str]:
        return [name for names in self.outputs.values() for name in names]

    @property
    def main_outputs(self) -> list[str]:
        """Without the statistics and shapes that an op keeps for training."""
        return next(filter(None, map(self.outputs.get, ("Out", "Y", "Output"))), self.output_names)

    def __hash__(self) -> int:
        return hash((self.type, *sorted(self.output_names)))


@dataclass
class BlockConfig:
    """The body of a control-flow op, given as that op's `sub_block` attribute."""

    ops: list[OpConfig]
    vars: list[str] = field(default_factory=list)
    vars_dtype: dict[str, str] = field(default_factory=dict)
    vars_var_type: dict[str, str] = field(default_factory=dict)
    vars_lod_level: dict[str, int] = field(default_factory=dict)


@dataclass
class ProgramConfig:
    """A whole program: its ops in order, its weights and feeds by name, and the names to fetch."""

    ops: list[OpConfig]
    weights: dict[str, TensorConfig]
    inputs: dict[str, TensorConfig]
    outputs: list[str]

    def __post_init__(self) -> None:
        if isinstance(self.outputs, str):
            raise TypeError(f"outputs is a list of names: write [{self.outputs!r}]")
        self.ops, self.outputs = list(self.ops), list(self.outputs)
        self.weights, self.inputs = dict(self.weights or {}), dict(self.inputs or {})
        for op in self.ops:
            if not isinstance(op, OpConfig):
                raise TypeError(f"ops holds {op!r}, which is not an OpConfig")
        seen: list[TensorConfig] = []
        for tensors in (self.inputs, self.weights):
            for name, tensor in tensors.items():
                if not isinstance(tensor, TensorConfig):
                    raise TypeError(f"tensor {name!r} is a {type(tensor).__name__}, not a TensorConfig")
                # Two equal operands would hide a swap, and make a difference all zeros.
                if tensor.is_unsettled and any((t.size, t.fill) == (tensor.size, tensor.fill) for t in seen):
                    tensors[name] = tensor.varied(salt=len(seen))
                seen.append(tensor)

    @property
    def tensors(self) -> dict[str, TensorConfig]:
        """The feeds and the weights together."""
        return {**self.inputs, **self.weights}

    @property
    def op_types(self) -> list[str]:
        """The type of every op, those in control-flow blocks included."""
        return [op.type for op in _walk(self.ops)]

    def with_inputs(self, inputs: Mapping[str, TensorConfig]) -> ProgramConfig:
        return replace(self, inputs={**self.inputs, **inputs})

    def fingerprint(self) -> str:
        """A digest that is the same for the same program in any process."""
        tensors = [[(name, t.key()) for name, t in sorted(part.items())] for part in (self.inputs, self.weights)]
        return hashlib.sha256(repr((self.ops, tensors, self.outputs)).encode()).hexdigest()

    def __hash__(self) -> int:
        return hash((*self.ops, *self.outputs))


def _walk(ops: Sequence[OpConfig]) -> Iterator[OpConfig]:
    for op in ops:
        yield op
        for value in op.attrs.values():
            if isinstance(value, BlockConfig):
                yield from _walk(value.ops)


def _slots(op_type: str, slots: Mapping[str, Sequence[str] | str]) -> dict[str, list[str]]:
    named = {slot: [names] if isinstance(names, str) else names for slot, names in (slots or {}).items()}
    for slot, names in named.items():
        if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
            raise TypeError(f"slot {slot} of {op_type} takes a list of tensor names, not {names!r}")
    return {slot: list(names) for slot, names in named.items()}


def _plain(op_type: str, name: str, value: Any) -> Any:
    """An attribute as plain Python data, which pickles, prints and saves the same everywhere."""
    if isinstance(value, (np.ndarray, np.generic)):
        return value.tolist()
    if isinstance(value, (list, tuple, range)):
        return [_plain(op_type, name, item) for item in value]
    if isinstance(value, (bool, float, str, BlockConfig)):
        return value
    if isinstance(value, int):
        return int(value)
    raise TypeError(f"attribute {name} of {op_type} is {value!r}: use a number, a string, a bool or a list of them")
