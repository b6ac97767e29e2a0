"""Faults of Paddle2ONNX on the forms that saved models have."""

from __future__ import annotations

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from .rewriters import EXPORTED


@fault("fc", EXPORTED, "error", paddle=PADDLE_3, says="Unknown id onednn_op for decompress dialect")
def onnx_fc_is_translated_for_onednn(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR makes a oneDNN op of every fc, and Paddle2ONNX 2 cannot read the model."""
    return True
