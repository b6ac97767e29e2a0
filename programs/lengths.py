"""Norms, distances and other measures of vectors. TensorRT has a converter for none of them."""

from __future__ import annotations

import math
from collections.abc import Sequence

from autoscan.program.sites import Site

from .activations import sometimes_wide
from .elementwise import draw_pair
from .recipe import Recipe
from .reductions import reduced_shape
from .shape_tensors import like
from .sketch import Sketch, Value

_ORDERS = (2.0, 1.0, 3.0, 0.0, math.inf, -math.inf)


class _Measure(Recipe):
    ranks: Sequence[int] = (2, 1, 3, 4)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return False


class PNorm(_Measure):
    op_types = ("p_norm",)

    def apply(self, g: Sketch, x: Value) -> Value:
        axis, keeps, is_whole = g.integer(0, x.rank - 1), g.flag(), g.rarely()
        attrs = {"porder": g.choice(_ORDERS), "axis": g.signed(axis, x.rank), "keepdim": keeps, "asvector": is_whole}
        return g.op("p_norm", {"X": x}, attrs, reduced_shape(x, range(x.rank) if is_whole else [axis], keeps))

    def converts(self, op: Site, dynamic: bool) -> bool:
        """Only the generic plugin takes it."""
        return dynamic


class Dist(_Measure):
    op_types = ("dist",)

    def apply(self, g: Sketch, x: Value) -> Value:
        pair = draw_pair(g, x, has_axis=False)
        return g.op("dist", {"X": pair.x, "Y": pair.y}, {"p": g.choice(_ORDERS)}, [])


class Dot(_Measure):
    op_types = ("dot",)
    ranks = (1, 2)

    def apply(self, g: Sketch, x: Value) -> Value:
        return g.op("dot", {"X": x, "Y": g.operand(like(x.shape), x.dtype, low=-2, high=2)}, {}, x.shape[:-1])


class LogSumExp(_Measure):
    op_types = ("logsumexp",)

    def apply(self, g: Sketch, x: Value) -> Value:
        sometimes_wide(g, x)
        axes, keeps = g.some(range(x.rank)), g.flag()
        attrs = {"axis": [g.signed(axis, x.rank) for axis in axes], "keepdim": keeps, "reduce_all": len(axes) == x.rank}
        return g.op("logsumexp", {"X": x}, attrs, reduced_shape(x, axes, keeps))
