"""Ops that pick elements by index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES, TensorConfig
from autoscan.program.variant import Variant
from autoscan.strategies import single_op
from autoscan.tester.op_tester import Example
from autoscan.tester.tellers import SkipReasons, skip_when

from .recipe import FLOATS, INDICES, NUMBERS
from .shape_tensors import ShapeRecipe, hold, like
from .sketch import Sketch, Value


def draw_index(g: Sketch, shape: Sequence[int], limit: int) -> Value:
    """Indices into a dimension, which they keep from shrinking under them."""
    g.pin(limit)
    return g.operand(shape, g.choice(INDICES), low=0, high=int(limit) - 1)


def draw_coordinates(g: Sketch, x: Value) -> Value:
    """Rows of indices into the first dimensions of `x`."""
    depth, outer = g.integer(1, x.rank), g.shape(g.choice([1, 0, 2, 3]), 3)
    g.pin(*x.shape[:depth])
    random = np.random.default_rng(g.integer(0, 255))
    coordinates = random.integers(0, x.shape[:depth], (*outer, depth)).astype(g.choice(INDICES))
    return g.add(TensorConfig(g.fixed(coordinates.shape), lambda: coordinates), fed=g.flag())


class Gather(ShapeRecipe):
    op_types = ("gather",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        axis, count = g.integer(0, x.rank - 1), g.dim()
        index = draw_index(g, g.choice([[count], [count], [], [count, *g.fixed([1])]]), x.shape[axis])
        # Paddle 2's CPU kernel reads out of bounds on a negative axis, so there is no reference for one.
        given = g.signed(axis, x.rank) if self.is_paddle3 else axis
        as_tensor = g.constant([given], g.choice(INDICES)) if g.rarely() else None
        shape = [*x.shape[:axis], *index.shape[:1], *x.shape[axis + 1 :]]
        return g.op(
            "gather",
            {"X": x, "Index": index, "Axis": as_tensor},
            {"axis": None if as_tensor else given},
            shape,
        )

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and not op.has("Axis") and (self.trt(">=7.0") or op.rank() != 1)


class GatherNd(ShapeRecipe):
    op_types = ("gather_nd",)

    def apply(self, g: Sketch, x: Value) -> Value:
        index = draw_coordinates(g, x)
        return g.op("gather_nd", {"X": x, "Index": index}, {}, [*index.shape[:-1], *x.shape[index.shape[-1] :]])

    def examples(self) -> Iterator[Example]:
        cube = TensorConfig.of(np.arange(-6, 6, dtype="float32").reshape(2, 2, 3))
        for index, out in (
            ([[1, 0, 2], [0, 1, 1]], [2, -2]),
            ([[0, 1], [1, 1], [0, 1]], [[-3, -2, -1], [3, 4, 5], [-3, -2, -1]]),
            ([[[1]]], [[[[0, 1, 2], [3, 4, 5]]]]),
            ([1, 1], [3, 4, 5]),
        ):
            yield Example(single_op("gather_nd", {"X": cube, "Index": TensorConfig.of(index, "int32")}), {"Out": out})

    def converts(self, op: Site, dynamic: bool) -> bool:
        # The generic plugin takes the ranks that the converter refuses before 8.2.
        return dynamic and self.trt(">=7.0")

    @skip_when(SkipReasons.TRT_NOT_SUPPORT, "no dynamic input or index of rank 1", trt="<7.0")
    def rank_one(self, program: ProgramConfig, variant: Variant) -> bool:
        op = Site(program, program.ops[-1])
        return variant.dynamic_shape and 1 in (op.rank(), op.rank("Index"))


class IndexSelect(ShapeRecipe):
    op_types = ("index_select",)
    dtypes = NUMBERS
    repeats = 3

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = g.integer(0, x.rank - 1)
        index = draw_index(g, [g.dim()], x.shape[axis])
        shape = [*x.shape[:axis], *index.shape, *x.shape[axis + 1 :]]
        return g.op("index_select", {"X": x, "Index": index}, {"dim": g.signed(axis, x.rank)}, shape)

    def examples(self) -> Iterator[Example]:
        """Columns of integers that no float32 holds exactly, in each integer dtype of the kernel."""
        sizes = [(dtype, index, 5, 37) for dtype in ("int32", "int64") for index in ("int32", "int64")]
        for dtype, index_dtype, rows, columns in sizes + [("int32", "int32", 4096, 16384)] * (
            self.profile == "nightly"
        ):
            x = TensorConfig([rows, columns], dtype=dtype, low=-(2**31), high=2**31 - 1)
            picked = np.array([columns - 1, 0, 17, 17, columns // 2], index_dtype)
            program = single_op("index_select", {"X": x, "Index": TensorConfig.of(picked)}, dim=1)
            # From a copy, so that the tester's process does not keep the large tensor.
            yield Example(program, {"Out": x.varied().data[:, picked]})

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.2")


class TakeAlongAxis(ShapeRecipe):
    op_types = ("take_along_axis",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        axis = g.integer(0, x.rank - 1)
        hold(g, *(size for size in x.shape if not isinstance(size, Dim)))
        index = draw_index(g, like([*x.shape[:axis], g.dim(), *x.shape[axis + 1 :]]), x.shape[axis])
        return g.op("take_along_axis", {"Input": x, "Index": index}, {"Axis": axis}, index.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and self.trt(">=8.2")


class LookupTable(ShapeRecipe):
    """The given tensor is the table. The first version wants int64 ids that end in a dimension of 1."""

    op_types = ("lookup_table", "lookup_table_v2")
    ranks = (2,)
    dtypes = FLOATS

    def first_input(self, g: Sketch) -> Value:
        return g.parameter(g.shape(2, 9), g.choice(self.dtypes))

    def apply(self, g: Sketch, x: Value) -> Value:
        (rows, width), outer = x.shape, g.shape(g.choice([2, 1, 3]), 4)
        g.pin(rows)
        is_v2 = self.op_type == "lookup_table_v2"
        shape, dtype = (outer, g.choice(INDICES)) if is_v2 else (like([*outer, 1]), "int64")
        ids = g.feed(shape, dtype, low=0, high=int(rows) - 1)
        attrs = {"padding_idx": g.integer(0, rows - 1) if g.rarely() else -1}
        return g.op(self.op_type, {"W": x, "Ids": ids}, attrs, [*outer, width])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic


class OneHot(ShapeRecipe):
    op_types = ("one_hot_v2",)
    ranks = (2, 1, 3, 0, 4)
    dtypes = INDICES

    def apply(self, g: Sketch, x: Value) -> Value:
        depth = g.integer(1, 7)
        x = g.within(x, 0, depth - 1)
        tensor = g.constant([depth]) if g.rarely() else None
        dtype = g.choice(NUMBERS)
        attrs = {"depth": None if tensor else depth, "dtype": DTYPE_CODES[dtype], "allow_out_of_range": g.rarely()}
        # An exported model has the slot even when it is empty, and the converter counts on that.
        return g.op("one_hot_v2", {"X": x, "depth_tensor": tensor or []}, attrs, [*x.shape, depth], dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        plain = not op.attr("allow_out_of_range") and op.attr("dtype") != DTYPE_CODES["float64"]
        return dynamic and plain and self.trt(">=8.5.1")


class Scatter(ShapeRecipe):
    op_types = ("scatter",)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        rows, overwrite = x.shape[0], g.flag()
        if overwrite:  # Which of two updates to one row wins is not defined.
            g.pin(rows)
            ids = g.constant(g.some(range(rows), at_most=6), g.choice(INDICES))
        else:
            ids = draw_index(g, [g.dim()], rows)
        updates = g.operand(like([*ids.shape, *x.shape[1:]]), x.dtype)
        return g.op("scatter", {"X": x, "Ids": ids, "Updates": updates}, {"overwrite": overwrite}, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        """By the generic plugin."""
        return dynamic


class ScatterNdAdd(Scatter):
    op_types = ("scatter_nd_add",)

    def apply(self, g: Sketch, x: Value) -> Value:
        index = draw_coordinates(g, x)
        updates = g.operand(like([*index.shape[:-1], *x.shape[index.shape[-1] :]]), x.dtype)
        return g.op("scatter_nd_add", {"X": x, "Index": index, "Updates": updates}, {}, x.shape)
