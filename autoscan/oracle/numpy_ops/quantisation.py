"""Ops between real numbers and the levels of a few bits. Scale is the real number of the top level."""

import numpy as np

from .arguments import Array, along
from .registry import define, require


def _step(X: Array, Scale: Array, ZeroPoint: Array, quant_axis: int, bit_length: int) -> Array:
    require(not ZeroPoint.any(), "a zero point of 0")
    return (Scale.item() if quant_axis == -1 else along(Scale, quant_axis, X.ndim)) / (2 ** (bit_length - 1) - 1)


@define("quantize_linear", outputs="Y")
def quantize(
    X: Array, Scale: Array, ZeroPoint: Array, quant_axis: int = 0, bit_length: int = 8, round_type: int = 0
) -> Array:
    require(round_type == 0, "halves rounded to even")
    levels = np.rint(X / _step(X, Scale, ZeroPoint, quant_axis, bit_length))
    return levels.clip(-(2 ** (bit_length - 1)), 2 ** (bit_length - 1) - 1)


@define("dequantize_linear", outputs="Y")
def dequantize(
    X: Array, Scale: Array, ZeroPoint: Array, quant_axis: int = 0, bit_length: int = 8, round_type: int | None = None
) -> Array:
    return X.astype(float) * _step(X, Scale, ZeroPoint, quant_axis, bit_length)
