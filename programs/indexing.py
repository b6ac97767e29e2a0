"""Ops that pick elements by index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from autoscan.program.config import ProgramConfig
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant
from autoscan.strategies import single_op
from autoscan.tester.op_tester import Example
from autoscan.tester.sites import Site
from autoscan.tester.tellers import SkipReasons, skip_when

from .recipe import INDICES, NUMBERS, Recipe
from .sketch import Sketch, Value


def draw_index(g: Sketch, shape: Sequence[int], limit: int) -> Value:
    """Indices into a dimension, which they keep from shrinking under them."""
    g.pin(limit)
    return g.operand(shape, g.choice(INDICES), low=0, high=int(limit) - 1)


class Slice(Recipe):
    op_types = ("slice",)
    ranks = (2, 3, 4, 1, 5)
    dtypes = (*NUMBERS, "bool")

    def apply(self, g: Sketch, x: Value) -> Value:
        axes, shape = g.some(range(x.rank)), list(x.shape)
        starts, ends, squeezed = [], [], []
        for axis in axes:
            size = int(x.shape[axis])
            start = g.integer(0, size - 1)
            end = g.integer(start + 1, size)
            shape[axis] = end - start
            starts.append(-size - 2 if start == 0 and g.rarely() else g.signed(start, size))
            ends.append(g.signed(end, size) if end < size else g.choice([size, size + 2, 2**31 - 1]))
            if end - start == 1 and g.flag():
                squeezed.append(axis)
                g.pin(x.shape[axis])
        inputs: dict[str, Value | list[Value]] = {"Input": x}
        for slot, bounds in (("Starts", starts), ("Ends", ends)):
            form = g.choice(["attribute"] * 4 + ["tensor", "list"])
            if form == "tensor":
                inputs[f"{slot}Tensor"] = g.constant(bounds)
            elif form == "list":
                inputs[f"{slot}TensorList"] = [g.constant([bound]) for bound in bounds]
        attrs = {
            "axes": [g.signed(axis, x.rank) for axis in axes] if g.rarely() else axes,
            "starts": starts,
            "ends": ends,
            "decrease_axis": squeezed,
            # Shape inference trusts the attributes unless -1 says that a tensor has the bound.
            "infer_flags": [1 if len(inputs) == 1 else -1] * len(axes),
        }
        return g.op("slice", inputs, attrs, [size for axis, size in enumerate(shape) if axis not in squeezed])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return self.trt(">=7.0") and (dynamic or 0 not in op.attr("axes") + op.attr("decrease_axis", []))


class Gather(Recipe):
    op_types = ("gather",)
    ranks = (2, 3, 4, 1, 5)
    dtypes = NUMBERS

    def apply(self, g: Sketch, x: Value) -> Value:
        axis, count = g.integer(0, x.rank - 1), g.dim()
        index = draw_index(g, g.choice([[count], [count], [], [count, *g.fixed([1])]]), x.shape[axis])
        given = g.signed(axis, x.rank)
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

    @skip_when(SkipReasons.OTHER, "no reference: the CPU kernel reads out of bounds on a negative axis", paddle="<3")
    def negative_axis(self, program: ProgramConfig, variant: Variant) -> bool:
        op = Site(program, program.ops[-1])
        return (program.tensors[op.name("Axis")].data[0] if op.has("Axis") else op.attr("axis")) < 0


class GatherNd(Recipe):
    op_types = ("gather_nd",)
    ranks = (2, 3, 4, 1, 5)
    dtypes = (*NUMBERS, "bool")

    def apply(self, g: Sketch, x: Value) -> Value:
        depth, outer = g.integer(1, x.rank), g.shape(g.choice([1, 0, 2, 3]), 3)
        g.pin(*x.shape[:depth], *outer)
        random = np.random.default_rng(g.integer(0, 255))
        coordinates = random.integers(0, x.shape[:depth], (*outer, depth)).astype(g.choice(INDICES))
        index = g.add(TensorConfig(g.fixed(coordinates.shape), lambda: coordinates), fed=g.flag())
        return g.op("gather_nd", {"X": x, "Index": index}, {}, [*outer, *x.shape[depth:]])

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
        if self.trt("<8.2") and (op.rank() <= 2 or op.rank() != op.rank("Index")):
            return False
        return dynamic and self.trt(">=7.0")

    @skip_when(SkipReasons.TRT_NOT_SUPPORT, "no dynamic input or index of rank 1", trt="<7.0")
    def rank_one(self, program: ProgramConfig, variant: Variant) -> bool:
        op = Site(program, program.ops[-1])
        return variant.dynamic_shape and 1 in (op.rank(), op.rank("Index"))


class IndexSelect(Recipe):
    op_types = ("index_select",)
    ranks = (2, 3, 4, 1, 5)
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
