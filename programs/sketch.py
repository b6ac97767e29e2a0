"""A program under construction, with the draws that recipes make."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, TypeVar

from hypothesis import strategies as st

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.strategies.tensors import draw_tensor

T = TypeVar("T")
Shape = Sequence[int]
#: At and beside the blocks that fast kernels work in, and the lengths of long sequences.
REAL_SIZES = (16, 17, 15, 32, 33, 31, 64, 65, 63, 256, 257, 255, 512, 1000)
#: About the most elements that real sizes give a tensor.
MOST_ELEMENTS = 1 << 14
_TINY = ((), (), (), (0, 1), (0, 0, 0, 1))


@dataclass(frozen=True)
class Value:
    """A tensor of the program so far: a feed, a weight, or what an op gives."""

    name: str
    shape: tuple[int, ...]
    dtype: str

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


Slots = Mapping[str, Value | Sequence[Value] | None]


@cache
def _integers(low: int, high: int) -> st.SearchStrategy[int]:
    return st.integers(low, high)


class Sketch:
    """Every draw shrinks toward its first option, so the simplest goes first."""

    #: Whether nothing follows the op that a recipe adds.
    has_one_op = True

    def __init__(self, draw: st.DrawFn, may_lean: bool = False) -> None:
        """A fault may need several unlikely things at once, so with `may_lean` some programs lean toward them all."""
        self.draw, self._may_lean = draw, may_lean
        #: What is added to the least size, in a program whose sizes are all small.
        self._tiny = _TINY[self._evenly(0, len(_TINY) - 1)] if may_lean else ()
        #: Whether rare forms are about as likely as usual ones.
        self._is_odd = may_lean and self._evenly(0, 4) >= 3
        self.ops: list[OpConfig] = []
        self.inputs: dict[str, TensorConfig] = {}
        self.weights: dict[str, TensorConfig] = {}
        #: The feeds, and what each `op` gave, in order.
        self.made: list[Value] = []
        #: The shape and dtype of each result.
        self.layouts: dict[str, tuple[tuple[int, ...], str]] = {}
        #: Whether `enlarged` and `width` give real sizes.
        self.is_large = False
        self._pinned: set[str | None] = set()
        self._count = 0

    def _evenly(self, low: int, high: int) -> int:
        return low if low == high else self.draw(_integers(int(low), int(high)))

    def integer(self, low: int, high: int) -> int:
        if not self._is_odd or high - low < 3:
            return self._evenly(low, high)
        return min(self._evenly(low, high + (high - low) // 3), int(high))

    def choice(self, options: Sequence[T]) -> T:
        """Repeat an option to make it likelier."""
        if self._is_odd:
            options = [option for place, option in enumerate(options) if options.index(option) == place]
        return options[self._evenly(0, len(options) - 1)]

    def flag(self) -> bool:
        return bool(self.integer(0, 1))

    def rarely(self) -> bool:
        return self.integer(0, 4) == 4

    def at_corner(self, times: int = 1) -> bool:
        """True `times` in five in a timed scan, and never in another: for a form that few models have."""
        return self._may_lean and self._evenly(0, 4) >= 5 - times

    def axis(self, rank: int) -> int:
        """An axis, counted from either end."""
        return self.signed(self.integer(0, max(rank - 1, 0)), max(rank, 1))

    def signed(self, index: int, size: int) -> int:
        """The same index, sometimes counted from the end."""
        return index - size if self.integer(0, 2) == 2 else index

    def some(self, options: Iterable[T], at_least: int = 1, at_most: int | None = None) -> list[T]:
        """Distinct options, in any order."""
        left = list(options)
        count = self.integer(at_least, min(len(left), len(left) if at_most is None else at_most))
        return [left.pop(self._evenly(0, len(left) - 1)) for _ in range(count)]

    def dim(self, low: int = 1, high: int = 6, beside: int | None = None) -> Dim:
        """A new dimension, free to move under dynamic shapes until a weight or `pin` binds it.

        With `beside` it is a layer's `width`.
        """
        size = self._size(low, high)
        return Dim(self._name("d"), size if beside is None else self.width(size, beside))

    def _size(self, low: int, high: int) -> int:
        if not self._tiny:
            return self._evenly(low, high)
        return min(low + self._tiny[self._evenly(0, len(self._tiny) - 1)], high)

    def shape(self, rank: int, high: int = 6) -> list[int]:
        return [self.dim(1, high) for _ in range(rank)]

    def draw_scale(self) -> None:
        """One program in eight has real sizes."""
        self.is_large = self._evenly(0, 7) == 7

    def _real_size(self, small: int, beside: int) -> int:
        return self.choice([size for size in REAL_SIZES if size * beside <= MOST_ELEMENTS] or [small])

    def width(self, small: int, beside: int) -> int:
        """A layer's size: `small`, or in a large program often a real one. `beside` is what it is multiplied by."""
        return self._real_size(small, beside) if self.is_large and self.integer(0, 2) else small

    def enlarged(self, x: Value) -> Value:
        """In a large program, a feed or a weight that no op has read yet gets real sizes on some free axes."""
        tensors = self.inputs if x.name in self.inputs else self.weights
        if not self.is_large or x.name not in tensors or tensors[x.name].fill is None or self.ops:
            return x
        shape = list(x.shape)
        for _ in range(self.integer(1, 3) if shape else 0):
            axis = self.choice([-1, min(1, x.rank - 1), *range(x.rank)])
            if isinstance(size := shape[axis], Dim) and size.name not in {None, *self._pinned} and size:
                shape[axis] = Dim(size.name, self._real_size(size, math.prod(shape) // size))
        tensors[x.name], large = tensors[x.name].varied(shape), replace(x, shape=tuple(shape))
        self.made = [large if value == x else value for value in self.made]
        return large

    def fixed(self, sizes: Shape) -> list[int]:
        """A shape that stays as it is, even on a feed."""
        return [Dim.fixed(size) for size in sizes]

    def pin(self, *sizes: int) -> None:
        """Keep dimensions from moving, because an attribute or an index depends on them."""
        self._pinned.update(size.name for size in sizes if isinstance(size, Dim))

    def feed(self, shape: Shape, dtype: str = "float32", **values: Any) -> Value:
        """`values` are `fill`, `low`, `high` and `points`, as for TensorConfig."""
        return self.add(draw_tensor(self.draw, shape, dtype, salt=self._count, **values), fed=True)

    def weight(self, shape: Shape, dtype: str = "float32", **values: Any) -> Value:
        return self.add(draw_tensor(self.draw, shape, dtype, salt=self._count, **values), fed=False)

    def operand(self, shape: Shape, dtype: str = "float32", **values: Any) -> Value:
        """A weight or a feed, equally often."""
        return (self.feed if self.flag() else self.weight)(shape, dtype, **values)

    def parameter(self, shape: Shape, dtype: str = "float32", **values: Any) -> Value:
        """What is nearly always a weight, such as a filter, and sometimes a feed."""
        return (self.feed if self.rarely() else self.weight)(shape, dtype, **values)

    def constant(self, values: Sequence[int] | int, dtype: str = "int32") -> Value:
        """An attribute given as a tensor: a weight, or a feed whose values follow any `Dim` among them."""
        tensor = TensorConfig.of_dims(values, dtype)
        tensor.shape = tuple(map(Dim.fixed, tensor.shape))
        return self.add(tensor, fed=self.flag())

    def add(self, tensor: TensorConfig, fed: bool) -> Value:
        name = self._name("x" if fed else "w")
        (self.inputs if fed else self.weights)[name] = tensor
        value = Value(name, tensor.shape, tensor.dtype.name)
        self.made += [value] * fed
        return value

    def peer(self, x: Value) -> Value:
        """A tensor of the program so far that is laid out like `x`, or else `x` itself."""
        return self.choice([v for v in self.made if v != x and (v.shape, v.dtype) == (x.shape, x.dtype)] or [x])

    def prefer(self, x: Value, **values: Any) -> bool:
        """Change the `kind`, `low`, `high` or `points` of a feed or a weight, unless an op has already read it."""
        tensors = self.inputs if x.name in self.inputs else self.weights
        tensor = tensors.get(x.name)
        if tensor is None or tensor.fill is None or any(x.name in op.input_names for op in self.ops):
            return False
        tensors[x.name] = tensor.varied()
        tensors[x.name].fill = replace(tensor.fill, **values)
        return True

    def within(self, x: Value, low: float, high: float) -> Value:
        """`x` inside an op's domain: by its own values where they are still free, and else through a clip."""
        if not x.dtype.startswith("float"):
            low, high = math.ceil(low), math.floor(high)
        if self.prefer(x, low=low, high=high):
            return x
        return self.op("clip", {"X": x}, {"min": float(low), "max": float(high)}, x.shape)

    def result(self, shape: Shape, dtype: str) -> Value:
        """A name for something that an op will give."""
        value = Value(self._name("t"), tuple(shape), dtype)
        self.layouts[value.name] = value.shape, dtype
        return value

    def op(
        self, op_type: str, inputs: Slots, attrs: Mapping[str, Any], shape: Shape, dtype: str | None = None
    ) -> Value:
        """Add an op with one output that matters. Its dtype is the first input's unless given."""
        out = self.result(shape, dtype or next(value for slot in _listed(inputs).values() for value in slot).dtype)
        self.op_with(op_type, inputs, attrs, {"Out": out})
        self.made.append(out)
        return out

    def op_with(self, op_type: str, inputs: Slots, attrs: Mapping[str, Any], outputs: Slots) -> None:
        """Add an op whose outputs were made by `result`. A slot or an attribute that is None is left out."""
        names = [{slot: [v.name for v in values] for slot, values in _listed(s).items()} for s in (inputs, outputs)]
        given = {name: value for name, value in attrs.items() if value is not None}
        # Paddle infers no dtype for some ops' outputs, and would leave them declared as float32.
        dtypes = {v.name: v.dtype for values in _listed(outputs).values() for v in values if v.dtype != "float32"}
        self.ops.append(OpConfig(op_type, names[0], names[1], given, dtypes))

    def program(self, outputs: Iterable[Value]) -> ProgramConfig:
        def settled(sizes: Iterable[int]) -> tuple[int, ...]:
            return tuple(Dim.fixed(s) if isinstance(s, Dim) and s.name in self._pinned else s for s in sizes)

        for tensor in self.inputs.values():
            tensor.shape = settled(tensor.shape)
            tensor.follows = tensor.follows and settled(tensor.follows)
        return ProgramConfig(self.ops, self.weights, self.inputs, [value.name for value in outputs])

    def _name(self, prefix: str) -> str:
        self._count += 1
        return f"{prefix}{self._count}"


def around(*thresholds: float) -> tuple[float, ...]:
    """Each threshold and a point either side of it, far enough for FP16 to tell them apart."""
    return tuple(threshold + step for threshold in thresholds for step in (0, -1 / 32, 1 / 32))


def _listed(slots: Slots) -> dict[str, Sequence[Value]]:
    return {slot: [held] if isinstance(held, Value) else held for slot, held in slots.items() if held is not None}
