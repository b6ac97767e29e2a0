"""Matrix products."""

import math

import numpy as np

from .arguments import Array
from .registry import define


@define("matmul_v2")
def matmul_v2(X: Array, Y: Array, trans_x: bool = False, trans_y: bool = False) -> Array:
    x, y = (m.swapaxes(-1, -2) if turned and m.ndim > 1 else m for m, turned in ((X, trans_x), (Y, trans_y)))
    return x @ y


@define("matmul")
def matmul(X: Array, Y: Array, transpose_X: bool = False, transpose_Y: bool = False, alpha: float = 1.0) -> Array:
    return alpha * matmul_v2(X, Y, transpose_X, transpose_Y)


@define("mul")
def mul(X: Array, Y: Array, x_num_col_dims: int = 1, y_num_col_dims: int = 1) -> Array:
    rows, columns = X.shape[:x_num_col_dims], Y.shape[y_num_col_dims:]
    return (X.reshape(math.prod(rows), -1) @ Y.reshape(-1, math.prod(columns))).reshape(rows + columns)


@define("einsum", lists="Operands")
def einsum(Operands: list[Array], equation: str) -> Array:
    return np.einsum(equation, *Operands)
