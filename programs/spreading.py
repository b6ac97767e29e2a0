"""Ops that repeat, pad or rotate the elements of a tensor."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.variant import Variant
from autoscan.tester.tellers import SkipReasons, skip_when

from .recipe import NUMBERS
from .shape_tensors import EVERY_RANK, MAX_RANK, ShapeRecipe, draw_ints, like, scaled
from .sketch import Sketch, Value


class Growing(ShapeRecipe):
    """An op whose result is many times its input, which therefore starts small and has sizes of 1."""

    ranks: Sequence[int] = (2, 3, 1, 4, 0)

    def first_input(self, g: Sketch) -> Value:
        return g.feed([g.dim(1, g.choice([4, 1])) for _ in range(g.choice(self.ranks))], g.choice(self.dtypes))

    def takes(self, x: Value) -> bool:
        return super().takes(x) and x.size <= 512


class Expand(Growing):
    op_types = ("expand_v2", "expand_as_v2")

    def apply(self, g: Sketch, x: Value) -> Value:
        shape = g.shape(g.choice([0, 1, 0, 2]), 3)
        given = list(shape)
        for size in x.shape:
            grows = size == 1 and not g.rarely()
            if grows:
                g.pin(size)
            shape.append(g.dim(1, 4) if grows else size)
            given.append(-1 if not grows and g.flag() else shape[-1])
        if self.op_type == "expand_v2":
            attr, tensors = draw_ints(g, given, "Shape", "expand_shapes_tensor", unknown=-2, is_shape=True)
            return g.op("expand_v2", {"X": x, **tensors}, {"shape": attr}, shape)
        # The attribute is the shape that was declared for Y, which is read only where that has a -1.
        y = None if g.rarely() else g.operand(like(shape), x.dtype)
        target = given if y else shape
        g.pin(*target)
        return g.op("expand_as_v2", {"X": x, "Y": y}, {"target_shape": target}, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and (op.rank() > 0 or self.trt(">=8.0"))


class Tile(Growing):
    op_types = ("tile",)

    def first_input(self, g: Sketch) -> Value:
        """Kernels have a fast way for few repeated axes, and another for many."""
        return g.feed([g.dim(2, 3) for _ in range(4)]) if g.at_corner(2) else super().first_input(g)

    def apply(self, g: Sketch, x: Value) -> Value:
        count = g.integer(0, min(x.rank + 2, MAX_RANK)) if g.flag() else x.rank
        options = [2, 3] if g.has_one_op and x.size < 100 and g.at_corner(3) else [2, 1, 1, 3]
        repeats = [g.choice(options) for _ in range(count)]
        shape = [scaled(size, times) for size, times in zip_longest(x.shape[::-1], repeats[::-1], fillvalue=1)]
        attr, tensors = draw_ints(g, repeats, "RepeatTimes", "repeat_times_tensor")
        return g.op("tile", {"X": x, **tensors}, {"repeat_times": attr}, shape[::-1])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and (dynamic or not (op.has("RepeatTimes") or op.has("repeat_times_tensor")))


class Pad(ShapeRecipe):
    op_types = ("pad",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        unpadded = 0 if g.rarely() else x.rank - 2
        pairs = [(0, 0) if axis < unpadded else (g.integer(0, 2), g.integer(0, 2)) for axis in range(x.rank)]
        attrs = {"paddings": [side for pair in pairs for side in pair], "pad_value": g.choice([0, 0, 0, 1.5, -2])}
        return g.op("pad", {"X": x}, attrs, [scaled(size, plus=sum(pair)) for size, pair in zip(x.shape, pairs)])

    def converts(self, op: Site, dynamic: bool) -> bool:
        """The converter puts zeros around the last two axes. With dynamic shapes the generic plugin does the rest."""
        return dynamic or (op.attr("pad_value") == 0 and not any(op.attr("paddings")[:-4]))

    def takes(self, x: Value) -> bool:
        """In a graph no rule could keep it from oneDNN."""
        return False

    @skip_when(SkipReasons.MKLDNN_ACCURACY_ERROR, "the known fault of its pad overruns the heap, and often hangs")
    def overruns_heap(self, program: ProgramConfig, variant: Variant) -> bool:
        """A timed scan learns to avoid it, once it has met it."""
        op = Site(program, program.ops[-1])
        return not self.is_timed and op.dtype() == "float32" and (op.rank() == 1 or any(op.attr("paddings")))


class Pad3d(ShapeRecipe):
    op_types = ("pad3d",)
    ranks = (5,)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        mode = g.choice(["constant", "reflect", "replicate", "constant", "circular"])
        channels_last, shape, paddings = g.rarely(), list(x.shape), []
        for axis in (3, 2, 1) if channels_last else (4, 3, 2):
            most = min(3, shape[axis] - 1) if mode == "reflect" else 3
            paddings += [g.integer(0, most), g.integer(0, most)]
            if mode == "reflect" and any(paddings[-2:]):
                g.pin(shape[axis])
            shape[axis] = scaled(shape[axis], plus=sum(paddings[-2:]))
        attr, tensors = draw_ints(g, paddings, "Paddings")
        attrs = {
            "paddings": attr or [],
            "mode": mode,
            "value": g.choice([0, 1.5, -2]),
            "data_format": "NDHWC" if channels_last else "NCDHW",
        }
        return g.op("pad3d", {"X": x, **tensors}, attrs, shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        """The generic plugin takes what the converter does not: circular, NDHWC, and all before 8.2."""
        return dynamic


class Roll(ShapeRecipe):
    op_types = ("roll",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        # With no axis, the tensor rolls as if it were flat.
        axes = [] if g.rarely() else [g.axis(x.rank) for _ in range(g.integer(1, 3))]
        shifts = [g.integer(-8, 8) for _ in range(len(axes) or 1)]
        attr, tensors = draw_ints(g, shifts, "ShiftsTensor")
        return g.op("roll", {"X": x, **tensors}, {"shifts": attr, "axis": axes}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=7.0")


class Flip(ShapeRecipe):
    op_types = ("flip",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        axes = g.some(range(x.rank), 0 if g.rarely() else min(1, x.rank))
        return g.op("flip", {"X": x}, {"axis": [g.signed(axis, x.rank) for axis in axes]}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=7.2.2")


class Triangle(ShapeRecipe):
    op_types = ("tril_triu",)
    ranks = (2, 3, 4, 5)

    def apply(self, g: Sketch, x: Value) -> Value:
        return g.op("tril_triu", {"X": x}, {"diagonal": g.integer(-7, 7), "lower": g.flag()}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return False


class Meshgrid(Growing):
    op_types = ("meshgrid",)
    ranks = (1,)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        lines = [x, *(g.operand([g.dim(1, 4)], x.dtype) for _ in range(g.integer(1, 3)))]
        grids = [g.result([line.shape[0] for line in lines], x.dtype) for _ in lines]
        g.op_with("meshgrid", {"X": lines}, {}, {"Out": grids})
        return grids

    def converts(self, op: Site, dynamic: bool) -> bool:
        return False
