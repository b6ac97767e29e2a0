"""Functions of the matching elements of several tensors."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from .arguments import Array, comparable
from .budget import spend
from .registry import define, require


def _divide(x: Array, y: Array) -> Array:
    """Convention: the quotient of integers is truncated."""
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, _divisor(y))) // y


def _divisor(y: Array) -> Array:
    require(y.dtype.kind == "f" or y.all(), "no integer to be divided by 0")
    return y


def whole_power(x: Array, y: Array) -> Array:
    require((y >= 0).all(), "no negative exponent for integers")
    require((np.abs(x.astype(float) ** y) <= np.iinfo(x.dtype).max).all(), f"a power that {x.dtype} can hold")
    return x**y


_OPERATORS: dict[str, Callable[..., Array]] = {
    "bitwise_and": np.bitwise_and,
    "bitwise_or": np.bitwise_or,
    "bitwise_xor": np.bitwise_xor,
    "elementwise_add": np.add,
    "elementwise_div": _divide,
    "elementwise_floordiv": lambda x, y: x // _divisor(y),
    "elementwise_max": lambda x, y: np.maximum(comparable(x), comparable(y)),
    "elementwise_min": lambda x, y: np.minimum(comparable(x), comparable(y)),
    "elementwise_mod": lambda x, y: x % _divisor(y),
    "elementwise_mul": np.multiply,
    "elementwise_pow": lambda x, y: x**y if x.dtype.kind == "f" else whole_power(x, y),
    "elementwise_sub": np.subtract,
    "equal": np.equal,
    "greater_equal": np.greater_equal,
    "greater_than": np.greater,
    "less_equal": np.less_equal,
    "less_than": np.less,
    "logical_and": np.logical_and,
    "logical_or": np.logical_or,
    "logical_xor": np.logical_xor,
    "not_equal": np.not_equal,
}


def _broadcast(operator: Callable[..., Array], X: Array, Y: Array, axis: int = -1) -> Array:
    """`axis` is where the operand of lower rank starts in the other. With -1 they end together."""
    spare = abs(X.ndim - Y.ndim)
    if axis != -1 and spare:
        require(0 <= axis <= spare, "an axis at which the shorter operand fits")
        ends = (1,) * (spare - axis)
        X, Y = (X, Y.reshape(Y.shape + ends)) if X.ndim > Y.ndim else (X.reshape(X.shape + ends), Y)
    spend(np.broadcast(X, Y).size)
    return operator(X, Y)


for op_type, operator in _OPERATORS.items():
    define(op_type, alike="X Y")(partial(_broadcast, operator))


@define("sum", lists="X", alike="X")
def total(X: list[Array]) -> Array:
    require(len({x.shape for x in X}) == 1, "terms of one shape")
    return reduce(np.add, X)


@define("where", alike="X Y")
def where(Condition: Array, X: Array, Y: Array) -> Array:
    require(Condition.shape == X.shape == Y.shape, "three tensors of one shape")
    return np.where(Condition, X, Y)
