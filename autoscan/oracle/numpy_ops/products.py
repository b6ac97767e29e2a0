"""Matrix products."""

import math

import numpy as np

from .arguments import Array
from .budget import spend
from .registry import define, require


@define("matmul_v2", alike="X Y")
def matmul_v2(X: Array, Y: Array, trans_x: bool = False, trans_y: bool = False) -> Array:
    x, y = (m.swapaxes(-1, -2) if turned and m.ndim > 1 else m for m, turned in ((X, trans_x), (Y, trans_y)))
    places = math.prod((*np.broadcast_shapes(x.shape[:-2], y.shape[:-2]), *x.shape[-2:-1], *y.shape[1:][-1:]))
    spend(places * (1 + x.shape[-1] / (64 if x.dtype.kind == "f" else 2)))  # Only floats have a fast library.
    return x @ y


@define("bmm", alike="X Y")
def bmm(X: Array, Y: Array) -> Array:
    require(X.ndim == Y.ndim == 3 and len(X) == len(Y), "two batches of as many matrices")
    return matmul_v2(X, Y)


@define("matmul", alike="X Y")
def matmul(X: Array, Y: Array, transpose_X: bool = False, transpose_Y: bool = False, alpha: float = 1.0) -> Array:
    is_turned_vector = (transpose_X and X.ndim == 1) or (transpose_Y and Y.ndim == 1)
    require(X.dtype.kind == "f" and not is_turned_vector, "floats, and no transposed vector")
    return alpha * matmul_v2(X, Y, transpose_X, transpose_Y)


@define("mul", alike="X Y")
def mul(X: Array, Y: Array, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Array:
    rows, columns = X.shape[:x_num_col_dims], Y.shape[y_num_col_dims:]
    return matmul_v2(X.reshape(math.prod(rows), -1), Y.reshape(-1, math.prod(columns))).reshape(rows + columns)


@define("einsum", lists="Operands", alike="Operands")
def einsum(Operands: list[Array], equation: str) -> Array:
    sizes: dict[str | int, int] = {}
    for term, operand in zip(equation.replace(" ", "").partition("->")[0].split(","), Operands, strict=True):
        before, _, after = term.partition("...")
        labels: list[str | int] = [*before, *range(len(before + after) - operand.ndim, 0), *after]
        for label, size in zip(labels, operand.shape):
            sizes[label] = max(size, sizes.get(label, 0))
    spend(math.prod(sizes.values()))
    return np.einsum(equation, *Operands)


@define("fc", alike="Input W")
def fc(
    Input: Array,
    W: Array,
    Bias: Array | None = None,
    in_num_col_dims: int = 1,
    activation_type: str = "",
    padding_weights: bool = False,
) -> Array:
    require(activation_type in ("", "relu") and not padding_weights, "no activation or relu, and plain weights")
    out = mul(Input, W, in_num_col_dims) + (0 if Bias is None else Bias.ravel())
    return np.maximum(out, 0) if activation_type else out
