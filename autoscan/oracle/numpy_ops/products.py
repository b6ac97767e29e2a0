"""Matrix products."""

import math

import numpy as np

from .registry import define


@define("matmul_v2")
def matmul_v2(X, Y, trans_x=False, trans_y=False):
    x, y = (m.swapaxes(-1, -2) if turned and m.ndim > 1 else m for m, turned in ((X, trans_x), (Y, trans_y)))
    return x @ y


@define("matmul")
def matmul(X, Y, transpose_X=False, transpose_Y=False, alpha=1.0):
    return alpha * matmul_v2(X, Y, transpose_X, transpose_Y)


@define("mul")
def mul(X, Y, x_num_col_dims=1, y_num_col_dims=1):
    rows, columns = X.shape[:x_num_col_dims], Y.shape[y_num_col_dims:]
    return (X.reshape(math.prod(rows), -1) @ Y.reshape(-1, math.prod(columns))).reshape(rows + columns)


@define("einsum", lists="Operands")
def einsum(Operands, equation):
    return np.einsum(equation, *Operands)
