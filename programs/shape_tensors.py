"""What the ops that move elements share: integer attributes given as tensors, and their node counts."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.dims import Dim
from autoscan.program.sites import Site
from autoscan.program.variant import Variant

from .recipe import NUMBERS, Recipe
from .sketch import Shape, Sketch, Slots

ANY_DTYPE = (*NUMBERS, "bool")
EVERY_RANK = (2, 3, 4, 1, 0, 5)
#: The highest rank that most of these kernels are compiled for.
MAX_RANK = 6


def like(sizes: Shape) -> list[int]:
    """The shape for a feed that must match another tensor: a size with no name cannot follow it, so it stays."""
    return [size if isinstance(size, Dim) else Dim.fixed(size) for size in sizes]


def hold(g: Sketch, *sizes: int) -> None:
    """Pin sizes for a kernel that does not check them. One with no name may depend on any feed."""
    g.pin(*sizes)
    if not all(isinstance(size, Dim) for size in sizes):
        g.pin(*(size for feed in g.inputs.values() for size in feed.shape))


def scaled(size: int, times: int = 1, plus: int = 0) -> int:
    return size.derived(times, plus) if isinstance(size, Dim) else size * times + plus


def draw_ints(
    g: Sketch, values: Sequence[int], whole: str, each: str | None = None, unknown: int = -1, is_shape: bool = False
) -> tuple[Sequence[int] | None, Slots]:
    """The attribute and the inputs that hand an op a list of integers.

    They are in the attribute, in one tensor in the slot `whole`, or in a tensor apiece in the slot `each`, where
    the attribute says `unknown` for them. The tensor for a shape can also come from a `shape` op.
    """
    forms = ["attribute"] * 5 + ["whole"] + ["each"] * bool(each) + ["shape op"] * (2 * is_shape)
    form = g.choice(forms) if values else "attribute"
    if form == "attribute":
        g.pin(*values)
        return values, {}
    if form == "shape op" and min(values) > 0:
        return None, {whole: g.op("shape", {"Input": g.feed(like(values))}, {}, [len(values)], "int32")}
    dtype = "int64" if g.rarely() else "int32"
    if each and form == "each":
        return [unknown] * len(values), {each: [g.constant(v if g.rarely() else [v], dtype) for v in values]}
    return None, {whole: g.constant(values, dtype)}


def chain_nodes(program: ProgramConfig, converted: Sequence[bool]) -> ExpectedNodes:
    """The counts for ops that each feed the next: every unbroken stretch of converted ones is an engine."""
    engines = sum(taken for taken, _ in groupby(converted))
    return engines, len(program.inputs) + len(program.outputs) + converted.count(False)


class ShapeRecipe(Recipe):
    """An op that moves elements of any dtype, and that may have a `shape` op before it."""

    ranks: Sequence[int] = (2, 3, 4, 1, 5)
    dtypes: Sequence[str] = ANY_DTYPE

    def must_be_known(self, op: Site) -> Shape:
        """The dimensions that the teller refuses when the model declares them as -1."""
        return ()

    def conversions(self, program: ProgramConfig, variant: Variant) -> list[bool]:
        """Whether TensorRT takes each op, up to the recipe's own."""
        dynamic = variant.dynamic_shape
        shapes = {op.output_names[0]: ((1,), "int32") for op in program.ops if op.type == "shape"}
        op = Site(program, program.ops[len(shapes)], shapes)
        if dynamic:
            moving = any(isinstance(size, Dim) and size.name for size in self.must_be_known(op))
            fits = variant.concrete_dims or not moving
        else:
            fits = min(op.fed_ranks(), default=2) >= 2
        return [dynamic] * len(shapes) + [bool(fits and self.converts(op, dynamic))]

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        return chain_nodes(program, self.conversions(program, variant))
