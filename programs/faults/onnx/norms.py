"""Faults of the export to ONNX in normalisations."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autoscan.faults.rewrites import Operands
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault, geometry
from ..conditions import runs_infer_kernel, uses_batch_statistics
from .rewriters import EXPORTED, actual_like, calculating, defined, giving, within, without
from .words import WRONG_VOLUME, at_node, either, mixed_dtypes, no_broadcast


@giving
def exported_affine_channel(op: Operands) -> np.ndarray:
    return op.array() * op.array("Scale").reshape(1, -1, 1, 1) + op.array("Bias").reshape(1, -1, 1, 1)


@fault(
    "affine_channel",
    EXPORTED,
    "value shape error",
    paddle=PADDLE_2,
    says=no_broadcast("Mul Add"),
    instead=exported_affine_channel,
)
def onnx_affine_channel_assumes_rank_four(op: Site, check: FailedCheck) -> bool:
    """The export reshapes scale and bias to [1, C, 1, 1] whatever the rank of the input."""
    return op.rank() != 4


@fault(
    "batch_norm",
    EXPORTED,
    "value error",
    paddle=BOTH,
    says=at_node("BatchNormalization", "Dimension mismatch|Invalid input|weights has count|kCHANNEL with|[Bb]roadcast"),
    instead=without(data_layout="NCHW"),
)
def onnx_batch_norm_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export normalises over axis 1, also where the channels come last."""
    return geometry.is_channels_last(op) and op.rank() > 2


@fault(
    "batch_norm", EXPORTED, "crash", paddle=PADDLE_2, says="Cannot find input: (?:Scale|Bias) in operator: batch_norm"
)
def onnx_batch_norm_needs_scale_and_bias(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 aborts where Scale or Bias is left out."""
    return not (op.has("Scale") and op.has("Bias"))


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_2, instead=without(use_global_stats=True))
def onnx_batch_norm_ignores_trainable_statistics(op: Site, check: FailedCheck) -> bool:
    """The export normalises by the saved mean and variance, also where Paddle takes the batch's own."""
    return uses_batch_statistics(op)


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_3, side="reference", instead=giving(defined))
def onnx_batch_norm_bias_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Without Scale, plain Paddle also multiplies by Bias. The export is right."""
    return runs_infer_kernel(op) and op.has("Bias") and not op.has("Scale")


@fault("batch_norm", "onnxruntime", "value", paddle=PADDLE_3, side="reference", instead=giving(defined))
def batch_norm_of_one_element_is_wrong_in_paddle(op: Site, check: FailedCheck) -> bool:
    """Where the batch's statistics are those of one element, Paddle copies the input. It should give Bias."""
    channels = op.shape()[-1 if geometry.is_channels_last(op) else min(1, op.rank() - 1)]
    return uses_batch_statistics(op) and math.prod(op.shape()) == channels


def _groups(op: Operands) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance of each element's group. The export groups the flat memory of each sample."""
    x = op.array().astype(float)
    rows = x.reshape(len(x) * op.attr("groups", x.shape[1]), -1)
    mean, variance = (np.repeat(each, rows.shape[1]).reshape(x.shape) for each in (rows.mean(1), rows.var(1)))
    return mean, variance


def _parameters(op: Operands) -> list[Any]:
    """The scale and the bias, as the export spreads them."""
    shape = (-1, *[1] * (2 if op.type == "group_norm" else op.rank() - 2))
    return [op.array(slot).reshape(shape) if op.has(slot) else unit for slot, unit in (("Scale", 1), ("Bias", 0))]


def _normalised(op: Operands, epsilon: float | None = None) -> np.ndarray:
    (mean, variance), (scale, bias) = _groups(op), _parameters(op)
    deviation = np.sqrt(variance + (op.attr("epsilon", 1e-5) if epsilon is None else epsilon))
    return ((op.array() - mean) / deviation * scale + bias).astype(op.dtype())


def _with_lost_digits(op: Operands, predicted: np.ndarray, epsilon: float) -> np.ndarray:
    """The two products that cancel are each rounded to float32. Where they are vast, that leaves 0 or a vast number."""
    mean, variance = _groups(op)
    bound = 2.0**-21 * np.abs(mean / np.sqrt(variance + epsilon) * _parameters(op)[0])
    left = np.abs(actual_like(op, predicted))
    return within(op, predicted, np.where((left == 0) | (left > 1e4), bound, np.minimum(bound, 0.1)))


exported_norm = calculating(_normalised)


@fault(
    "group_norm",
    EXPORTED,
    "value shape error",
    paddle=BOTH,
    says=either(no_broadcast("Mul Add"), WRONG_VOLUME),
    instead=exported_norm,
)
def onnx_group_norm_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export groups along axis 1, also where the channels come last."""
    return geometry.is_channels_last(op) and op.rank() > 2


@fault("group_norm", "onnxruntime", "value", paddle=BOTH, instead=without("Scale", "Bias"))
def onnx_group_norm_drops_lone_parameter(op: Site, check: FailedCheck) -> bool:
    """The export applies Scale and Bias only where it has both."""
    return op.has("Scale") != op.has("Bias")


def _with_stale_epsilon(op: Operands) -> np.ndarray:
    """It is read off the element that lies furthest from its bias."""
    (mean, variance), (scale, bias) = _groups(op), _parameters(op)
    centred = (op.array() - mean) * scale
    moved = actual_like(op, centred) - bias
    if np.isnan(moved).all():
        return _normalised(op, math.nan)
    place = np.nanargmax(np.abs(moved))
    epsilon = (centred.flat[place] / moved.flat[place]) ** 2 - np.broadcast_to(variance, centred.shape).flat[place]
    epsilon = epsilon if moved.flat[place] else math.inf
    return _with_lost_digits(op, _normalised(op, epsilon), epsilon)


@fault(
    "group_norm",
    "onnxruntime",
    "value",
    paddle=PADDLE_3,
    instead=(giving(_with_stale_epsilon), without(epsilon=1e-30), calculating(lambda op: _normalised(op, 0))),
)
def onnx_group_norm_loses_epsilon(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores epsilon as a double, which Paddle2ONNX 2.1 does not read: it writes stale memory instead,
    in every use of the op."""
    return True


@fault(
    "instance_norm group_norm",
    "onnxruntime",
    "value",
    paddle=BOTH,
    instead=giving(lambda op: _with_lost_digits(op, op.result(), op.attr("epsilon", 1e-5))),
)
def onnx_norm_of_flat_group_loses_digits(op: Site, check: FailedCheck) -> bool:
    """ONNX Runtime scales the input and its mean apart and then subtracts, which cancels where the variance is tiny."""
    groups, values = op.shape()[0] * op.attr("groups", op.shape()[1]), op.values()
    rows = None if values is None or values.size % groups else values.reshape(groups, -1)
    return rows is None or bool((rows.var(1) < 1e-3 * rows.mean(1) ** 2).any())


@fault(
    "instance_norm",
    EXPORTED,
    "error",
    paddle=BOTH,
    says="number of dimensions is less than 3|Input to normalization should be at least 3D",
)
def onnx_instance_norm_of_matrix(op: Site, check: FailedCheck) -> bool:
    """ONNX's InstanceNormalization takes no input of rank 2, and the export hands it one."""
    return op.rank() == 2


@fault(
    "layer_norm",
    "onnxruntime",
    "error",
    paddle=BOTH,
    says=r"bias must match X.shape|Size of X.shape.*must match|Last dimension of (?:gamma|beta) and input",
)
def onnx_layer_norm_keeps_flat_parameters(op: Site, check: FailedCheck) -> bool:
    """From opset 17 the export does not reshape Scale and Bias to the normalised axes."""
    is_flat = (op.has("Scale") or op.has("Bias")) and op.attr("begin_norm_axis", 1) < op.rank() - 1
    return is_flat and (check.variant.opset or 0) >= 17


@fault("layer_norm", "onnxruntime", "error", paddle=BOTH, says=mixed_dtypes("LayerNormalization"))
def onnx_layer_norm_of_doubles_mixes_types(op: Site, check: FailedCheck) -> bool:
    """From opset 17 the export stands in for a missing Scale with float32 ones, whatever the input's dtype."""
    return not op.has("Scale") and op.dtype() != "float32" and (check.variant.opset or 0) >= 17


@fault(
    "instance_norm group_norm",
    "tensorrt-onnx",
    "error",
    paddle=BOTH,
    says="within given the first two dimensions must be > 1",
)
def rtx_norm_of_one_element(op: Site, check: FailedCheck) -> bool:
    """TensorRT-RTX parses a normalisation over a single element, and then refuses to build it."""
    return math.prod(op.shape()[1:]) <= op.attr("groups", op.shape()[1])


def _within_single_precision(op: Operands) -> np.ndarray:
    x, axes = op.array(), tuple(range(op.attr("begin_norm_axis", 1), op.rank()))
    scale = np.abs(op.array("Scale")).max() if op.has("Scale") else 1
    deviation = np.sqrt(x.var(axes, keepdims=True) + op.attr("epsilon", 1e-5))
    return within(op, op.result(), 2.0**-21 * scale * np.abs(x).max(axes, keepdims=True) / deviation)


@fault("layer_norm", "onnxruntime openvino", "value", paddle=PADDLE_3, instead=giving(_within_single_precision))
def layer_norm_of_doubles_loses_digits(op: Site, check: FailedCheck) -> bool:
    """Both compute a float64 layer norm in float32, which shows in a row of nearly equal elements."""
    return op.dtype() == "float64"
