"""Faults of Paddle2ONNX on the forms that saved models have."""

from __future__ import annotations

from autoscan.faults.rewrites import output_names
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import after, complete
from .rewriters import EXPORTED
from .words import at_node, either, mixed_dtypes, wrong_dtype

_NORM = "LayerNormalization"


@fault("fc", EXPORTED, "error", paddle=PADDLE_3, says="Unknown id onednn_op for decompress dialect")
def onnx_fc_is_translated_for_onednn(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR makes a oneDNN op of every fc, and Paddle2ONNX 2 cannot read the model."""
    return True


@fault("dequantize_linear", EXPORTED, "error", paddle=PADDLE_2, says=r"Input \S+ is undefined!")
def onnx_fetched_dequantisation_loses_readers(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 removes a pair of quantise and dequantise ops. Where their result is fetched and also read, it
    leaves the readers with a name that nothing makes."""
    return output_names(op.op, "Out")[0] in check.program.outputs and bool(op.consumers())


@fault("cast", "onnxruntime", "error", paddle=BOTH, says=either(wrong_dtype(_NORM), mixed_dtypes(_NORM)))
def onnxruntime_layer_norm_fusion_drops_cast(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses a layer norm that is spelt out with the cast before it, even one from bool or float64."""
    return op.dtype() != "float32" and any(after(op, "reduce_mean"))


@fault("", EXPORTED, "crash", paddle=PADDLE_2, says="Cannot found attribute", avoided_by=complete)
def paddle2onnx_needs_attribute_that_has_default(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 aborts on an attribute that an older model lacks. Plain Paddle uses its default."""
    return bool(op.op.left_out)


@fault("reshape2", "onnxruntime", "error", paddle=PADDLE_3, says=at_node("Reshape", "must be (a vector|1D tensor)"))
def onnx_reshape_keeps_lone_size_a_scalar(op: Site, check: FailedCheck) -> bool:
    """Where ShapeTensor is one tensor of rank 0, Paddle2ONNX hands it to Reshape, which needs a vector."""
    return len(op.op.inputs.get("ShapeTensor", ())) == 1 and op.rank("ShapeTensor") == 0


@fault("matmul_v2", "onnxruntime", "error", paddle=PADDLE_3, says=at_node("Reshape", "cannot be reshaped"))
def product_declares_moving_batch_as_one(op: Site, check: FailedCheck) -> bool:
    """Where one operand's batch is -1 and the other's is 1, Paddle declares the product's as 1. The export then
    reshapes by that size."""
    batches = zip(op.shape("X")[-3::-1], op.shape("Y")[-3::-1])
    return check.variant.dynamic_shape and any(min(sizes) == 1 < max(sizes) for sizes in batches)
