"""Ops between real numbers and the levels of a few bits. Scale is the real number of the top level."""

import numpy as np

from .activations import half_away
from .arguments import Array, per_channel
from .registry import define, require


def _top_level(bit_length: int, qmin: int | None, qmax: int | None) -> int:
    top = 2 ** (bit_length - 1) - 1
    require(qmin in (None, -top - 1) and qmax in (None, top), "qmin and qmax to be those of bit_length")
    return top


def _scale(X: Array, Scale: Array, ZeroPoint: Array, quant_axis: int) -> Array:
    require(not ZeroPoint.any() and (Scale > 0).all(), "a zero point of 0 and a positive scale")
    return Scale.reshape(()) if quant_axis < 0 else per_channel(Scale, X, quant_axis)


@define("quantize_linear", outputs="Y")
def quantize(
    X: Array,
    Scale: Array,
    ZeroPoint: Array,
    quant_axis: int = 0,
    bit_length: int = 8,
    round_type: int = 0,
    qmin: int | None = None,
    qmax: int | None = None,
    is_test: bool = True,
    only_observer: bool = False,
) -> Array:
    """`round_type` 0 rounds a half to even. 1 rounds it away from zero, and does not use the lowest level."""
    require(is_test and round_type in (0, 1), "is_test, and a round_type of 0 or 1")
    if only_observer:
        return X
    top = _top_level(bit_length, qmin, qmax)
    levels = X * top / _scale(X, Scale, ZeroPoint, quant_axis)
    return half_away(levels.clip(-top, top)) if round_type else np.rint(levels).clip(-top - 1, top)


@define("dequantize_linear", outputs="Y")
def dequantize(
    X: Array,
    Scale: Array,
    ZeroPoint: Array,
    quant_axis: int = 0,
    bit_length: int = 8,
    round_type: int | None = None,
    qmin: int | None = None,
    qmax: int | None = None,
    only_observer: bool = False,
) -> Array:
    if only_observer:
        return X.astype(float)
    return X * _scale(X, Scale, ZeroPoint, quant_axis) / _top_level(bit_length, qmin, qmax)
