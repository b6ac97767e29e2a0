"""The first draft of an op's tester as data, and the guesses from which one is chosen."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from autoscan.paddle.signature import Attribute, Signature
from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.strategies import single_op

Shape = tuple[int, ...]
#: Most dimensions start at one size, which satisfies any op that needs two of them equal.
SIZE = 4
#: How many tensors go into a slot that takes a list.
LIST_LENGTH = 2
_INDICES = re.compile(r"index|indices|ids$|label|length|segment", re.I)
#: A model stores these, and TensorRT's converters count on it.
_WEIGHTS = ("Filter", "W", "Alpha")
_CONDITIONS = re.compile(r"^cond|^mask$", re.I)
#: Values to try in turn for an attribute that lacks a usable default, by its name or else by its kind.
_GUESSES: dict[str, tuple[Any, ...]] = {
    "dtype": (5,), "in_dtype": (5,), "out_dtype": (2,), "pooling_type": ("max",), "ksize": ([2, 2], [2, 2, 2]),
    "kernel_sizes": ([2, 2],), "strides": ([1], [1, 1]), "dilations": ([1, 1],), "starts": ([0],),
    "paddings": ([1, 1], [1] * 4, [1] * 6), "shape": ([-1], [2, 3], [SIZE, SIZE]), "mode": ("all",),
    "INT": (1, 2, SIZE), "LONG": (1, 2, SIZE), "FLOAT": (1.0,), "FLOAT64": (1.0,), "SCALAR": (1.0,),
    "BOOLEAN": (False,), "INTS": ([1], [1, 0], [0]), "LONGS": ([1], [1, 0], [0]),
}  # fmt: skip
#: Attributes whose default only stands for "not given".
_PLACEHOLDERS = {"num": 2, "groups": 2, "depth": SIZE, "out_d": 6, "out_h": 6, "out_w": 6} | dict.fromkeys(
    ("Repeats", "rows", "cols", "row", "col", "high"), 3
)
#: What makes an op give the same answer twice.
_PREFERRED = {"is_test": True, "seed": 1}


@dataclass(frozen=True)
class Input:
    #: A `Dim` with a name is drawn.
    shape: Shape
    dtype: str = "float32"
    is_list: bool = False
    is_index: bool = False


@dataclass(frozen=True)
class Draft:
    signature: Signature
    inputs: dict[str, Input]
    attrs: dict[str, Any]
    #: The lowest and highest value of the inputs that are not indices.
    bounds: tuple[float, float] | None = None
    #: The ranks at which all inputs can share any one shape. With none, each has its own.
    ranks: tuple[int, ...] = ()
    #: (engine ops, other ops) by (dynamic shapes, rank of the first input), where they were measured.
    nodes: dict[tuple[bool, int], tuple[int, int]] = field(default_factory=dict)
    #: Why no guess worked.
    problem: str | None = None

    @property
    def output(self) -> str:
        return self.signature.outputs[0].name if self.signature.outputs else "Out"

    @property
    def output_length(self) -> int | None:
        """Where the output is a list: as many as asked for, or one for each input, or else for each row."""
        if not (self.signature.outputs and self.signature.outputs[0].is_list):
            return None
        return self.attrs.get("num") or (LIST_LENGTH if any(e.is_list for e in self.inputs.values()) else SIZE)

    @property
    def weights(self) -> list[str]:
        return [slot for slot in self.inputs if slot in _WEIGHTS and not set(self.inputs) <= set(_WEIGHTS)]

    def bounds_of(self, entry: Input) -> dict[str, float]:
        bounds = (0, 1) if entry.is_index else self.bounds
        return dict(zip(("low", "high"), bounds)) if bounds and entry.dtype != "bool" else {}

    def program(self) -> ProgramConfig:
        def tensor(entry: Input) -> TensorConfig:
            return TensorConfig(entry.shape, dtype=entry.dtype, **self.bounds_of(entry))  # type: ignore[arg-type]

        slots = {
            slot: [tensor(entry) for _ in range(LIST_LENGTH)] if entry.is_list else tensor(entry)
            for slot, entry in self.inputs.items()
        }
        outputs: Any = {self.output: self.output_length}
        weights = {slot: slots.pop(slot) for slot in self.weights}
        return single_op(self.signature.op_type, slots, weights=weights, outputs=outputs, attrs=self.attrs)

    @property
    def drawn_dims(self) -> list[str]:
        names = (size.name for entry in self.inputs.values() for size in entry.shape if isinstance(size, Dim))
        return list(dict.fromkeys(filter(None, names)))


def guesses(signature: Signature) -> Iterator[Draft]:
    """The likeliest first: defaults before guessed attributes, floats before integers, equal ranks before others."""
    slots = [slot for slot in signature.inputs if not slot.is_optional]
    slots = slots or [slot for slot in signature.inputs if slot.name == "X"]
    ranks = [(rank, rank) for rank in (2, 4, 3, 1, 5)] + [(2, 1), (4, 1), (3, 1), (3, 2), (4, 2), (1, 2), (2, 0)]
    shapes = [((SIZE,) * first, (SIZE,) * others) for first, others in ranks]
    shapes += [((SIZE, SIZE), (SIZE, 1)), ((SIZE, 1), (SIZE, 1)), ((1,), (1,))]
    seen = set()
    for dtype, attrs, (first, others) in product(("float32", "int64", "bool"), _attribute_guesses(signature), shapes):
        inputs = {}
        for place, slot in enumerate(slots):
            is_index = bool(_INDICES.search(slot.name))
            own = "int64" if is_index else "bool" if _CONDITIONS.search(slot.name) else dtype
            inputs[slot.name] = Input(others if place else first, own, slot.is_list, is_index)
        if (key := repr((inputs, attrs))) not in seen:
            seen.add(key)
            yield Draft(signature, inputs, attrs)


def _attribute_guesses(signature: Signature) -> list[dict[str, Any]]:
    defaults = {name: _PREFERRED.get(name, attr.default) for name, attr in signature.attrs.items()}
    given = {name: value for name, value in defaults.items() if value is not None}
    filled = {name: value for name, value in _PLACEHOLDERS.items() if name in given and given[name] <= 0}
    lacking = {name: _values_for(name, signature.attrs[name]) for name in defaults if name not in given}
    turns = [{name: values[turn % len(values)] for name, values in lacking.items() if values} for turn in range(3)]
    single = [
        {name: value for name, value in turn.items() if not signature.attrs[name].kind.endswith("S")} for turn in turns
    ]
    return [given | more for more in ({}, filled, *single, *turns, *(filled | turn for turn in turns))]


def _values_for(name: str, attr: Attribute) -> tuple[Any, ...]:
    named = [value for value in _GUESSES.get(name, ()) if isinstance(value, list) == attr.kind.endswith("S")]
    return tuple(named) or _GUESSES.get(attr.kind, ())
