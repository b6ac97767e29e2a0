"""Faults of the op that follows a 3-D convolution or a product."""

from __future__ import annotations

import math

from autoscan.faults.rewrites import changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_3, fault
from ..conditions import ONEDNN
from ..passes.patterns import PRODUCTS, before
from .kernels import refusal
from .post_ops import POST_OPS


def _channel_axis(add: Site) -> int:
    return 4 if next(before(add, "conv3d")).attr("data_format", "NCDHW").endswith("C") else 1


@fault(
    "elementwise_add",
    "pir-onednn",
    "value error",
    paddle=PADDLE_3,
    says=refusal("convolution"),
    instead=lambda op, check: changed(op, axis=_channel_axis(op)),
)
def pir_conv3d_bias_pass_takes_any_vector(op: Site, check: FailedCheck) -> list[Site]:
    """conv3d_bias_fuse_pass takes a vector of weights for a bias even where it is added along another axis."""
    convs, slot = list(before(op, "conv3d")), "Y" if op.rank("Y") == 1 else "X"
    if not (convs and op.rank(slot) == 1 and op.is_weight(slot)):
        return []
    axis = op.attr("axis", -1) % 5
    return convs if axis != _channel_axis(op) or op.shape(slot)[0] != op.shape("Out")[axis] else []


@fault(
    "prelu",
    ONEDNN,
    "value",
    paddle=BOTH,
    unpredictable="part of the result is never written",
)
def onednn_prelu_misreads_product(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's prelu with one slope writes only part of its result where its input is a product of rank 1 or 2."""
    is_taken = op.rank() <= 2 and math.prod(op.shape("Alpha")) == 1
    return list(before(op, PRODUCTS, through=f"{POST_OPS} elementwise_add scale")) if is_taken else []
