"""Faults of Paddle2ONNX that are not bound to one op."""

from __future__ import annotations

import math
import re

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault

#: The targets that load what the exporter writes.
EXPORTED = "onnxruntime tensorrt-onnx"
#: A wrong graph can show as any of these, depending on the sizes and on the ops that follow.
WRONG_GRAPH = "value shape error"


def largest_gap(check: FailedCheck) -> float:
    """How far apart the worst pair of elements is."""
    worst = re.search(r"got (\S+), expected (\S+)", check.failure.message)
    try:
        return abs(float(worst[1]) - float(worst[2])) if worst else math.inf
    except ValueError:  # They are booleans.
        return math.inf


@fault("", EXPORTED, "crash", paddle=BOTH)
def paddle2onnx_aborts_on_a_form_it_lacks(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX has the op but not this form of it, such as NHWC or an axis in a tensor, and aborts the process."""
    words = check.failure.message.partition("after saying:")[2]
    is_refusal = (
        "support" in words or "Cannot convert" in words or "There are unsupported features" in check.failure.log
    )
    return "SIGABRT" in check.failure.message and is_refusal and "pd_op.softplus" not in words


@fault("", EXPORTED, f"{WRONG_GRAPH} dtype crash", paddle=PADDLE_2)
def paddle2onnx_exports_what_it_refused(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 logs that it cannot convert this form of the op, such as NHWC, and then converts it wrongly."""
    return f"[ERROR][Paddle2ONNX] [{op.type}: " in check.failure.log


@fault("transpose", EXPORTED, "error", paddle=PADDLE_3)
def onnx_old_transpose_is_not_translated(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR, which Paddle2ONNX 2 needs, looks for the old transpose's input in a wrong slot."""
    return "not found when parsing op transpose" in check.failure.message


@fault("", EXPORTED, "error", paddle=PADDLE_3)
def onnx_list_of_mixed_ranks_is_not_translated(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR stacks a list of sizes, which fails where some are 0-D and some 1-D."""
    return re.search(r"expected to be equal.*shape = \[1?\], .*shape = \[1?\]", check.failure.message) is not None
