"""Faults of Paddle2ONNX on the forms that saved models have."""

from __future__ import annotations

from autoscan.faults.rewrites import output_names
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import after
from .rewriters import EXPORTED
from .words import wrong_dtype


@fault("fc", EXPORTED, "error", paddle=PADDLE_3, says="Unknown id onednn_op for decompress dialect")
def onnx_fc_is_translated_for_onednn(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR makes a oneDNN op of every fc, and Paddle2ONNX 2 cannot read the model."""
    return True


@fault("dequantize_linear", EXPORTED, "error", paddle=PADDLE_2, says=r"Input \S+ is undefined!")
def onnx_fetched_dequantisation_loses_readers(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 removes a pair of quantise and dequantise ops. Where their result is fetched and also read, it
    leaves the readers with a name that nothing makes."""
    return output_names(op.op, "Out")[0] in check.program.outputs and bool(op.consumers())


@fault("cast", "onnxruntime", "error", paddle=BOTH, says=wrong_dtype("LayerNormalization"))
def onnxruntime_layer_norm_fusion_drops_cast(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses a layer norm that is spelt out together with the cast before it, even one from bool."""
    return not op.dtype().startswith("float") and any(after(op, "reduce_mean"))
