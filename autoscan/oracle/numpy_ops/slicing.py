"""Ops that read or write a regular window."""

import numpy as np

from .arguments import DTYPES, choose, integers
from .registry import define, require


def _window(x, axes, starts, ends, steps):
    index = [slice(None)] * x.ndim
    for axis, *bounds in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(*bounds)
    return (*index, ...)


@define("slice", lists="StartsTensorList EndsTensorList")
def plain_slice(
    Input,
    axes,
    StartsTensor=None,
    EndsTensor=None,
    StartsTensorList=None,
    EndsTensorList=None,
    starts=(),
    ends=(),
    decrease_axis=(),
    infer_flags=None,  # A hint for shape inference.
):
    starts, ends = integers(StartsTensor, StartsTensorList, starts), integers(EndsTensor, EndsTensorList, ends)
    return Input[_window(Input, axes, starts, ends, [1] * len(axes))].squeeze(tuple(decrease_axis))


@define("strided_slice", lists="StartsTensorList EndsTensorList StridesTensorList")
def strided_slice(
    Input,
    axes,
    paddle,
    StartsTensor=None,
    EndsTensor=None,
    StridesTensor=None,
    StartsTensorList=None,
    EndsTensorList=None,
    StridesTensorList=None,
    starts=(),
    ends=(),
    strides=(),
    decrease_axis=(),
    infer_flags=None,
):
    starts, ends = integers(StartsTensor, StartsTensorList, starts), integers(EndsTensor, EndsTensorList, ends)
    strides = integers(StridesTensor, StridesTensorList, strides)
    if paddle == 2:  # Convention: going backwards, the end -1 lies past the first element.
        ends = [None if end == -1 and stride < 0 else end for end, stride in zip(ends, strides)]
    out = Input[_window(Input, axes, starts, ends, strides)].squeeze(tuple(decrease_axis))
    return np.atleast_1d(out)  # Convention: unlike slice, it never gives a scalar.


@define("set_value", lists="StartsTensorList EndsTensorList StepsTensorList", sets_dtype=True)
def set_value(
    Input,
    axes,
    ValueTensor=None,
    StartsTensorList=None,
    EndsTensorList=None,
    StepsTensorList=None,
    starts=(),
    ends=(),
    steps=(),
    decrease_axes=(),
    values=(),
    shape=(),
    dtype=5,
):
    require(Input.dtype == choose(DTYPES, dtype), "dtype to be the input's")
    bounds = integers(StartsTensorList, starts), integers(EndsTensorList, ends), integers(StepsTensorList, steps)
    window = Input[_window(Input, axes, *bounds)].squeeze(tuple(decrease_axes))
    window[...] = np.reshape(values, shape) if ValueTensor is None else ValueTensor
    return Input
