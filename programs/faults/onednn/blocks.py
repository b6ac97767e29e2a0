"""Faults of oneDNN with blocks and with ops that write in place, which only a model saved by Paddle 3 shows."""

from __future__ import annotations

from autoscan.faults.marks import EDGE, IN_PLACE, has_mark
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from ..passes.patterns import CONVS, PRODUCTS, is_shared
from ..pir.blocks import as_plain_op
from .post_ops import POST_OPS

#: These take a oneDNN tensor as it is.
_ON_ONEDNN = {
    *f"{POST_OPS} {CONVS} {PRODUCTS} elementwise_add elementwise_sub elementwise_mul elu exp softmax softplus".split()
} - {"hard_sigmoid"}


def _maker(edge: Site) -> Site | None:
    maker = edge.producer()
    return _maker(maker) if maker and has_mark(maker.op, EDGE) else maker


def _may_be_reordered(op: Site) -> bool:
    """Whether it comes from an op whose kernel picks another order for the elements."""
    needed = set(op.op.input_names)
    for earlier in reversed(op.program.ops):
        if needed.intersection(earlier.output_names):
            if "conv" in earlier.type or earlier.type == "transpose2":
                return True
            needed.update(earlier.input_names)
    return False


@fault(
    "",
    "pir-onednn",
    "error crash value",
    paddle=PADDLE_3,
    is_native=True,
    unpredictable="the next kernels get a tensor that is called oneDNN's and has no description of its memory",
    avoided_by=as_plain_op,
)
def pir_block_hands_on_onednn_layout(op: Site, check: FailedCheck) -> bool:
    """A tensor that leaves a block, or enters the next round of a loop, is not converted from oneDNN's layout. A plain
    op that reads it fails, and a convolution's result has its elements in the wrong order."""
    if not (has_mark(op.op, EDGE) and _maker(op) and op.dtype() == "float32"):
        return False
    if check.failure.kind == "value":
        return _may_be_reordered(op)
    return any(not has_mark(reader.op, EDGE) and reader.type not in _ON_ONEDNN for reader in op.consumers())


@fault(
    "set_value",
    "pir-onednn",
    "value",
    paddle=PADDLE_3,
    is_native=True,
    unpredictable="the readers share one buffer, in the order that the executor picks",
    avoided_by=as_plain_op,
)
def pir_item_assignment_reaches_original(op: Site, check: FailedCheck) -> list[Site]:
    """inplace_pass makes the clone of a oneDNN result a view of it, so setting items of the clone changes both."""
    clone = op.producer("Input") if has_mark(op.op, IN_PLACE) else None
    original = clone.producer() if clone and clone.type == "assign" else None
    return [original] if original and is_shared(original) else []
