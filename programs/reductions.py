"""Reductions."""

from __future__ import annotations

from autoscan.program.config import ProgramConfig
from autoscan.targets.paddle.wheel import DTYPE_CODES
from autoscan.tester.sites import Site

from .recipe import FLOATS, NUMBERS, Recipe
from .sketch import Sketch, Value

_DTYPES = {"reduce_sum": NUMBERS, "reduce_mean": FLOATS}


class Reduce(Recipe):
    op_types = tuple(_DTYPES)

    def __init__(self, op_type: str) -> None:
        super().__init__(op_type)
        self.dtypes = _DTYPES[op_type]

    def apply(self, g: Sketch, x: Value) -> Value:
        axes = g.some(range(x.rank), at_least=int(x.rank > 0 and not g.rarely()))
        keep, everything = g.flag(), g.rarely()
        attrs = {"dim": [g.signed(axis, x.rank) for axis in axes], "keep_dim": keep, "reduce_all": everything}
        dtype = "int64" if self.op_type == "reduce_sum" and x.dtype == "int32" else x.dtype
        if self.op_type == "reduce_sum" and g.integer(0, 2) == 2:
            dtype = g.choice([x.dtype, "float32", "int32", "int64", "float64"])
            attrs |= {"in_dtype": DTYPE_CODES[x.dtype], "out_dtype": DTYPE_CODES[dtype]}
        reduced = range(x.rank) if everything or not axes else axes
        shape = [1 if axis in reduced else size for axis, size in enumerate(x.shape) if keep or axis not in reduced]
        return g.op(self.op_type, {"X": x}, attrs, shape, dtype)

    def is_program_valid(self, program: ProgramConfig) -> bool:
        op = Site(program, program.ops[-1])
        return all(-max(op.rank(), 1) <= axis < max(op.rank(), 1) for axis in op.attr("dim", []))

    def converts(self, op: Site, dynamic: bool) -> bool:
        if self.trt("<7.0") and (op.dtype().startswith("int") or op.attr("out_dtype") == DTYPE_CODES["int32"]):
            return False
        return dynamic or not (op.attr("reduce_all") or {0, -op.rank()} & set(op.attr("dim")))
