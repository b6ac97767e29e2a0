"""How a rule says what a back end computes in an op's place: other ops, or a NumPy function."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import TensorConfig

#: The first output, or a tensor or a list of them for each output slot.
Results = np.ndarray | Mapping[str, Any]


class NotFetched(Exception):
    """The target's own result was asked for, and the program does not fetch it."""


@dataclass(frozen=True)
class Operands(Site):
    """An op alone, with the values of all its inputs."""

    #: The op's result by name, as plain Paddle computes it.
    right: Callable[[str], np.ndarray] = field(kw_only=True)
    #: The same, as the target gave it.
    given: Callable[[str], np.ndarray] = field(kw_only=True)

    def array(self, slot: str = "X") -> np.ndarray:
        return self.arrays(slot)[0]

    def arrays(self, slot: str = "X") -> list[np.ndarray]:
        return [self.program.tensors[name].data for name in self.op.inputs[slot]]

    def result(self, slot: str = "Out") -> np.ndarray:
        return self.right(output_names(self.op, slot)[0])

    def actual(self, slot: str = "Out") -> np.ndarray:
        """For the elements or the parameter that come from stale memory. An excuse that reads it is on trust."""
        return self.given(output_names(self.op, slot)[0])


@dataclass(frozen=True)
class Rewrite:
    op: OpConfig
    #: What takes its place, with any weights that those need.
    ops: Sequence[OpConfig]
    weights: Mapping[str, TensorConfig] = field(default_factory=dict)
    function: Callable[[Operands], Results] | None = None
    #: Whether the function only changes the op's results, and so follows any other rewrite of it.
    is_afterwards: bool = False

    def applied_to(self, program: ProgramConfig) -> ProgramConfig:
        """A function is left for the prediction to call."""
        ops = [new for op in program.ops for new in (self.ops if op is self.op else [op])]
        return replace(program, ops=ops, weights={**program.weights, **self.weights})


def output_names(op: OpConfig, slot: str) -> list[str]:
    """The slot "Out" stands for the first."""
    return next(iter(op.outputs.values())) if slot == "Out" and slot not in op.outputs else op.outputs[slot]


def replaced(op: Site, *ops: OpConfig, weights: Mapping[str, TensorConfig] | None = None) -> Rewrite:
    """Other ops, which must make its results under the same names."""
    return Rewrite(op.op, ops, weights or {})


def changed(op: Site, *dropped: str, type: str | None = None, **settings: Any) -> Rewrite:
    """The op without some inputs or attributes, and with others.

    A setting is an input if its name is one of the op's slots or its value an array, and else an attribute.
    An input takes an array or tensors' names.
    """
    inputs = {slot: names for slot, names in op.op.inputs.items() if slot not in dropped}
    attrs = {name: value for name, value in op.op.attrs.items() if name not in dropped}
    weights = {}
    for key, value in settings.items():
        if isinstance(value, np.ndarray):
            inputs[key] = [name := f"{op.op.output_names[0]}.{key}"]
            weights[name] = TensorConfig.of(value)
        elif key in op.op.inputs:
            inputs[key] = value
        else:
            attrs[key] = value
    return replaced(op, replace(op.op, type=type or op.type, inputs=inputs, attrs=attrs), weights=weights)


def skipped(op: Site, slot: str = "X") -> Rewrite:
    """The op hands that input on."""
    return replaced(op, OpConfig("assign", {"X": [op.name(slot)]}, {"Out": output_names(op.op, "Out")[:1]}))


def computing(op: Site, function: Callable[[Operands], Results]) -> Rewrite:
    """A function of the op's inputs. What it gives is cast to the dtype of the op's own result."""
    return Rewrite(op.op, [op.op], function=function)


def afterwards(op: Site, function: Callable[[Operands], Results]) -> Rewrite:
    """A function of `Operands.result`, such as a reshape or a cast. What it gives keeps its dtype."""
    return Rewrite(op.op, [op.op], function=function, is_afterwards=True)


def rewrites_of(given: Rewrite | Iterable[Rewrite]) -> list[Rewrite]:
    return [given] if isinstance(given, Rewrite) else list(given)
