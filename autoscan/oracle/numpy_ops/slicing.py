"""Ops that read or write a regular window."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from .arguments import DTYPES, Array, Floats, Ints, choose, integers
from .registry import define, require


def _window(
    x: Array, axes: Ints, starts: Ints, ends: Sequence[int | None], steps: Sequence[int | None]
) -> tuple[Any, ...]:
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        require(index[axis] == slice(None), "each axis to be listed once")
        index[axis] = slice(*bounds)
    return (*index, ...)


@define("slice", lists="StartsTensorList EndsTensorList")
def plain_slice(
    Input: Array,
    axes: Ints,
    StartsTensor: Array | None = None,
    EndsTensor: Array | None = None,
    StartsTensorList: list[Array] | None = None,
    EndsTensorList: list[Array] | None = None,
    starts: Ints = (),
    ends: Ints = (),
    decrease_axis: Ints = (),
    infer_flags: Ints | None = None,  # A hint for shape inference.
) -> Array:
    starts, ends = integers(StartsTensor, StartsTensorList, starts), integers(EndsTensor, EndsTensorList, ends)
    return Input[_window(Input, axes, starts, ends, [1] * len(axes))].squeeze(tuple(decrease_axis))


@define("strided_slice", lists="StartsTensorList EndsTensorList StridesTensorList")
def strided_slice(
    Input: Array,
    axes: Ints,
    paddle: int,
    StartsTensor: Array | None = None,
    EndsTensor: Array | None = None,
    StridesTensor: Array | None = None,
    StartsTensorList: list[Array] | None = None,
    EndsTensorList: list[Array] | None = None,
    StridesTensorList: list[Array] | None = None,
    starts: Ints = (),
    ends: Ints = (),
    strides: Ints = (),
    decrease_axis: Ints = (),
    infer_flags: Ints | None = None,
) -> Array:
    starts, ends = integers(StartsTensor, StartsTensorList, starts), integers(EndsTensor, EndsTensorList, ends)
    strides = integers(StridesTensor, StridesTensorList, strides)
    # Convention: going backwards in Paddle 2, the end -1 lies past the first element.
    stops = [None if paddle == 2 and end == -1 and stride < 0 else end for end, stride in zip(ends, strides)]
    out = Input[_window(Input, axes, starts, stops, strides)].squeeze(tuple(decrease_axis))
    return np.atleast_1d(out)  # Convention: unlike slice, it never gives a scalar.


@define(
    "set_value", lists="StartsTensorList EndsTensorList StepsTensorList", alike="Input ValueTensor", sets_dtype=True
)
def set_value(
    Input: Array,
    axes: Ints,
    ValueTensor: Array | None = None,
    StartsTensorList: list[Array] | None = None,
    EndsTensorList: list[Array] | None = None,
    StepsTensorList: list[Array] | None = None,
    starts: Ints = (),
    ends: Ints = (),
    steps: Ints = (),
    decrease_axes: Ints = (),
    values: Floats = (),
    shape: Ints = (),
    dtype: int = 5,
) -> Array:
    require(Input.dtype == choose(DTYPES, dtype), "dtype to be the input's")
    bounds = integers(StartsTensorList, starts), integers(EndsTensorList, ends), integers(StepsTensorList, steps)
    window = Input[_window(Input, axes, *bounds)].squeeze(tuple(decrease_axes))
    window[...] = np.reshape(values, shape) if ValueTensor is None else ValueTensor
    return Input
