"""Functions of one element."""

import math
from collections.abc import Callable

import numpy as np

from .arguments import Array, along, channel_axis, choose, number
from .registry import define, require


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def nearest_integer(x: Array, paddle: int) -> Array:
    """Convention: Paddle 2 rounds a half away from zero, and Paddle 3 to the even neighbour."""
    return np.trunc(x + np.copysign(0.5, x)) if paddle == 2 else np.rint(x)


def softplus(X: Array, beta: float = 1.0, threshold: float = 20.0) -> Array:
    return np.where(beta * X > threshold, X, np.logaddexp(0, beta * X) / beta)


_FORMULAS: dict[str, Callable[..., Array]] = {
    "abs": lambda X: np.abs(X),
    "bitwise_not": lambda X: ~X,
    "exp": lambda X: np.exp(X),
    "hard_sigmoid": lambda X, slope=0.2, offset=0.5: np.clip(slope * X + offset, 0, 1),
    "hard_swish": lambda X, threshold=6.0, scale=6.0, offset=3.0: X * np.clip(X + offset, 0, threshold) / scale,
    "leaky_relu": lambda X, alpha=0.02: np.where(X > 0, X, alpha * X),
    "logical_not": lambda X: X == 0,
    "logsigmoid": lambda X: -np.logaddexp(0, -X),
    "mish": lambda X, threshold=20.0: X * np.tanh(softplus(X, 1.0, threshold)),
    "relu": lambda X: np.maximum(X, 0),
    "round": lambda X, paddle, decimals=0: nearest_integer(X * 10.0**decimals, paddle) / 10.0**decimals,
    "sigmoid": lambda X: sigmoid(X),
    "silu": lambda X: X * sigmoid(X),
    "sin": lambda X: np.sin(X),
    "softplus": softplus,
    "sqrt": lambda X: np.sqrt(X),
    "square": lambda X: X * X,
    "tanh": lambda X: np.tanh(X),
    "thresholded_relu": lambda X, threshold=1.0, value=0.0: np.where(threshold < X, X, value),
    # Convention: these two no longer declare `threshold` and `beta`, and their documented formulas have neither.
    "relu6": lambda X, threshold=None: np.clip(X, 0, 6),
    "swish": lambda X, beta=None: X * sigmoid(X),
}
for op_type, formula in _FORMULAS.items():
    define(op_type)(formula)


@define("gelu")
def gelu(X: Array, approximate: bool = False) -> Array:
    if approximate:
        return X / 2 * (1 + np.tanh(math.sqrt(2 / math.pi) * (X + 0.044715 * X**3)))
    return X / 2 * (1 + np.vectorize(math.erf, [float])(X / math.sqrt(2)))


@define("prelu")
def prelu(X: Array, Alpha: Array, mode: str = "all", data_format: str = "NCHW") -> Array:
    slopes: dict[str, Callable[[], Array | float]] = {
        "all": Alpha.item,
        "channel": lambda: along(Alpha, channel_axis(data_format), X.ndim),
        "element": lambda: Alpha.reshape(X.shape[1:]),
    }
    return np.where(X > 0, X, choose(slopes, mode)() * X)


@define("clip")
def clip(
    X: Array, Min: Array | None = None, Max: Array | None = None, min: float | None = None, max: float | None = None
) -> Array:
    return np.clip(X, number(Min, min), number(Max, max)).astype(X.dtype)


@define("pow")
def power(X: Array, FactorTensor: Array | None = None, factor: float = 1.0) -> Array:
    return (X ** number(FactorTensor, factor)).astype(X.dtype)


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
    scale, bias = np.array([number(ScaleTensor, scale), number(BiasTensor, bias)]).astype(X.dtype)
    return X * scale + bias if bias_after_scale else (X + bias) * scale


@define("dropout")
def dropout(
    X: Array, is_test: bool = False, dropout_prob: float = 0.5, dropout_implementation: str = "downgrade_in_infer"
) -> Array:
    require(is_test, "is_test, since training is random")
    return X * choose({"upscale_in_train": 1, "downgrade_in_infer": 1 - dropout_prob}, dropout_implementation)
