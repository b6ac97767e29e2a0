"""Faults of the export to ONNX in matrix products, normalisations and other layers."""

from __future__ import annotations

import math

from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import uses_batch_statistics
from ..geometry import is_channels_last
from ..pir.translation import batch_norm_infer_takes_bias_for_scale
from .export import EXPORTED, WRONG_GRAPH, largest_gap


def _transposed(op: Site) -> list[str]:
    return [slot for slot in "XY" if op.attr(f"transpose_{slot}") or op.attr(f"trans_{slot.lower()}")]


@fault("matmul matmul_v2", "onnxruntime", "error", paddle=BOTH)
def onnx_matmul_of_doubles_mixes_types(op: Site, check: FailedCheck) -> bool:
    """The export casts to float32 only the operand that it transposes, and the model is invalid."""
    return op.dtype() != "float32" and "bound to different types" in check.failure.message


@fault("matmul matmul_v2", EXPORTED, f"{WRONG_GRAPH} crash", paddle=BOTH)
def onnx_matmul_transposes_vector(op: Site, check: FailedCheck) -> bool:
    """Paddle does not transpose a vector. Paddle2ONNX swaps its last two axes, and so writes out of bounds."""
    return any(op.rank(slot) == 1 for slot in _transposed(op))


@fault("matmul", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_scaled_dot_product_is_a_vector(op: Site, check: FailedCheck) -> bool:
    """The export multiplies by an alpha of shape [1], so the product of two vectors is not 0-D."""
    return op.rank("X") == op.rank("Y") == 1 and op.attr("alpha", 1) != 1


@fault("mul", EXPORTED, "error", paddle=PADDLE_3)
def onnx_mul_reshapes_to_unknown_sizes(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR reshapes by the declared shapes, which may hold more than one -1."""
    return check.variant.dynamic_shape and "ReshapeOp" in check.failure.message


@fault("affine_channel", EXPORTED, WRONG_GRAPH, paddle=PADDLE_2)
def onnx_affine_channel_assumes_rank_four(op: Site, check: FailedCheck) -> bool:
    """The export reshapes scale and bias to [1, C, 1, 1] whatever the rank of the input."""
    return op.rank() != 4


@fault("batch_norm", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_batch_norm_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export normalises over axis 1, also where the channels come last."""
    return is_channels_last(op) and op.rank() > 2


@fault("batch_norm", EXPORTED, "crash", paddle=PADDLE_2)
def onnx_batch_norm_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 aborts where Scale or Bias is left out."""
    return not (op.has("Scale") and op.has("Bias")) and "Cannot find input" in check.failure.message


@fault("group_norm", EXPORTED, WRONG_GRAPH, paddle=BOTH)
def onnx_group_norm_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export groups along axis 1, also where the channels come last."""
    return is_channels_last(op) and op.rank() > 2


@fault("group_norm", "onnxruntime", "value", paddle=BOTH)
def onnx_group_norm_drops_lone_parameter(op: Site, check: FailedCheck) -> bool:
    """The export applies Scale and Bias only where it has both."""
    return op.has("Scale") != op.has("Bias")


@fault("instance_norm", EXPORTED, "error", paddle=BOTH)
def onnx_instance_norm_of_matrix(op: Site, check: FailedCheck) -> bool:
    """ONNX's InstanceNormalization takes no input of rank 2, and the export hands it one."""
    return op.rank() == 2


@fault("layer_norm", "onnxruntime", "error", paddle=BOTH)
def onnx_layer_norm_keeps_flat_parameters(op: Site, check: FailedCheck) -> bool:
    """From opset 17 the export does not reshape Scale and Bias to the normalised axes."""
    is_flat = (op.has("Scale") or op.has("Bias")) and op.attr("begin_norm_axis", 1) < op.rank() - 1
    return is_flat and (check.variant.opset or 0) >= 17


@fault("layer_norm", "onnxruntime", "error", paddle=BOTH)
def onnx_layer_norm_of_doubles_mixes_types(op: Site, check: FailedCheck) -> bool:
    """From opset 17 the export stands in for a missing Scale with float32 ones, whatever the input's dtype."""
    return not op.has("Scale") and op.dtype() != "float32" and (check.variant.opset or 0) >= 17


@fault("rnn", EXPORTED, "error crash", paddle=BOTH)
def onnx_plain_rnn_writes_nothing(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX accepts every mode but converts only LSTM and GRU, so the outputs of the others are missing."""
    return op.attr("mode") not in ("LSTM", "GRU")


@fault("rnn", "onnxruntime", "value", paddle=BOTH)
def onnx_rnn_ignores_sequence_length(op: Site, check: FailedCheck) -> bool:
    """The export drops SequenceLength, and runs every sequence to the end."""
    return op.has("SequenceLength")


@fault("quantize_linear dequantize_linear", EXPORTED, "crash", paddle=PADDLE_2)
def onnx_quantised_model_crashes(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 segfaults as it rewrites a quantised model for ONNX Runtime."""
    return "SIGSEGV" in check.failure.message and "Deploy backend is" in check.failure.log


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_2)
def onnx_batch_norm_ignores_trainable_statistics(op: Site, check: FailedCheck) -> bool:
    """The export normalises by the saved mean and variance, also where Paddle takes the batch's own."""
    return (op.attr("trainable_statistics") or not op.attr("is_test")) and not op.attr("use_global_stats")


@fault("instance_norm group_norm", "onnxruntime", "value", paddle=BOTH)
def onnx_norm_of_flat_group_loses_digits(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime scales the input and its mean apart and then subtracts, which cancels where the variance is tiny."""
    groups, values = op.shape()[0] * op.attr("groups", op.shape()[1]), op.values()
    rows = None if values is None else values.reshape(groups, -1)
    return (rows is None or bool((rows.var(1) < 1e-3 * rows.mean(1) ** 2).any())) and largest_gap(check) < 1e-2


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_3, side="reference")
def onnx_batch_norm_bias_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Without Scale, plain Paddle also multiplies by Bias. The export is right."""
    return batch_norm_infer_takes_bias_for_scale(op, check)


@fault("group_norm", "onnxruntime", "value", paddle=PADDLE_3)
def onnx_group_norm_loses_epsilon(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores epsilon as a double, which Paddle2ONNX 2.1 does not read: it writes stale memory instead."""
    return True


@fault("matmul matmul_v2", "onnxruntime", "value", paddle=BOTH)
def onnx_fused_transpose_before_vector_is_lost(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime fuses a transpose of X into the product, and then does not apply it where Y is a vector."""
    source = op.producer("X")
    return op.rank("Y") == 1 and ("X" in _transposed(op) or (source is not None and source.type == "transpose2"))


@fault("einsum", "tensorrt-onnx", "error", paddle=PADDLE_2)
def rtx_einsum_fails_stride_check(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX fails a check of its own on the strides of a permuted result that has axes of size 1."""
    return "strides[idx] >= s" in check.failure.message


@fault("instance_norm group_norm", "tensorrt-onnx", "error", paddle=BOTH)
def rtx_norm_of_one_element(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a normalisation over a single element, and then refuses to build it."""
    return "within given the first two dimensions must be > 1" in check.failure.log


@fault("matmul matmul_v2", "tensorrt-onnx", "error shape", paddle=BOTH)
def rtx_vector_times_batch_drops_wrong_axis(op: Site, check: FailedCheck) -> bool:
    """After a vector times a batch of matrices, TensorRT-RTX's parser removes the batch instead of the added axis."""
    return op.rank("X") == 1 and op.rank("Y") > 2


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_3, side="reference")
def batch_norm_of_one_element_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Where the batch's statistics are those of one element, Paddle copies the input. It should give Bias."""
    channels = op.shape()[-1 if is_channels_last(op) else min(1, op.rank() - 1)]
    return uses_batch_statistics(op) and math.prod(op.shape()) == channels
