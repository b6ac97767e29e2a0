"""Faults of the new IR's passes in the body of a loop, which only a model saved by Paddle 3 shows."""

from __future__ import annotations

from autoscan.faults.marks import IN_PLACE, has_mark, unmarked
from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from ..conditions import is_folded


def as_plain_op(op: Site, check: FailedCheck) -> Rewrite:
    """The copy has no blocks, and so is free of their faults as it is."""
    return replaced(op, unmarked(op.op))


@fault(
    "",
    "pir pir-onednn",
    "value timeout",
    paddle=PADDLE_3,
    is_native=True,
    unpredictable="the op runs once, as the predictor is built, and a loop that waits for it never ends",
    avoided_by=as_plain_op,
)
def pir_folds_counter_of_loop(op: Site, check: FailedCheck) -> bool:
    """constant_folding_pass takes a tensor for a constant although a loop increments it in place. A model with
    `nn.RNN` has such a counter, and hangs."""
    return op.type == "scale" and has_mark(op.op, IN_PLACE) and is_folded(op, op.name())
