"""Functions of the matching elements of several tensors."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from .arguments import Array
from .registry import define, require


def _divide(x: Array, y: Array) -> Array:
    return x / y if x.dtype.kind == "f" else np.trunc(x / y).astype(x.dtype)


_OPERATORS: dict[str, Callable[..., Array]] = {
    "bitwise_and": np.bitwise_and,
    "elementwise_add": np.add,
    "elementwise_div": _divide,
    "elementwise_floordiv": np.floor_divide,
    "elementwise_mod": np.mod,
    "elementwise_mul": np.multiply,
    "elementwise_pow": np.power,
    "elementwise_sub": np.subtract,
    "equal": np.equal,
    "greater_equal": np.greater_equal,
    "greater_than": np.greater,
    "less_equal": np.less_equal,
    "less_than": np.less,
    "not_equal": np.not_equal,
}


def _broadcast(operator: Callable[..., Array], X: Array, Y: Array, axis: int = -1) -> Array:
    """`axis` is where the operand of lower rank starts in the other. With -1 they end together."""
    spare = abs(X.ndim - Y.ndim)
    if axis != -1 and spare:
        require(0 <= axis <= spare, "an axis at which the shorter operand fits")
        ends = (1,) * (spare - axis)
        X, Y = (X, Y.reshape(Y.shape + ends)) if X.ndim > Y.ndim else (X.reshape(X.shape + ends), Y)
    return operator(X, Y)


for op_type, operator in _OPERATORS.items():
    define(op_type)(partial(_broadcast, operator))


@define("sum", lists="X")
def total(X: list[Array]) -> Array:
    return reduce(np.add, X)


@define("where")
def where(Condition: Array, X: Array, Y: Array) -> Array:
    return np.where(Condition, X, Y)
