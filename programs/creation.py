"""Ops that make a tensor out of numbers, or out of another's shape."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.tensor import DTYPE_CODES, TensorConfig
from autoscan.program.variant import Variant

from .recipe import NUMBERS, Recipe
from .shape_tensors import ANY_DTYPE, EVERY_RANK, ShapeRecipe, draw_ints
from .sketch import Sketch, Value


def draw_number(g: Sketch, dtype: str) -> float:
    return g.choice([1, 0] if dtype == "bool" else [2, 0, -3, 1.5, -0.75, 1000])


def draw_filling(g: Sketch, dtype: str) -> dict[str, Any]:
    """The attributes that say what to fill with. `str_value`, where it is given, overrules `value`."""
    attrs: dict[str, Any] = {"dtype": DTYPE_CODES[dtype], "value": draw_number(g, dtype)}
    if g.flag():
        number = draw_number(g, dtype) if g.rarely() else attrs["value"]
        attrs["str_value"] = str(float(number) if dtype.startswith("float") else int(number))
    return attrs | {"force_cpu": g.rarely()}


def add_number(g: Sketch, number: float, dtype: str, fed: bool) -> Value:
    return g.add(TensorConfig(g.fixed([1]), lambda: [number], dtype=dtype), fed)


class Measure(Recipe):
    op_types = ("shape", "size")
    dtypes = ANY_DTYPE

    def apply(self, g: Sketch, x: Value) -> Value:
        shape, dtype = ([x.rank], "int32") if self.op_type == "shape" else ([], "int64")
        return g.op(self.op_type, {"Input": x}, {}, shape, dtype)

    def takes(self, x: Value) -> bool:
        """The shape of a scalar is empty, and few ops could go on from that."""
        return super().takes(x) and x.rank > 0

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic


class FillAnyLike(ShapeRecipe):
    op_types = ("fill_any_like",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        dtype = g.choice([None, *ANY_DTYPE]) if g.flag() else None
        attrs = {"dtype": DTYPE_CODES[dtype] if dtype else -1, "value": draw_number(g, dtype or x.dtype)}
        return g.op("fill_any_like", {"X": x}, attrs, x.shape, dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        is_bool = op.dtype() == "bool" if op.attr("dtype") == -1 else op.attr("dtype") == DTYPE_CODES["bool"]
        return dynamic and (not is_bool or self.trt(">=8.4"))


class FillBatchSizeLike(ShapeRecipe):
    op_types = ("fill_constant_batch_size_like",)

    def apply(self, g: Sketch, x: Value) -> Value:
        given, dtype = [g.integer(1, 4) for _ in range(g.integer(1, 4))], g.choice(ANY_DTYPE)
        source, place = g.integer(0, x.rank - 1), g.integer(0, len(given) - 1)
        shape = [*given[:place], x.shape[source], *given[place + 1 :]]
        given[place] = g.choice([-1, given[place]])
        attrs = {"shape": given, "input_dim_idx": source, "output_dim_idx": place, **draw_filling(g, dtype)}
        return g.op(self.op_type, {"Input": x}, attrs, shape, dtype)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and op.dtype("Input") == "float32" and self.trt(">=7.0")


class FillConstant(ShapeRecipe):
    """The constant is added to the given tensor, since a program and an engine each need an input."""

    op_types = ("fill_constant",)
    ranks = EVERY_RANK

    def apply(self, g: Sketch, x: Value) -> Value:
        attr, tensors = draw_ints(g, x.shape, "ShapeTensor", "ShapeTensorList", is_shape=True)
        value = add_number(g, draw_number(g, x.dtype), x.dtype, g.flag()) if g.rarely() else None
        attrs = {"shape": attr, **draw_filling(g, x.dtype)}
        filled = g.op("fill_constant", {**tensors, "ValueTensor": value}, attrs, x.shape, x.dtype)
        return g.op("logical_xor" if x.dtype == "bool" else "elementwise_add", {"X": x, "Y": filled}, {}, x.shape)

    def options(self, program: ProgramConfig, variant: Variant) -> Mapping[str, Any]:
        """Folded into a weight, the op would never reach the back end."""
        return {"deleted_passes": ["constant_folding_pass"]}

    def converts(self, op: Site, dynamic: bool) -> bool:
        return not op.op.inputs and op.attr("dtype") not in (DTYPE_CODES["bool"], DTYPE_CODES["float64"])

    def conversions(self, program: ProgramConfig, variant: Variant) -> list[bool]:
        user = Site(program, program.ops[-1])
        if user.type == "logical_xor":
            taken = variant.dynamic_shape and self.trt(">=8.4")
        else:
            taken = variant.dynamic_shape or user.rank() >= 2
        return [*super().conversions(program, variant), taken]


class Range(ShapeRecipe):
    op_types = ("range",)
    dtypes = ("int32", "float32", *NUMBERS[4:])

    def first_input(self, g: Sketch) -> Value:
        return add_number(g, g.integer(-4, 4), g.choice(self.dtypes), fed=True)

    def takes(self, x: Value) -> bool:
        """The length of the result depends on values, which are not known for another op's."""
        return False

    def apply(self, g: Sketch, x: Value) -> Value:
        start, count = int(g.inputs[x.name].data[0]), g.dim()
        step = g.choice([1, 2, -1, -3] + [0.5, -0.25] * x.dtype.startswith("float"))
        if step > 0 and x.dtype.startswith("int"):
            end = g.constant([count.derived(int(step), start - g.integer(0, int(step) - 1))], x.dtype)
        else:
            short = g.choice([0, step / 2]) if x.dtype.startswith("float") else g.integer(int(step) + 1, 0)
            end = add_number(g, start + count * step - short, x.dtype, g.flag())
        return g.op("range", {"Start": x, "End": end, "Step": add_number(g, step, x.dtype, g.flag())}, {}, [count])

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and (op.dtype("Start").startswith("int") or self.trt(">=8.4"))
