"""Faults of the export to ONNX in norms, distances and other measures of vectors."""

from __future__ import annotations

import math

import numpy as np

from autoscan.faults.rewrites import Operands
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault
from .rewriters import EXPORTED, giving, reshaped, without


@fault("dist", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_distance_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """A distance is 0-D in Paddle, and the export reshapes it to [1]."""
    return True


@fault("dot", EXPORTED, "shape", paddle=BOTH, instead=giving(lambda op: op.result()[..., None]))
def onnx_dot_keeps_its_axis(op: Site, check: FailedCheck) -> bool:
    """The export sums the products with ONNX's default, which keeps the summed axis."""
    return True


@fault("p_norm", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_norm_of_vector_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export takes the root with an exponent of shape [1], so a 0-D result comes out with that shape."""
    return op.rank("Out") == 0


@fault("logsumexp", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_full_logsumexp_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """Over every axis it is 0-D in Paddle, and the export reshapes it to [1]."""
    return op.rank("Out") == 0


@fault("p_norm", EXPORTED, "shape", paddle=BOTH, instead=without(asvector=False))
def onnx_norm_ignores_asvector(op: Site, check: FailedCheck) -> bool:
    """The export takes the norm along `axis` even where it is asked for that of all elements."""
    return op.attr("asvector", False)


def _by_the_formula(op: Operands) -> np.ndarray:
    x, order = op.array(), np.float64(op.attr("porder"))
    with np.errstate(all="ignore"):
        sums = np.sum(np.abs(x) ** order, op.attr("axis", -1), keepdims=op.attr("keepdim", False))
        return np.atleast_1d(sums ** (1 / order)).astype(x.dtype)


@fault("p_norm", "onnxruntime", "value shape", paddle=BOTH, instead=giving(_by_the_formula))
def onnx_norm_has_no_limit_orders(op: Site, check: FailedCheck) -> bool:
    """The export raises the elements to an order of 0 or infinity too, where Paddle counts them or takes an extreme."""
    return abs(op.attr("porder", 2)) in (0, math.inf)
