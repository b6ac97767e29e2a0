"""Ops that combine tensors element by element: arithmetic, comparisons, logic and selection."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from autoscan.program.sites import Site

from .recipe import ALL_NUMBERS, NUMBERS, Recipe
from .sketch import Sketch, Value

#: The smallest integers that a detour through float32 would change.
_BEYOND_FLOAT32 = (2**24 + 1, 2**24, -(2**24) - 1)
_BITS = ("bool",) * 6 + ("int32", "int32", "int64", "int8", "uint8")


class Pair(NamedTuple):
    x: Value
    y: Value
    #: Where the operand of lower rank starts in the other. -1 aligns them at the end.
    axis: int
    shape: Sequence[int]


def draw_pair(g: Sketch, given: Value, has_axis: bool = True, slides: bool = True) -> Pair:
    """`given` on either side of a second operand that broadcasts with it, and `slides` off its end by `axis`."""
    form = g.choice(["same", "same", "part", "part", "part", "larger", "peer"])
    shape, out, axis = list(given.shape), list(given.shape), -1
    if form == "part":
        rank = g.choice([*range(given.rank, -1, -1), min(given.rank, 1)])
        start = g.integer(0, given.rank - rank) if has_axis and slides and rank else given.rank - rank
        shape = [g.fixed([1])[0] if g.integer(0, 2) == 2 else size for size in given.shape[start : start + rank]]
        axis = start if start < given.rank - rank or (has_axis and rank and g.flag()) else -1
        if 1 in out[start : start + rank] and g.at_corner(2):  # Each operand broadcasts.
            place = g.choice([place for place in range(start, start + rank) if out[place] == 1])
            g.pin(out[place])
            out[place] = shape[place - start] = g.dim(2, 3)
    elif form == "larger":
        g.pin(*(size for size in given.shape if size == 1))
        out = g.shape(g.integer(0, min(2, max(5 - given.rank, 0))), 3) + [g.dim(1, 3) if s == 1 else s for s in shape]
        shape = [g.fixed([1])[0] if size is own and g.flag() else size for size, own in zip(out[::-1], shape[::-1])]
        shape = out[: len(out) - given.rank] + shape[::-1]
    other = g.peer(given) if form == "peer" else g.operand(shape, given.dtype)
    return Pair(other, given, axis, out) if g.integer(0, 3) == 3 else Pair(given, other, axis, out)


class Binary(Recipe):
    has_axis = slides = True
    #: The dtype that it gives, where that is not the operands'.
    gives: str | None = None

    def in_domain(self, g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
        return x, y

    def apply(self, g: Sketch, x: Value) -> Value:
        pair = draw_pair(g, x, self.has_axis, self.slides)
        x, y = self.in_domain(g, pair.x, pair.y)
        attrs = {"axis": pair.axis} if self.has_axis else {}
        return g.op(self.op_type, {"X": x, "Y": y}, attrs, pair.shape, self.gives)


def _with_ties(g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
    """Few enough values that equal elements meet."""
    values: dict[str, Any] = {"kind": "halves", "low": -2 * (x.dtype != "uint8"), "high": 2}
    if x.dtype in ("int32", "int64") and g.rarely():
        values = {"points": _BEYOND_FLOAT32}
    if x.dtype != "bool" and g.integer(0, 2) > 0:
        g.prefer(x, **values)
        g.prefer(y, **values)
    return x, y


def _with_divisor(g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
    return x, g.within(y, *g.choice([(0.25, 6), (-6, -0.25)]))


def _with_power(g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
    """Only a whole exponent takes a negative base, and only a float a negative exponent."""
    if x == y:
        return (g.within(x, 0.25, 3),) * 2
    if not x.dtype.startswith("float"):
        return g.within(x, -6, 6), g.within(y, 0, 4)
    if g.rarely():
        return x, g.within(y, *[g.choice([2, 3, 1, 0])] * 2)
    return g.within(x, 0.25, 4), g.within(y, -3, 3)


_ARITHMETIC: dict[str, Callable[[Sketch, Value, Value], tuple[Value, Value]]] = {
    "elementwise_add": _with_ties,
    "elementwise_sub": _with_ties,
    "elementwise_mul": lambda g, x, y: (x, y),
    "elementwise_max": _with_ties,
    "elementwise_min": _with_ties,
    "elementwise_div": _with_divisor,
    "elementwise_floordiv": _with_divisor,
    "elementwise_mod": _with_divisor,
    "elementwise_pow": _with_power,
}


class Arithmetic(Binary):
    op_types = tuple(_ARITHMETIC)

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.dtypes = (*NUMBERS, *NUMBERS, "bool") if op_type == "elementwise_mul" else NUMBERS

    def in_domain(self, g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
        return _ARITHMETIC[self.op_type](g, x, y)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.dtype() == "bool" or (op.type == "elementwise_pow" and op.dtype() == "int32"):
            return False
        return dynamic or not op.is_weight("X")


class Comparison(Binary):
    op_types = ("equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal")
    dtypes = (*ALL_NUMBERS, "bool", "bool")
    gives = "bool"
    #: Their shape inference ignores `axis`, and refuses what does not align at the end.
    slides = False

    def in_domain(self, g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
        return _with_ties(g, x, y)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.type in ("equal", "not_equal"):
            return dynamic and self.trt(">=8.0") and op.attr("axis") != 0
        return dynamic and self.trt(">=8.4") and op.dtype() != "bool"


class Logic(Binary):
    op_types = ("logical_and", "logical_or", "logical_xor", "bitwise_and", "bitwise_or", "bitwise_xor")
    has_axis = False

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.dtypes, self.gives = _logic_dtypes(op_type)

    def in_domain(self, g: Sketch, x: Value, y: Value) -> tuple[Value, Value]:
        return _with_ties(g, x, y) if self.gives else (x, y)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.4") and op.dtype() == "bool" and op.type != "bitwise_xor"


class Negation(Recipe):
    op_types = ("logical_not", "bitwise_not")

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.dtypes, self.gives = _logic_dtypes(op_type)

    def apply(self, g: Sketch, x: Value) -> Value:
        g.prefer(x, points=(0,))
        return g.op(self.op_type, {"X": x}, {}, x.shape, self.gives)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.type == "bitwise_not" and op.dtype() != "bool":
            return op.dtype() not in ("int8", "uint8")
        return (dynamic or op.type == "bitwise_not") and self.trt(">=8.4" if op.rank() else ">=8.6")


def _logic_dtypes(op_type: str) -> tuple[Sequence[str], str | None]:
    """What it takes, and what it gives if that is something else."""
    return ((*_BITS[:-1], "float32", "float64"), "bool") if op_type.startswith("logical") else (_BITS, None)


class Sum(Recipe):
    op_types = ("sum",)
    dtypes = (*NUMBERS, *NUMBERS, "float16")

    def apply(self, g: Sketch, x: Value) -> Value:
        terms = [g.peer(x) if g.rarely() else g.operand(x.shape, x.dtype) for _ in range(g.choice([1, 2, 0, 4]))]
        terms.insert(g.integer(0, len(terms)), x)
        return g.op("sum", {"X": terms}, {}, x.shape)


class Where(Recipe):
    op_types = ("where",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        other = g.peer(x) if g.rarely() else g.operand(x.shape, x.dtype)
        x, y = (other, x) if g.flag() else (x, other)
        return g.op("where", {"X": x, "Y": y, "Condition": g.operand(x.shape, "bool")}, {}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.4")
