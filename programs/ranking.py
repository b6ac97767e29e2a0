"""Ops that order elements. Back ends may break a tie either way, so indices are fetched only for distinct values."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES

from .recipe import FLOATS, NUMBERS
from .shape_tensors import EVERY_RANK, ShapeRecipe
from .sketch import Sketch, Value


def rule_out_ties(g: Sketch, x: Value) -> bool:
    """Whether `x` could be given distinct values. Integers need a range with room for them."""
    bound = 3 if x.dtype.startswith("float") else 1_000_000
    return g.prefer(x, kind="distinct", low=-bound, high=bound)


class Ranking(ShapeRecipe):
    ranks: Sequence[int] = EVERY_RANK
    dtypes: Sequence[str] = NUMBERS

    def first_input(self, g: Sketch) -> Value:
        """Few enough elements to stay distinct in FP16, at the largest shapes too."""
        rank = g.choice(self.ranks)
        return g.feed(g.shape(rank, (1, 12, 8, 5, 3, 2)[rank]), g.choice(self.dtypes))

    def ranked(self, g: Sketch, x: Value, shape: list[int]) -> tuple[dict[str, Value], list[Value]]:
        """The output slots of an op that gives values and indices, and those of them that are safe to fetch."""
        outputs = {"Out": g.result(shape, x.dtype), "Indices": g.result(shape, "int64")}
        with_indices = g.flag() and rule_out_ties(g, x)
        return outputs, list(outputs.values())[: 1 + with_indices]


class ArgExtreme(Ranking):
    op_types = ("arg_max", "arg_min")

    def takes(self, x: Value) -> bool:
        """Another op's result may have ties."""
        return False

    def apply(self, g: Sketch, x: Value) -> Value:
        rule_out_ties(g, x)
        axis, keep, flatten = g.axis(x.rank), g.flag(), g.rarely()
        reduced = range(x.rank) if flatten or x.rank == 0 else [axis % x.rank]
        shape = [1 if at in reduced else size for at, size in enumerate(x.shape) if keep or at not in reduced]
        if keep and not (flatten or x.rank):
            shape = [1]
        # For int32, shape inference reads the size of the axis, which a scalar does not have.
        dtype = g.choice(["int32", "int32", "int64"]) if x.rank or flatten else "int64"
        attrs = {"axis": 0 if flatten else axis, "keepdims": keep, "flatten": flatten, "dtype": DTYPE_CODES[dtype]}
        return g.op(self.op_type, {"X": x}, attrs, shape, dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.dtype().startswith("float") and op.attr("axis") != 0 and not op.attr("flatten")


class TopKV2(Ranking):
    op_types = ("top_k_v2",)

    def draw_attrs(self, g: Sketch, x: Value) -> dict[str, int]:
        return {"axis": g.axis(x.rank), "largest": not g.flag(), "sorted": not g.rarely()}

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        attrs, shape, k = self.draw_attrs(g, x), list(x.shape), 1
        if x.rank:
            axis = attrs.get("axis", -1)
            # Unsorted, the order of several results is not defined.
            k = shape[axis] = g.integer(1, x.shape[axis]) if attrs.get("sorted", True) else 1
            if k > 1:
                g.pin(x.shape[axis])
        tensor = g.constant([k]) if g.rarely() else None
        outputs, fetched = self.ranked(g, x, shape)
        g.op_with(self.op_type, {"X": x, "K": tensor}, {**attrs, "k": None if tensor else k}, outputs)
        return fetched

    def converts(self, op: Site, dynamic: bool) -> bool:
        return op.attr("sorted", True) and (dynamic or op.attr("axis") != 0)


class TopK(TopKV2):
    """The first version takes the largest along the last axis."""

    op_types = ("top_k",)
    ranks = (2, 3, 4, 1, 5)
    dtypes = FLOATS

    def draw_attrs(self, g: Sketch, x: Value) -> dict[str, int]:
        return {}


class Argsort(Ranking):
    op_types = ("argsort",)

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        outputs, fetched = self.ranked(g, x, list(x.shape))
        g.op_with("argsort", {"X": x}, {"axis": g.axis(x.rank), "descending": g.flag()}, outputs)
        return fetched

    def converts(self, op: Site, dynamic: bool) -> bool:
        """By the generic plugin."""
        return dynamic
