"""Reductions, and the running sum."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .recipe import FLOATS, NUMBERS, Recipe
from .sketch import Sketch, Value

_TRUTHS = ("bool",) * 8 + ("float32", "int32")
_DTYPES = {
    "reduce_sum": (*NUMBERS, *NUMBERS, "bool"),
    "reduce_mean": (*FLOATS, *NUMBERS),
    "reduce_max": NUMBERS,
    "reduce_min": NUMBERS,
    "reduce_prod": NUMBERS,
    "reduce_all": _TRUTHS,
    "reduce_any": _TRUTHS,
}


def reduced_shape(x: Value, axes: Sequence[int], keeps: bool) -> list[int]:
    return [1 if axis in axes else size for axis, size in enumerate(x.shape) if keeps or axis not in axes]


class Reduce(Recipe):
    op_types = tuple(_DTYPES)

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.dtypes = _DTYPES[op_type]
        self.grows = (
            op_type != "reduce_prod"
        )  # A long product overflows or vanishes, at a place that its order decides.

    def first_input(self, g: Sketch) -> Value:
        """A long row of mixed truths nearly always gives the same answer."""
        if self.dtypes is _TRUTHS and g.flag():
            return g.feed(g.shape(g.choice(self.ranks), 2), g.choice(self.dtypes))
        return super().first_input(g)

    def apply(self, g: Sketch, x: Value) -> Value:
        axes = g.some(range(x.rank), at_least=int(x.rank > 0 and not g.rarely()))
        keep, everything = g.flag(), g.rarely()
        attrs = {"dim": [g.signed(axis, x.rank) for axis in axes], "keep_dim": keep, "reduce_all": everything}
        dtype = "int64" if self.op_type == "reduce_sum" and x.dtype in ("int32", "bool") else x.dtype
        if self.dtypes is _TRUTHS:
            dtype = "bool"
            g.prefer(x, kind="halves", low=0, high=1)
        elif self.op_type == "reduce_prod":
            x = g.within(x, *g.choice([(-1.5, 1.5), (0.75, 1.25), (-2, 2) if x.size < 16 else (-1.25, -0.75)]))
        if self.op_type == "reduce_sum" and g.integer(0, 2) == 2:
            dtype = g.choice([x.dtype, "float32", "int32", "int64", "float64"])
            attrs |= {"in_dtype": DTYPE_CODES[x.dtype], "out_dtype": DTYPE_CODES[dtype]}
        reduced = range(x.rank) if everything or not axes else axes
        return g.op(self.op_type, {"X": x}, attrs, reduced_shape(x, reduced, keep), dtype)

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return all(-max(op.rank(), 1) <= axis < max(op.rank(), 1) for axis in op.attr("dim", []))

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.dtype() not in (("bool",) if self.dtypes is _TRUTHS else NUMBERS):
            return False
        if self.trt("<7.0") and (op.dtype().startswith("int") or op.attr("out_dtype") == DTYPE_CODES["int32"]):
            return False
        return dynamic or not (op.attr("reduce_all") or {0, -op.rank()} & set(op.attr("dim")))


class Cumsum(Recipe):
    op_types = ("cumsum",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        flatten = g.rarely()
        attrs = {"axis": g.axis(1 if flatten else x.rank), "flatten": flatten}
        attrs |= {"exclusive": g.integer(0, 2) == 2, "reverse": g.integer(0, 2) == 2}
        return g.op("cumsum", {"X": x}, attrs, [x.size] if flatten else x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=7.2.2")
