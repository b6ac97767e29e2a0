"""Functions of one element."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from .arguments import Array, channel_axis, choose, comparable, converted, number, per_channel
from .arithmetic import whole_power
from .budget import spend
from .registry import define, require


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def half_away(x: Array) -> Array:
    return np.trunc(x + np.copysign(0.5, x))


def nearest_integer(x: Array, paddle: int) -> Array:
    """Convention: Paddle 2 rounds a half away from zero, and Paddle 3 to the even neighbour."""
    return half_away(x) if paddle == 2 else np.rint(x)


def softplus(X: Array, beta: float = 1.0, threshold: float = 20.0) -> Array:
    return np.where(beta * X > threshold, X, np.logaddexp(0, beta * X) / beta)


def erf(X: Array) -> Array:
    spend(10 * X.size)
    return np.vectorize(math.erf, [float])(X)


def elu(X: Array, alpha: float = 1.0) -> Array:
    return np.where(X > 0, X, alpha * np.expm1(X))


def _to_whole(rounding: Callable[[Array], Array], X: Array) -> Array:
    return rounding(X) if X.dtype.kind == "f" else X


def _round(X: Array, paddle: int, decimals: int = 0) -> Array:
    return (nearest_integer(X * 10.0**decimals, paddle) / 10.0**decimals).astype(X.dtype)


def _of_reals(function: Callable[[Array], Array], X: Array) -> Array:
    return function(X.astype(float))


#: These take integers too, and give floats.
_REAL_FUNCTIONS: dict[str, Callable[[Array], Array]] = {
    "acos": np.arccos,
    "acosh": np.arccosh,
    "asin": np.arcsin,
    "asinh": np.arcsinh,
    "atan": np.arctan,
    "atanh": np.arctanh,
    "cos": np.cos,
    "cosh": np.cosh,
    "erf": erf,
    "exp": np.exp,
    "log": np.log,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": sigmoid,
    "sin": np.sin,
    "sinh": np.sinh,
    "sqrt": np.sqrt,
    "tan": np.tan,
    "tanh": np.tanh,
}
for op_type, function in _REAL_FUNCTIONS.items():
    define(op_type)(partial(_of_reals, function))

_FORMULAS: dict[str, Callable[..., Array]] = {
    "abs": lambda X: np.abs(X),
    "bitwise_not": lambda X: ~X,
    "ceil": partial(_to_whole, np.ceil),
    "celu": lambda X, alpha=1.0: np.maximum(comparable(X), 0) + np.minimum(alpha * np.expm1(X / alpha), 0),
    "elu": elu,
    "floor": partial(_to_whole, np.floor),
    "hard_sigmoid": lambda X, slope=0.2, offset=0.5: np.clip(slope * comparable(X) + offset, 0, 1),
    "hard_swish": lambda X, threshold=6.0, scale=6.0, offset=3.0: X * np.clip(X + offset, 0, threshold) / scale,
    "leaky_relu": lambda X, alpha=0.02: np.where(X > 0, X, alpha * X),
    "logical_not": lambda X: X == 0,
    "logsigmoid": lambda X: -np.logaddexp(0, -X),
    "mish": lambda X, threshold=20.0: X * np.tanh(softplus(X, 1.0, threshold)),
    "relu": lambda X: np.maximum(comparable(X), 0),
    "round": _round,
    "selu": lambda X, scale=1.0507009873554805, alpha=1.6732632423543772: scale * elu(X, alpha),
    "sign": lambda X: np.sign(X),
    "silu": lambda X: X * sigmoid(X),
    "softplus": softplus,
    "softsign": lambda X: X / (1 + np.abs(X)),
    "square": lambda X: X * X,
    "stanh": lambda X, scale_a=0.67, scale_b=1.7159: scale_b * np.tanh(scale_a * X),
    "tanh_shrink": lambda X: X - np.tanh(X),
    "thresholded_relu": lambda X, threshold=1.0, value=0.0: np.where(threshold < comparable(X), X, value),
    # Convention: these two no longer declare `threshold` and `beta`, and their documented formulas have neither.
    "relu6": lambda X, threshold=None: np.clip(comparable(X), 0, 6),
    "swish": lambda X, beta=None: X * sigmoid(X),
}
for op_type, formula in _FORMULAS.items():
    define(op_type)(formula)


@define("gelu")
def gelu(X: Array, approximate: bool = False) -> Array:
    if approximate:
        return X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)))
    return X / 2 * (1 + erf(X / math.sqrt(2)))


@define("prelu")
def prelu(X: Array, Alpha: Array, mode: str = "all", data_format: str = "NCHW") -> Array:
    slopes: dict[str, Callable[[], Array | float]] = {
        "all": Alpha.item,
        "channel": lambda: per_channel(Alpha, X, channel_axis(data_format)),
        "element": lambda: Alpha.reshape(X.shape[1:]),
    }
    return np.where(X > 0, X, choose(slopes, mode)() * X)


@define("clip")
def clip(
    X: Array, Min: Array | None = None, Max: Array | None = None, min: float | None = None, max: float | None = None
) -> Array:
    # Convention: the bounds first take the input's dtype, which truncates them for integers.
    bounds = [number(Min, min), number(Max, max)]
    require(None not in bounds, "both bounds")
    low, high = converted(np.array(bounds), X.dtype)
    require(low <= high, "min to be at most max")
    return np.clip(comparable(X), low, high)


@define("pow")
def power(X: Array, FactorTensor: Array | None = None, factor: float = 1.0) -> Array:
    exponent = float(number(FactorTensor, factor))
    if X.dtype.kind == "f":
        return X**exponent
    require(exponent.is_integer(), "a whole exponent for integers")
    return whole_power(X, np.array(exponent).astype(X.dtype))


@define("scale")
def scaled(
    X: Array,
    ScaleTensor: Array | None = None,
    BiasTensor: Array | None = None,
    scale: float = 1.0,
    bias: float = 0.0,
    bias_after_scale: bool = True,
) -> Array:
    # Convention: both numbers first take the input's dtype, which truncates them for integers.
    scale, bias = converted(np.array([number(ScaleTensor, scale), number(BiasTensor, bias)]), X.dtype)
    return X * scale + bias if bias_after_scale else (X + bias) * scale


@define("dropout")
def dropout(
    X: Array,
    is_test: bool = False,
    dropout_prob: float = 0.5,
    dropout_implementation: str = "downgrade_in_infer",
    Seed: Array | None = None,
) -> Array:
    require(is_test, "is_test, since training is random")
    return X * choose({"upscale_in_train": 1, "downgrade_in_infer": 1 - dropout_prob}, dropout_implementation)
