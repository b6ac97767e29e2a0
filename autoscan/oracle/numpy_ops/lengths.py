"""Norms, distances and other measures of vectors."""

import numpy as np

from .arguments import Array, Ints
from .registry import define


@define("p_norm")
def p_norm(
    X: Array, porder: float = 2.0, axis: int = -1, epsilon: float = 1e-12, keepdim: bool = False, asvector: bool = False
) -> Array:
    """`epsilon` is for the gradient."""
    if asvector or not X.ndim:
        return np.reshape(np.linalg.norm(X.ravel(), porder), (1,) * X.ndim * keepdim)
    return np.asarray(np.linalg.norm(X, porder, axis, keepdim))


@define("dist", alike="X Y")
def dist(X: Array, Y: Array, p: float = 2.0) -> Array:
    return p_norm(np.asarray(X - Y), p, asvector=True)


@define("dot", alike="X Y")
def dot(X: Array, Y: Array) -> Array:
    return np.asarray((X * Y).sum(-1, X.dtype))


@define("logsumexp")
def logsumexp(X: Array, axis: Ints = (0,), keepdim: bool = False, reduce_all: bool = False) -> Array:
    axes = None if reduce_all or not axis or not X.ndim else tuple(axis)
    return np.asarray(np.logaddexp.reduce(X, axes, keepdims=keepdim))
