"""Ops between real numbers and the levels of a few bits. Scale is the real number of the top level."""

import numpy as np

from .activations import half_away
from .arguments import Array, Ints, per_channel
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
    is_test: bool = True,
    InAccum: Array | None = None,
    InState: Array | None = None,
) -> Array:
    """The state is only for training."""
    if only_observer:
        return X.astype(float)
    return X * _scale(X, Scale, ZeroPoint, quant_axis) / _top_level(bit_length, qmin, qmax)


def _levels(x: Array, scale: Array, bit_length: int, round_type: int) -> Array:
    return quantize(x / scale, np.ones(1), np.zeros(1), -1, bit_length, round_type)


def _on_grid(x: Array, scale: Array, bit_length: int, round_type: int) -> Array:
    return _levels(x, scale, bit_length, round_type) * scale / _top_level(bit_length, None, None)


@define("fake_quantize_moving_average_abs_max")
def to_levels(X: Array, InScale: Array, bit_length: int = 8, round_type: int = 1, is_test: bool = False) -> Array:
    require(is_test, "is_test, since training moves the scale")
    return _levels(X, InScale.reshape(()), bit_length, round_type)


@define("fake_quantize_dequantize_moving_average_abs_max")
def to_grid(X: Array, InScale: Array, bit_length: int = 8, round_type: int = 1, is_test: bool = False) -> Array:
    require(is_test, "is_test, since training moves the scale")
    return _on_grid(X, InScale.reshape(()), bit_length, round_type)


@define("fake_quantize_dequantize_abs_max")
def to_own_grid(X: Array, bit_length: int = 8, round_type: int = 1) -> Array:
    return _on_grid(X, np.abs(X).max(), bit_length, round_type)


@define("fake_channel_wise_quantize_dequantize_abs_max")
def to_own_grids(X: Array, quant_axis: int = 0, bit_length: int = 8, round_type: int = 1) -> Array:
    others = tuple(axis for axis in range(X.ndim) if axis != quant_axis)
    return _on_grid(X, np.abs(X).max(others, keepdims=True), bit_length, round_type)


@define("fake_dequantize_max_abs")
def from_levels(X: Array, Scale: Array, max_range: float) -> Array:
    return X * Scale.reshape(()) / max_range


@define("fake_channel_wise_dequantize_max_abs", lists="Scales")
def from_channel_levels(
    X: Array, Scales: list[Array], quant_bits: Ints = (8,), quant_axis: int = 0, x_num_col_dims: int = 1
) -> Array:
    """One scale is a weight's own. Two undo a layer: its weight's for each channel, then its input's."""
    tops = [_top_level(bits, None, None) for bits in quant_bits]
    if len(Scales) == 1:
        return X * per_channel(Scales[0], X, quant_axis) / tops[0]
    return X * per_channel(Scales[0], X, x_num_col_dims) * Scales[1].reshape(()) / (tops[0] * tops[1])
