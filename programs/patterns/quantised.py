"""A quantised layer, in the three forms that Paddle's tools have saved.

Passes remove the rounding where INT8 is off. So every value lies on its grid, and both sides compute the same.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from autoscan.program.tensor import TensorConfig

from ..fusions import Graph, matmul
from ..quantisation import LOSSLESS_SCALES, TOP_LEVEL
from ..sketch import Value


def _stored(g: Graph, values: Any) -> Value:
    return g.add(TensorConfig.of(values, "float32"), fed=False)


def _feed(g: Graph) -> Value:
    return g.enlarged(g.feed(g.shape(g.choice([4, 2, 4, 3]), 5), fill="halves"))


def _levels(g: Graph, x: Value) -> tuple[np.ndarray, int]:
    """A weight for a layer on `x`, and the axis of its channels. Each has the top level, and so a scale of its own."""
    columns, axis = g.width(g.integer(1, 4), x.size // 4 + 1), int(x.rank != 4)
    g.pin(summed := x.shape[-1 if axis else 1])
    shape = [columns, summed, *([] if axis else [g.choice([1, 3])] * 2)]
    levels = np.random.default_rng(g.integer(0, 99)).integers(-TOP_LEVEL, TOP_LEVEL, shape)
    levels.reshape(columns, -1)[:, 0] = TOP_LEVEL
    return (levels.T if axis else levels), axis


def _layer(g: Graph, x: Value, weight: Value) -> Value:
    if x.rank != 4:
        return matmul(g, x, weight)
    attrs = {"strides": [1, 1], "paddings": [weight.shape[2] // 2] * 2, "dilations": [1, 1], "groups": 1}
    shape: Sequence[int] = [x.shape[0], weight.shape[0], *x.shape[2:]]
    return g.op("conv2d", {"Input": x, "Filter": weight}, attrs | {"data_format": "NCHW"}, shape)


def _rounded(g: Graph, op_type: str, x: Value, scale: Value) -> Value:
    out, attrs = g.result(x.shape, x.dtype), {"bit_length": 8, "moving_rate": 0.9, "is_test": True}
    g.op_with(op_type, {"X": x, "InScale": scale}, attrs, {"Out": out})
    return out


def frozen(g: Graph) -> Value:
    """The layer multiplies whole numbers, and one op after it undoes both scales."""
    x, scale = _feed(g), _stored(g, [g.choice(LOSSLESS_SCALES)])
    levels, axis = _levels(g, x)
    y = _layer(g, _rounded(g, "fake_quantize_moving_average_abs_max", x, scale), _stored(g, levels))
    g.made.remove(y)  # Its values are thousands of times too large to go on from.
    if axis and g.flag():
        return g.op("fake_dequantize_max_abs", {"X": y, "Scale": scale}, {"max_range": TOP_LEVEL**2 / 0.5}, y.shape)
    scales = _stored(g, [g.choice([1.0, 0.3, 0.7]) for _ in range(levels.shape[axis])])
    attrs = {"quant_bits": [8, 8], "quant_axis": axis, "x_num_col_dims": x.rank - 1 if axis else 1}
    return g.op("fake_channel_wise_dequantize_max_abs", {"X": y, "Scales": [scales, scale]}, attrs, y.shape)


def trained(g: Graph) -> Value:
    """As training leaves it: the input and the weight are each rounded by one op."""
    x, scale = _feed(g), _stored(g, [g.choice(LOSSLESS_SCALES)])
    levels, axis = _levels(g, x)
    kind, attrs = g.choice([("channel_wise_", {"quant_axis": axis}), ("", {})])
    inputs = {"X": _stored(g, levels / 128)}
    weight = g.op(f"fake_{kind}quantize_dequantize_abs_max", inputs, {"bit_length": 8, **attrs}, levels.shape)
    return _layer(g, _rounded(g, "fake_quantize_dequantize_moving_average_abs_max", x, scale), weight)


def linear_pairs(g: Graph) -> Value:
    """With quantize_linear and dequantize_linear, as their own testers draw it."""
    before = len(g.made)
    y = g.use(g.choice(["dequantize_linear", "quantize_linear"]), _feed(g))[0]
    g.made[before + 1 :] = [y]  # What lies between a pair is INT8 in an engine, and cannot be read from outside.
    return y
