"""One op in its surroundings, for rules that read like the rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from autoscan.program.config import OpConfig, ProgramConfig


class UnknownLayout(KeyError):
    """Paddle could not infer this tensor's shape."""


@dataclass(frozen=True)
class Site:
    program: ProgramConfig
    op: OpConfig
    #: The shape and dtype of intermediates, where they are known.
    layouts: Mapping[str, tuple[tuple[int, ...], str]] = field(default_factory=dict)

    @property
    def type(self) -> str:
        return self.op.type

    def attr(self, name: str, default: Any = None) -> Any:
        return self.op.attrs.get(name, default)

    def has(self, slot: str) -> bool:
        return bool(self.op.inputs.get(slot))

    def name(self, slot: str = "X") -> str:
        """The first tensor in an input slot, or else in an output slot."""
        return (self.op.inputs.get(slot) or self.op.outputs[slot])[0]

    def shape(self, slot: str = "X") -> tuple[int, ...]:
        return self.layout(self.name(slot))[0]

    def rank(self, slot: str = "X") -> int:
        return len(self.shape(slot))

    def dtype(self, slot: str = "X") -> str:
        return self.layout(self.name(slot))[1]

    def layout(self, name: str) -> tuple[tuple[int, ...], str]:
        tensor = self.program.inputs.get(name) or self.program.weights.get(name)
        if tensor is None and name not in self.layouts:
            raise UnknownLayout(name)
        return self.layouts[name] if tensor is None else (tensor.shape, tensor.dtype.name)

    def is_weight(self, slot: str) -> bool:
        return self.has(slot) and self.name(slot) in self.program.weights

    def values(self, slot: str = "X") -> np.ndarray | None:
        """The slot's values if it is a feed or a weight. An intermediate's are not known."""
        tensor = self.program.tensors.get(self.name(slot))
        return None if tensor is None else tensor.data

    def fed_ranks(self) -> list[int]:
        """The rank of each input that is not a weight."""
        return [len(self.layout(name)[0]) for name in self.op.input_names if name not in self.program.weights]

    def producer(self, slot: str = "X") -> Site | None:
        makers = [op for op in self.program.ops if self.has(slot) and self.name(slot) in op.output_names]
        return Site(self.program, makers[0], self.layouts) if makers else None

    def consumers(self) -> list[Site]:
        made = set(self.op.output_names)
        return [Site(self.program, op, self.layouts) for op in self.program.ops if made.intersection(op.input_names)]


def sites(program: ProgramConfig, *op_types: str, layouts: Mapping[str, Any] | None = None) -> Iterator[Site]:
    """The ops of the given types, or all of them."""
    return (Site(program, op, layouts or {}) for op in program.ops if not op_types or op.type in op_types)
