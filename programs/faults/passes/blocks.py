"""Faults of passes that overlook the blocks of control flow."""

from __future__ import annotations

from autoscan.faults.rewrites import changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, fault


@fault(
    "dropout",
    "passes onednn",
    "crash error",
    paddle=BOTH,
    says=r"ConditionalBlock\w*Op::RunImpl|WhileOp::RunImpl|operator < (conditional_block\w*|while) > error",
    avoided_by=lambda op, check: changed(op, dropout_implementation="downgrade_in_infer", dropout_prob=0.0),
)
def removed_dropout_is_still_read_in_a_block(op: Site, check: FailedCheck) -> bool:
    """simplify_with_basic_ops_pass removes a dropout, and the ops inside an `if` or a `while` go on reading it."""
    is_removed = op.attr("is_test") and op.attr("dropout_implementation") == "upscale_in_train"
    return bool(is_removed) and any("sub_block" in reader.op.attrs for reader in op.consumers())
