"""A sketch that ends as the Python text of a network, and not as op descriptions."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, cast

from hypothesis.strategies import DrawFn

from autoscan.program.config import OpConfig
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig

from ..fusions import Graph, Step
from ..recipe import Recipe
from ..sketch import Shape, Slots, Value
from .network import Network

_MODULE = """\
import paddle
from paddle import nn
from paddle.nn import functional as F
{functions}

class Network(nn.Layer):
    def __init__(self):
        super().__init__()
{members}
    def forward(self, {feeds}):
{body}        return {outputs}
"""
_NAME = re.compile(r"(?<![\w.])[xwt]\d+\b")


class Script(Graph):
    """Each op that a recipe adds becomes a line of `forward`. Steps that no recipe has write their own."""

    def __init__(self, draw: DrawFn, recipes: Mapping[str, Recipe], spellings: Mapping[str, Spelling]) -> None:
        super().__init__(draw, recipes)
        self._spellings, self._depth = spellings, 0
        self._lines: list[str] = []
        self._members: list[str] = []
        #: The text of the functions that `forward` calls.
        self.functions: set[str] = set()
        #: Whether it is to be saved without what no output needs.
        self.is_pruned = True
        #: The weight that each key of the state_dict gets.
        self._state: dict[str, str] = {}
        self.values: dict[str, Value] = {}

    def add(self, tensor: TensorConfig, fed: bool) -> Value:
        value = super().add(tensor, fed)
        self.values[value.name] = value
        self.pin(*(size for size in tensor.shape if not fed))
        return value

    def result(self, shape: Shape, dtype: str) -> Value:
        value = super().result(shape, dtype)
        self.values[value.name] = value
        return value

    def op_with(self, op_type: str, inputs: Slots, attrs: Mapping[str, Any], outputs: Slots) -> None:
        super().op_with(op_type, inputs, attrs, outputs)
        call = Call(self, self.ops[-1])
        names, expression = ", ".join(value.name for value in call.results), self._spellings[op_type](call)
        is_list = not all(isinstance(held, Value | None) for slot, held in outputs.items() if slot == "Out")
        self.write(f"[{names}] = {expression}" if is_list else f"{names} = {expression}")

    def write(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def say(self, expression: str, shape: Shape, dtype: str = "float32") -> Value:
        """A line that names the expression's value."""
        value = self.result(shape, dtype)
        self.assign(value, expression)
        self.made.append(value)
        return value

    def assign(self, value: Value, expression: str) -> None:
        self.note_use(expression, value)
        self.write(f"{value.name} = {expression}")

    def note_use(self, text: str, *results: Value) -> None:
        """Recipes look among the ops for what has been read."""
        self.ops.append(OpConfig("python", {"X": _NAME.findall(text)}, {"Out": [value.name for value in results]}))

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        """What is made inside cannot be read after it."""
        self.note_use(head)
        self.write(f"{head}:")
        outside = list(self.made)
        self._depth += 1
        yield
        self._depth -= 1
        self.made = outside

    @property
    def depth(self) -> int:
        return self._depth

    def layer(self, construction: str, **weights: str | None) -> str:
        """A member of the network, with the weights of the sketch that are to be its own."""
        name = f"layer{len(self._members)}"
        self._members.append(f"self.{name} = {construction}")
        self._state |= {f"{name}.{key}": weight for key, weight in weights.items() if weight}
        return f"self.{name}"

    def size(self, size: int) -> str:
        """A size that moves is read off a feed."""
        if isinstance(size, Dim) and size.name is not None and size.name not in self._pinned:
            for name, feed in self.inputs.items():
                for axis, own in enumerate(feed.shape):
                    if isinstance(own, Dim) and (own.name, own.times, own.plus) == (size.name, size.times, size.plus):
                        return f"{name}.shape[{axis}]"
            self.pin(size)
        return str(int(size))

    def network(self, outputs: Sequence[Value]) -> tuple[Network, dict[str, TensorConfig]]:
        """With its feeds, by the names of its parameters."""
        body, members = "".join(f"        {line}\n" for line in self._lines), list(self._members)
        used, weights = set(_NAME.findall(body)), {key: self.weights[name] for key, name in self._state.items()}
        for name, weight in self.weights.items():
            if name in used:
                members.append(_holder(name, weight))
                weights[name] = weight
        feeds = {name: feed for name, feed in self.program(outputs).inputs.items() if name in used}
        for feed in feeds.values():
            feed.shape = tuple(size if isinstance(size, Dim) else Dim.fixed(size) for size in feed.shape)
        source = _MODULE.format(
            functions="".join(f"\n\n{text}" for text in sorted(self.functions)),
            members="".join(f"        {line}\n" for line in members),
            feeds=", ".join(feeds),
            body=_NAME.sub(lambda found: "self." * (found[0] in self.weights) + found[0], body),
            outputs=", ".join(value.name for value in outputs),
        )
        return Network(source, weights, self.integer(0, 1023)), feeds


def _holder(name: str, weight: TensorConfig) -> str:
    layout = f"{list(map(int, weight.shape))}, dtype={weight.dtype.name!r}"
    if weight.dtype.name in ("float32", "float64"):
        return f"self.{name} = self.create_parameter({layout})"
    return f"self.register_buffer({name!r}, paddle.zeros({layout}))"


@dataclass(frozen=True)
class Call:
    """An op that a recipe has drawn, as its spelling sees it."""

    g: Script
    op: OpConfig

    def __getitem__(self, slot: str) -> str | None:
        """The name of the slot's first tensor."""
        return next(iter(self.op.inputs.get(slot, ())), None)

    def value(self, slot: str = "X") -> Value:
        return self.g.values[self.op.inputs[slot][0]]

    @property
    def x(self) -> str:
        """The op's main operand."""
        return self["X"] or self.op.input_names[0]

    @property
    def results(self) -> list[Value]:
        """Without the outputs that only training needs."""
        slots = [slot for slot in self.op.outputs if slot in ("Out", "Y", "Indices")]
        return [self.g.values[name] for slot in slots for name in self.op.outputs[slot]]

    def attr(self, name: str, default: Any = None) -> Any:
        return _plain(self.op.attrs.get(name, default))

    def listed(self, slot: str = "X") -> str:
        return f"[{', '.join(self.op.inputs[slot])}]"

    def are_weights(self, *slots: str) -> bool:
        """Whether a layer could hold them."""
        return all(self[slot] is None or self[slot] in self.g.weights for slot in slots)

    def sizes(self, attr: str, *slots: str) -> list[int]:
        """Integers that the recipe put in an attribute or in tensors. Python has a list for either."""
        names = [name for slot in slots for name in self.op.inputs.get(slot, ())]
        if not names:
            given = self.op.attrs.get(attr, [])
            return list(given) if isinstance(given, Sequence) else [given]
        if shaped := [op for op in self.g.ops if op.type == "shape" and op.output_names == names]:
            return list(self.g.values[shaped[0].input_names[0]].shape)
        tensors = [self.g.inputs.get(name) or self.g.weights[name] for name in names]
        return [size for tensor in tensors for size in tensor.follows or tensor.data.ravel().tolist()]

    def numbers(self, attr: str, *slots: str) -> list[int]:
        """The same, where they cannot move."""
        self.g.pin(*(sizes := self.sizes(attr, *slots)))
        return _plain(sizes)

    def shape(self, attr: str, *slots: str) -> str:
        """The same, where they can."""
        return f"[{', '.join(map(self.g.size, self.sizes(attr, *slots)))}]"


def _plain(value: Any) -> Any:
    if isinstance(value, (list, tuple)):
        return list(map(_plain, value))
    return int(value) if isinstance(value, Dim) else value


def step(function: Callable[[Script, Value], Value]) -> Step:
    """A step of a pattern that only `layers` has, where every sketch is a Script."""
    return cast(Step, function)


#: Gives the expression for an op.
Spelling = Callable[[Call], str]
