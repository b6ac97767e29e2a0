"""Ops that change a shape and keep the elements."""

from __future__ import annotations

import math

from autoscan.tester.sites import Site

from .recipe import NUMBERS, Recipe
from .sketch import Sketch, Value


class Flatten(Recipe):
    """Neither wheel registers `flatten` any more. flatten2 is the same op with a spare output, and the same rule."""

    op_types = ("flatten", "flatten2")
    ranks = (2, 3, 4, 1, 5)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = g.choice([1, *range(x.rank + 1)])
        return g.op("flatten2", {"X": x}, {"axis": axis}, [math.prod(x.shape[:axis]), math.prod(x.shape[axis:])])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.attr("axis") == 1 and (not dynamic or self.trt(">=7.1.3"))


class FlattenContiguousRange(Recipe):
    op_types = ("flatten_contiguous_range",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        rank = max(x.rank, 1)
        start = g.integer(0, rank - 1)
        stop = g.integer(start, rank - 1)
        attrs = {"start_axis": g.signed(start, rank), "stop_axis": g.signed(stop, rank)}
        shape = [*x.shape[:start], math.prod(x.shape[start : stop + 1]), *x.shape[stop + 1 :]]
        return g.op(self.op_type, {"X": x}, attrs, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and (dynamic or op.attr("start_axis") not in (0, -op.rank()))
