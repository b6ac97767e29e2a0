"""Ops that change a shape and keep the elements."""

from __future__ import annotations

import math

from autoscan.program.sites import Site

from .recipe import NUMBERS
from .shape_tensors import EVERY_RANK, MAX_RANK, ShapeRecipe, draw_ints, hold
from .sketch import Shape, Sketch, Value


def merged(sizes: Shape) -> int:
    """The product, which is still the named dimension if there is only one."""
    return sizes[0] if len(sizes) == 1 else math.prod(sizes)


def draw_factors(g: Sketch, size: int, count: int) -> list[int]:
    factors = []
    for _ in range(count - 1):
        factors.append(g.choice([n for n in range(1, min(size, 64) + 1) if size % n == 0]))
        size //= factors[-1]
    return [*factors, size]


class Flatten(ShapeRecipe):
    """Neither wheel registers `flatten` any more. flatten2 is the same op with a spare output, and the same rule."""

    op_types = ("flatten", "flatten2")
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = g.choice([1, *range(x.rank + 1)])
        return g.op("flatten2", {"X": x}, {"axis": axis}, [merged(x.shape[:axis]), merged(x.shape[axis:])])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.attr("axis") == 1 and (not dynamic or self.trt(">=7.1.3"))


class FlattenContiguousRange(ShapeRecipe):
    op_types = ("flatten_contiguous_range",)
    dtypes = NUMBERS
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        rank = max(x.rank, 1)
        start = g.integer(0, rank - 1)
        stop = g.integer(start, rank - 1)
        attrs = {"start_axis": g.signed(start, rank), "stop_axis": g.signed(stop, rank)}
        shape = [*x.shape[:start], merged(x.shape[start : stop + 1]), *x.shape[stop + 1 :]]
        return g.op(self.op_type, {"X": x}, attrs, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and (dynamic or op.attr("start_axis") not in (0, -op.rank()))


class Reshape2(ShapeRecipe):
    op_types = ("reshape2",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        kept = g.integer(0, min(x.rank, MAX_RANK - 1))
        rest = x.shape[kept:]
        shuffles = g.rarely()
        if shuffles:
            parts = g.some(rest, len(rest))
        else:
            parts = draw_factors(g, math.prod(rest), g.integer(1, min(3, MAX_RANK - kept)))
        shape = [*x.shape[:kept], *parts]
        # 0 copies the input's dimension, and -1 takes what is left.
        given = list(shape)
        if shape and g.integer(0, 2):
            given[:kept] = [g.choice([0, size]) for size in shape[:kept]]
            if g.integer(0, 2):
                given[g.integer(0, len(given) - 1)] = -1
        if not shuffles and -1 not in given[kept:]:
            g.pin(*rest)
        attr, tensors = draw_ints(g, given, "Shape", "ShapeTensor", is_shape=True)
        return g.op(self.op_type, {"X": x, **tensors}, {"shape": attr}, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        if dynamic:
            return True
        shape = op.attr("shape", [])
        if op.has("Shape") or op.has("ShapeTensor") or len(shape) < 2:
            return False
        return shape[0] == 0 or math.prod(shape[1:]) == math.prod(op.shape()[1:])


class Reshape(Reshape2):
    op_types = ("reshape",)
    dtypes = NUMBERS


class Squeeze(ShapeRecipe):
    op_types = ("squeeze2",)
    ranks = EVERY_RANK

    def first_input(self, g: Sketch) -> Value:
        shape = [g.dim(1, g.choice([1, 5])) for _ in range(g.choice(self.ranks))]
        return g.feed(shape, g.choice(self.dtypes))

    def apply(self, g: Sketch, x: Value) -> Value:
        ones = [axis for axis, size in enumerate(x.shape) if size == 1]
        # An axis of another size is ignored, and no axes at all means every size of 1.
        axes = g.some(range(x.rank), 0) if g.rarely() else g.some(ones, min(1, len(ones)))
        hold(g, *([x.shape[axis] for axis in axes] or [size for size in x.shape if size <= 2]))
        shape = [size for axis, size in enumerate(x.shape) if size != 1 or (axes and axis not in axes)]
        return g.op("squeeze2", {"X": x}, {"axes": [g.signed(axis, x.rank) for axis in axes]}, shape)

    def must_be_known(self, op: Site) -> Shape:
        return () if op.attr("axes") else op.shape()

    def converts(self, op: Site, dynamic: bool) -> bool:
        return (dynamic or 0 not in op.attr("axes")) if op.attr("axes") else 1 in op.shape()


class Unsqueeze(ShapeRecipe):
    op_types = ("unsqueeze2",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        shape, axes = list(x.shape), []
        for _ in range(g.integer(1, min(3, MAX_RANK - x.rank))):
            axis = g.integer(0, len(shape))
            shape.insert(axis, 1)
            axes.append(g.signed(axis, len(shape)))
        attr, tensors = draw_ints(g, axes, "AxesTensor", "AxesTensorList")
        return g.op("unsqueeze2", {"X": x, **tensors}, {"axes": None if tensors else attr}, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return bool(op.attr("axes")) and (dynamic or 0 not in op.attr("axes"))


class Transpose2(ShapeRecipe):
    op_types = ("transpose2",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        kept = min(x.rank, g.integer(0, 1))
        order = [*range(kept), *g.some(range(kept, x.rank), x.rank - kept)]
        given = [g.signed(axis, x.rank) for axis in order] if g.rarely() else order
        return g.op(self.op_type, {"X": x}, {"axis": given}, [x.shape[axis] for axis in order])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return min(op.attr("axis"), default=0) >= 0 and (dynamic or op.attr("axis")[0] == 0)


class Transpose(Transpose2):
    op_types = ("transpose",)


class Copy(ShapeRecipe):
    op_types = ("assign", "share_data")
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        return g.op(self.op_type, {"X": x}, {}, x.shape)
