"""Ops that make a tensor, or choose its dtype."""

import math

import numpy as np

from .arguments import DTYPES, Array, Ints, choose, converted, integers, number
from .budget import spend
from .registry import define, require


@define("cast", sets_dtype=True)
def cast(X: Array, in_dtype: int, out_dtype: int) -> Array:
    require(X.dtype == choose(DTYPES, in_dtype), "in_dtype to be the input's")
    return converted(X, choose(DTYPES, out_dtype))


@define("fill_constant", lists="ShapeTensorList", sets_dtype=True)
def fill_constant(
    ValueTensor: Array | None = None,
    ShapeTensor: Array | None = None,
    ShapeTensorList: list[Array] | None = None,
    shape: Ints = (),
    value: float = 0.0,
    str_value: str = "",
    dtype: int = 5,
    force_cpu: bool | None = None,
) -> Array:
    if str_value:  # It is there for the numbers that a float would change.
        value = int(str_value) if str_value.lstrip("-").isdigit() else float(str_value)
    sizes = integers(ShapeTensor, ShapeTensorList, shape)
    spend(math.prod(sizes))
    return np.full(sizes, converted(np.array(number(ValueTensor, value)), choose(DTYPES, dtype)))


@define("fill_constant_batch_size_like", sets_dtype=True)
def fill_batch(
    Input: Array,
    shape: Ints,
    value: float = 0.0,
    str_value: str = "",
    dtype: int = 5,
    input_dim_idx: int = 0,
    output_dim_idx: int = 0,
    force_cpu: bool | None = None,
) -> Array:
    shape = list(shape)
    shape[output_dim_idx] = Input.shape[input_dim_idx]
    return fill_constant(shape=shape, value=value, str_value=str_value, dtype=dtype)


@define("fill_any_like", sets_dtype=True)
def fill_any_like(X: Array, value: float = 0.0, dtype: int = -1) -> Array:
    return np.full(X.shape, converted(np.array(value), choose(DTYPES | {-1: X.dtype}, dtype)))


@define("range", alike="Start End Step")
def steps(Start: Array, End: Array, Step: Array) -> Array:
    spend((End.item() - Start.item()) / Step.item())
    return np.arange(Start.item(), End.item(), Step.item(), dtype=Start.dtype)


@define("one_hot_v2", sets_dtype=True)
def one_hot(
    X: Array, depth_tensor: Array | None = None, depth: int = -1, dtype: int = 5, allow_out_of_range: bool = False
) -> Array:
    depth = number(depth_tensor, depth)
    require(depth > 0, "a depth")
    spend(X.size * depth)
    hot = X[..., None] == np.arange(depth)
    require(allow_out_of_range or hot.any(-1).all(), "indices below the depth")
    return hot.astype(choose(DTYPES, dtype))


@define("shape")
def shape_of(Input: Array) -> Array:
    return np.array(Input.shape, "int32")


@define("size")
def size_of(Input: Array) -> Array:
    return np.array(Input.size, "int64")
