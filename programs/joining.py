"""Ops that join tensors along an axis, or take one apart."""

from __future__ import annotations

from itertools import pairwise

from autoscan.program.sites import Site

from .recipe import NUMBERS
from .shape_tensors import ShapeRecipe, hold, like
from .sketch import Shape, Sketch, Value


def resized(shape: Shape, axis: int, *sizes: int) -> list[int]:
    """The shape with `sizes` in place of one axis."""
    return [*shape[:axis], *sizes, *shape[axis + 1 :]]


class Concat(ShapeRecipe):
    op_types = ("concat",)

    def apply(self, g: Sketch, x: Value) -> Value:
        axis, parts = g.integer(0, x.rank - 1), [x]
        for _ in range(g.choice([1, 2, 0, 3])):
            part = x if g.rarely() else g.operand(like(resized(x.shape, axis, g.dim(1, 4))), x.dtype)
            parts.insert(len(parts) - g.integer(0, len(parts)), part)
        given = g.signed(axis, x.rank)
        tensor = g.constant([given]) if g.rarely() else None
        shape = resized(x.shape, axis, sum(part.shape[axis] for part in parts))
        return g.op("concat", {"X": parts, "AxisTensor": tensor}, {"axis": None if tensor else given}, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return not op.has("AxisTensor") and (dynamic or op.attr("axis") != 0)


class Stack(ShapeRecipe):
    op_types = ("stack",)
    ranks = (2, 3, 1, 4, 0)

    def first_input(self, g: Sketch) -> Value:
        """Converters take a tensor of shape [1] for a scalar, as older releases did."""
        return g.feed(g.fixed([1])) if g.at_corner() else super().first_input(g)

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = g.integer(0, x.rank)
        others = [x if g.rarely() else g.operand(like(x.shape), x.dtype) for _ in range(g.choice([1, 2, 0, 3]))]
        shape = [*x.shape[:axis], len(others) + 1, *x.shape[axis:]]
        return g.op("stack", {"X": g.some([x, *others], shape[axis])}, {"axis": g.signed(axis, x.rank + 1)}, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic


class Split(ShapeRecipe):
    op_types = ("split",)

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        axis = g.integer(0, x.rank - 1)
        size, sections, num, listed = x.shape[axis], [], 0, None
        if g.flag():
            num = g.choice([count for count in (2, 3, 4, 5, 6, 1) if size % count == 0])
            lengths = [size // num] * num
        else:
            cuts = sorted(g.some(range(1, size), min(1, size - 1), 3))
            lengths = [end - start for start, end in pairwise([0, *cuts, int(size)])]
            sections = list(lengths)
            if g.flag():
                sections[g.integer(0, len(cuts))] = -1
        if not (-1 in sections and g.rarely()):
            g.pin(size)
        if sections and g.rarely():
            sections, listed = [-1] * len(sections), [g.constant([length]) for length in sections]
        given = axis if num else g.signed(axis, x.rank)  # The kernel for equal parts refuses a negative axis.
        tensor = g.constant([given]) if g.rarely() else None
        parts = [g.result(resized(x.shape, axis, length), x.dtype) for length in lengths]
        inputs = {"X": x, "AxisTensor": tensor, "SectionsTensorList": listed}
        g.op_with(
            "split", inputs, {"axis": None if tensor else given, "num": num, "sections": sections}, {"Out": parts}
        )
        return parts

    def must_be_known(self, op: Site) -> Shape:
        return [op.shape()[op.attr("axis", 0)]]

    def converts(self, op: Site, dynamic: bool) -> bool:
        if op.has("AxisTensor"):
            return False
        return self.trt(">=6.0") if dynamic else op.attr("axis") != 0 and not op.has("SectionsTensorList")


class Unbind(ShapeRecipe):
    op_types = ("unbind", "unstack")
    grows = False
    dtypes = NUMBERS

    def takes(self, x: Value) -> bool:
        return super().takes(x) and min(x.shape) <= 6

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        axis = g.choice([axis for axis, size in enumerate(x.shape) if size <= 6])
        hold(g, x.shape[axis])
        parts = [g.result(resized(x.shape, axis), x.dtype) for _ in range(x.shape[axis])]
        attrs = {"axis": g.signed(axis, x.rank), "num": len(parts) if self.op_type == "unstack" else None}
        g.op_with(self.op_type, {"X": x}, attrs, {"Out": parts})
        return parts

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and op.type == "unbind"
