"""Quantising to INT8 and back, alone and around a convolution or a matrix product."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.fills import Fill
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant

from .recipe import Recipe
from .sketch import Sketch, Value

TOP_LEVEL = 127
_PER_TENSOR = -1
#: A scale is the largest magnitude that is kept. These keep every multiple of 0.5 up to 3 exactly.
LOSSLESS_SCALES = (TOP_LEVEL / 32, TOP_LEVEL / 16, TOP_LEVEL / 40)
_SCALES = (3.0, 1.7, 4.3)


def _is_lossless(tensor: TensorConfig) -> bool:
    return tensor.fill is not None and tensor.fill.kind == "halves"


def _scaling(g: Sketch, x: Value, axis: int, scales: Sequence[float]) -> tuple[dict[str, Value], dict[str, Any]]:
    """The inputs and attributes that both ops of a pair share."""
    count = 1 if axis == _PER_TENSOR else x.shape[axis]
    g.pin(count)
    values = {"Scale": [g.choice(scales) for _ in range(count)], "ZeroPoint": [0.0] * count}
    inputs = {slot: g.add(TensorConfig.of(held), fed=False) for slot, held in values.items()}
    return inputs, {"quant_axis": axis, "bit_length": 8, "round_type": g.choice([0, 0, 1])}


def _round_trip(g: Sketch, x: Value, axis: int) -> Value:
    tensor = g.inputs.get(x.name) or g.weights[x.name]
    inputs, attrs = _scaling(g, x, axis, LOSSLESS_SCALES if _is_lossless(tensor) else _SCALES)
    for op_type in ("quantize_linear", "dequantize_linear"):
        x = g.op(op_type, {"X": x, **inputs}, attrs, x.shape)
    return x


class QuantizeLinear(Recipe):
    """A tensor goes to INT8 and back, since an engine cannot end in INT8. Often a layer follows."""

    op_types: tuple[str, ...] = ("quantize_linear",)

    def first_input(self, g: Sketch) -> Value:
        return g.feed(g.shape(g.choice([4, 2, 3])), fill=g.choice(["halves", "halves", "distinct"]))

    def takes(self, x: Value) -> bool:
        """Rounding would turn the last bit of an earlier op's error into a whole step."""
        return False

    def weight(self, g: Sketch, shape: Sequence[int], axis: int) -> Value:
        """As training leaves it: in floats, with a pair of its own."""
        return _round_trip(g, g.weight(shape, fill="halves"), axis)

    def is_alone(self, g: Sketch) -> bool:
        return not g.flag()

    def apply(self, g: Sketch, x: Value) -> Value:
        if self.is_alone(g):
            return _round_trip(g, x, g.choice([_PER_TENSOR, _PER_TENSOR, 1, 0]))
        x, columns, per_channel = _round_trip(g, x, _PER_TENSOR), g.integer(1, 4), not g.rarely()
        if x.rank != 4:
            columns = int(x.shape[-1]) if x.shape[-1] < 8 and g.at_corner(2) else columns
            weight = self.weight(g, [x.shape[-1], columns], 1 if per_channel else _PER_TENSOR)
            return g.op("matmul_v2", {"X": x, "Y": weight}, {}, [*x.shape[:-1], columns])
        padding = g.integer(0, 1)
        weight = self.weight(g, [columns, x.shape[1], *[2 * padding + 1] * 2], 0 if per_channel else _PER_TENSOR)
        shape = [x.shape[0], columns, *x.shape[2:]]
        return g.op("conv2d", {"Input": x, "Filter": weight}, {"paddings": [padding] * 2}, shape)

    def variants(self, program: ProgramConfig, defaults: Sequence[Variant]) -> Iterable[Variant]:
        """INT8 where a target has it. Elsewhere passes remove each pair, which is the same only if it loses nothing."""
        int8 = [replace(variant, precision="int8") for variant in defaults if variant.precision == "fp32"]
        return [*defaults, *int8] if all(map(_is_lossless, program.inputs.values())) else int8

    def options(self, program: ProgramConfig, variant: Variant) -> Mapping[str, Any]:
        return {"explicit_quantization": variant.precision == "int8"}

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        layer, edges = program.ops[-1].type, len(program.inputs) + len(program.outputs)
        is_alone, has_product = layer == "dequantize_linear", layer == "matmul_v2" and variant.dynamic_shape
        if variant.precision != "int8":  # Passes remove every pair, and fold each weight's scales into it.
            return (1, edges) if layer == "conv2d" or has_product else (0, edges + (not is_alone))
        if self.trt("<8.0"):
            return int(has_product), len(program.ops) + edges - has_product
        # The filter is now an op's output. A layer that stays outside leaves an engine for each of its inputs.
        is_whole = is_alone or has_product or (layer == "conv2d" and self.trt(">=8.6"))
        return (1, edges) if is_whole else (2, edges + 1)


class DequantizeLinear(QuantizeLinear):
    op_types = ("dequantize_linear",)

    def weight(self, g: Sketch, shape: Sequence[int], axis: int) -> Value:
        """As deployment leaves it: already in levels, which some tools store as floats."""
        if g.at_corner():
            levels = Fill(seed=g.integer(0, 99), low=-TOP_LEVEL, high=TOP_LEVEL).make(tuple(shape), np.dtype("int8"))
            g.pin(*shape)
            stored = g.add(TensorConfig.of(levels, "float32"), fed=False)
        else:
            stored = g.weight(shape, "int8", low=-TOP_LEVEL, high=TOP_LEVEL)
        inputs, attrs = _scaling(g, stored, axis, (1.0, 0.3, 0.7))
        return g.op("dequantize_linear", {"X": stored, **inputs}, attrs, shape, "float32")

    def is_alone(self, g: Sketch) -> bool:
        return False
