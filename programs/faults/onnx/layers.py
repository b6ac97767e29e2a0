"""Faults of the export to ONNX in matrix products, recurrent and quantised layers."""

from __future__ import annotations

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .rewriters import EXPORTED, giving, has_unknown_sizes, reshaped, without
from .words import NEVER_WRITTEN, at_node, mixed_dtypes


def _transposed(op: Site) -> list[str]:
    return [slot for slot in "XY" if op.attr(f"transpose_{slot}") or op.attr(f"trans_{slot.lower()}")]


@fault("matmul matmul_v2", "onnxruntime", "error", paddle=BOTH, says=mixed_dtypes("MatMul Mul"))
def onnx_matmul_of_doubles_mixes_types(op: Site, check: FailedCheck) -> bool:
    """The export casts to float32 only the operand that it transposes, and the model is invalid."""
    return op.dtype() != "float32"


def _without_transposed_vectors(op: Site, check: FailedCheck) -> Rewrite:
    vectors = [slot for slot in "XY" if op.rank(slot) == 1]
    return changed(op, *(name for slot in vectors for name in (f"transpose_{slot}", f"trans_{slot.lower()}")))


@fault(
    "matmul matmul_v2",
    EXPORTED,
    "error crash",
    paddle=BOTH,
    unpredictable="it damages the exporter's heap",
    avoided_by=_without_transposed_vectors,
)
def onnx_matmul_transposes_vector(op: Site, check: FailedCheck) -> bool:
    """Paddle does not transpose a vector. Paddle2ONNX swaps its last two axes, and so writes out of bounds."""
    return any(op.rank(slot) == 1 for slot in _transposed(op))


@fault("matmul", EXPORTED, "shape", paddle=BOTH, instead=reshaped(1))
def onnx_scaled_dot_product_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export multiplies by an alpha of shape [1], so the product of two vectors is not 0-D."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@fault("mul", EXPORTED, "error", paddle=PADDLE_3, says="Only one dimension value of 'shape' in ReshapeOp can be -1")
def onnx_mul_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR reshapes by the declared shapes, which may hold more than one -1."""
    return has_unknown_sizes(op, check) or has_unknown_sizes(op, check, "Y")


@fault("rnn", EXPORTED, "error crash", paddle=BOTH, says=NEVER_WRITTEN)
def onnx_plain_rnn_writes_nothing(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX accepts every mode but converts only LSTM and GRU, so the outputs of the others are missing."""
    return op.attr("mode") not in ("LSTM", "GRU")


@fault("rnn", "onnxruntime", "value", paddle=BOTH, instead=without("SequenceLength"))
def onnx_rnn_ignores_sequence_length(op: Site, check: FailedCheck) -> bool:
    """The export drops SequenceLength, and runs every sequence to the end."""
    return op.has("SequenceLength")


@fault("quantize_linear dequantize_linear", EXPORTED, "crash", paddle=PADDLE_2, says=r"SIGSEGV[\s\S]*Deploy backend is")
def onnx_quantised_model_crashes(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 segfaults as it rewrites a quantised model for ONNX Runtime. Any use of the ops makes one."""
    return True


@giving
def _transposed_in_shape_only(op: Operands) -> np.ndarray:
    x = op.array() if "X" in _transposed(op) else op.array().swapaxes(-1, -2)
    return (x.reshape(x.swapaxes(-1, -2).shape) @ op.array("Y") * op.attr("alpha", 1)).astype(x.dtype)


@fault("matmul matmul_v2", "onnxruntime", "value", paddle=BOTH, instead=_transposed_in_shape_only)
def onnx_fused_transpose_before_vector_is_lost(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses a transpose of X into the product, and then does not apply it where Y is a vector."""
    source = op.producer("X")
    return op.rank("Y") == 1 and ("X" in _transposed(op) or (source is not None and source.type == "transpose2"))


@fault("einsum", "tensorrt-onnx", "error", paddle=PADDLE_2, says=r"strides\[idx\] >= s")
def rtx_einsum_fails_stride_check(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails a check of its own on the strides of a permuted result that has axes of size 1."""
    return any(1 in op.layout(name)[0] for name in op.op.input_names)


@fault(
    "matmul matmul_v2",
    "tensorrt-onnx",
    "error shape",
    paddle=BOTH,
    says=at_node("MatMul", "ONNXTRT_squeezeTensor"),
    instead=giving(lambda op: np.expand_dims(op.result(), -2)[0]),
)
def rtx_vector_times_batch_drops_wrong_axis(op: Site, check: FailedCheck) -> bool:
    """After a vector times a batch of matrices, TensorRT-RTX's parser removes the batch instead of the added axis."""
    return op.rank("X") == 1 and op.rank("Y") > 2


@fault(
    "quantize_linear",
    EXPORTED,
    "dtype error",
    paddle=PADDLE_2,
    says=at_node("QuantizeLinear", "does not match expected type"),
    instead=giving(lambda op: op.result().astype("int8")),
)
def onnx_quantize_gives_bytes(op: Site, check: FailedCheck) -> bool:
    """Paddle keeps the quantised numbers as floats. The export gives int8, which only a dequantisation expects."""
    return op.op.output_names[0] in op.program.outputs or any(c.type != "dequantize_linear" for c in op.consumers())
