"""Faults of the OpenVINO engine on the forms and the chains of ops that saved models have."""

from __future__ import annotations

import math

from autoscan.faults.rewrites import changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from ..onednn.post_ops import POST_OPS
from ..passes.patterns import CONVS, PRODUCTS, before


@fault("", "openvino", "error", paddle=PADDLE_3, says="Generated graph shouldn't contain cycle")
def openvino_fetched_input_makes_cycle(op: Site, check: FailedCheck) -> bool:
    """Where a model fetches one of its inputs, the engine both reads and makes that tensor, and the pass raises."""
    return any(name in check.program.outputs and name in check.program.inputs for name in op.op.input_names)


@fault("concat", "openvino", "value", paddle=PADDLE_3, unpredictable="the later columns come from stale memory")
def openvino_concat_of_single_columns_is_unwritten(op: Site, check: FailedCheck) -> bool:
    """Under dynamic shapes, a concat along the width that follows a convolution writes only its first input, where
    that has one channel and one column."""
    is_column = op.rank() == 4 and op.attr("axis") in (3, -1) and op.shape()[1] == op.shape()[3] == 1
    return check.variant.dynamic_shape and is_column and any(before(op, CONVS, through=f"{POST_OPS} elementwise_add"))


@fault(
    "p_norm",
    "openvino",
    "shape error",
    paddle=PADDLE_3,
    says="Squeeze operation with dynamic rank",
    instead=lambda op, check: changed(op, asvector=False),
)
def openvino_norm_ignores_asvector(op: Site, check: FailedCheck) -> bool:
    """The converter takes the norm along `axis` even where it is asked for that of all elements. Under
    dynamic shapes it then loses the result's rank."""
    return op.attr("asvector", False)


@fault("elementwise_add", "openvino", "error", paddle=PADDLE_3, says="primitive descriptor for an inner product")
def openvino_dense_layer_refuses_lone_bias(op: Site, check: FailedCheck) -> list[Site]:
    """One number that is added to a product of rank 4 or more, with one row to a sample, is fused as its bias, and the
    CPU plugin then finds no kernel."""
    is_lone = any(op.is_weight(slot) and math.prod(op.shape(slot)) == 1 for slot in ("X", "Y"))
    return list(before(op, PRODUCTS)) if is_lone and op.rank("Out") >= 4 else []
