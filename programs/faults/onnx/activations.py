"""Faults of the export to ONNX in activations."""

from __future__ import annotations

from functools import partial

import numpy as np

from autoscan.faults.rewrites import Operands, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import may_hold
from .rewriters import EXPORTED, actual_like, calculating, without
from .words import no_broadcast, wrong_dtype


@fault("gelu", "onnxruntime", "value", paddle=BOTH, instead=without(approximate=False))
def onnx_gelu_ignores_approximate(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX writes the erf form of gelu where the tanh form was asked for."""
    return op.attr("approximate", False)


@calculating
def _hard_swish_by_attributes(op: Operands) -> np.ndarray:
    return op.array() * np.clip(op.array() + op.attr("offset", 3), 0, op.attr("threshold", 6)) / op.attr("scale", 6)


@fault("hard_swish", "onnxruntime", "value", paddle=PADDLE_2, side="reference", instead=_hard_swish_by_attributes)
def onnx_hard_swish_heeds_attributes(op: Site, check: FailedCheck) -> bool:
    """Paddle's kernel ignores threshold, scale and offset, while the export at opset 14 and later heeds some."""
    is_default = (op.attr("threshold", 6), op.attr("scale", 6), op.attr("offset", 3)) == (6, 6, 3)
    return not is_default and (check.variant.opset or 0) >= 14


@fault(
    "relu6",
    "onnxruntime",
    "value",
    paddle=PADDLE_2,
    side="convention",
    instead=calculating(lambda op: op.array().clip(0, op.attr("threshold"))),
)
def onnx_relu6_heeds_threshold(op: Site, check: FailedCheck) -> bool:
    """Paddle has retired the threshold and always clips at 6. The export still clips at the threshold."""
    return op.attr("threshold", 6) != 6


@fault(
    "swish",
    "onnxruntime",
    "value",
    paddle=PADDLE_2,
    side="convention",
    instead=calculating(lambda op: op.array() / (1 + np.exp(-op.attr("beta") * op.array()))),
)
def onnx_swish_heeds_beta(op: Site, check: FailedCheck) -> bool:
    """Paddle has retired beta, and the export still computes x * sigmoid(beta * x)."""
    return op.attr("beta", 1) != 1


def _with_slope(op: Operands, slope: float) -> np.ndarray:
    return np.where(op.array() < 0, op.array() * slope, op.array())


def _with_stale_slope(op: Operands) -> np.ndarray:
    """It is read off the lowest element that it did not take to infinity."""
    x = op.array()
    actual = actual_like(op, x)
    telling = np.where(np.isfinite(actual) & (x < 0), x, 0)
    place = np.argmin(telling if telling.any() else x)
    return _with_slope(op, actual.flat[place] / x.flat[place])


@fault(
    "leaky_relu",
    "onnxruntime",
    "value",
    paddle=PADDLE_3,
    instead=(calculating(_with_stale_slope), *(calculating(partial(_with_slope, slope=s)) for s in (0, np.nan))),
    avoided_by=lambda op, check: changed(op, "alpha", type="relu"),
)
def onnx_leaky_relu_loses_alpha(op: Site, check: FailedCheck) -> bool:
    """Paddle 3.3 stores alpha as a double, which Paddle2ONNX 2.1 does not read: the slope is stale memory."""
    return may_hold(op, lambda x: x < 0)


@fault("softplus", EXPORTED, "crash", paddle=PADDLE_3, says="Only support softplus with beta == 1.0")
def onnx_softplus_aborts(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 2.1 cannot read beta and threshold as doubles, so it aborts on every use of the op."""
    return True


@calculating
def _log_of_coarse_sigmoid(op: Operands) -> np.ndarray:
    """The sigmoid is within a few steps of float32 at 1/2, and so can be 0 or just below."""
    right = op.result()
    actual = actual_like(op, right)
    is_near = np.abs(np.nan_to_num(np.exp(actual)) - np.exp(right)) < 2.0**-22
    return np.where(is_near & (op.array() < -6), actual, right)


@fault("logsigmoid", "onnxruntime", "value", paddle=BOTH, instead=_log_of_coarse_sigmoid)
def onnx_logsigmoid_loses_the_tail(op: Site, check: FailedCheck) -> bool:
    """It is exported as log(sigmoid(x)), and ONNX Runtime's sigmoid has too few digits near 0 for that."""
    return may_hold(op, lambda x: x < -6)


@fault("thresholded_relu", "onnxruntime", "value", paddle=PADDLE_3, instead=without(value=0.0))
def onnx_thresholded_relu_ignores_value(op: Site, check: FailedCheck) -> bool:
    """The export gives 0 below the threshold instead of the attribute `value`."""
    return op.attr("value", 0) != 0


@fault(
    "round",
    "onnxruntime",
    "value",
    paddle=PADDLE_2,
    side="convention",
    instead=calculating(lambda op: np.rint(op.array())),
)
def onnx_rounds_halves_to_even(op: Site, check: FailedCheck) -> bool:
    """Paddle 2.6 rounds halves away from zero, and ONNX's Round to even."""
    return may_hold(op, lambda x: np.abs(x) % 2 == 0.5)


@fault("round", "onnxruntime", "value", paddle=PADDLE_3, instead=without(decimals=0))
def onnx_round_ignores_decimals(op: Site, check: FailedCheck) -> bool:
    """The export rounds to whole numbers whatever `decimals` says."""
    return op.attr("decimals", 0) != 0


@fault("pow", "onnxruntime", "value", paddle=BOTH, instead=without("FactorTensor"))
def onnx_pow_ignores_factor_tensor(op: Site, check: FailedCheck) -> bool:
    """The export takes the exponent from the attribute, though FactorTensor overrides it."""
    return op.has("FactorTensor")


@calculating
def _sloped_along_axis_one(op: Operands) -> np.ndarray:
    x = op.array()
    return np.where(x < 0, x * op.array("Alpha").reshape(-1, *[1] * (x.ndim - 2)), x)


@fault("prelu", EXPORTED, "value shape error", paddle=BOTH, says=no_broadcast("PRelu"), instead=_sloped_along_axis_one)
def onnx_prelu_ignores_channels_last(op: Site, check: FailedCheck) -> bool:
    """The export spreads the slopes over axis 1, also where the channels come last."""
    return op.attr("mode") == "channel" and op.attr("data_format", "NCHW").endswith("C") and op.rank() > 2


@fault("prelu", EXPORTED, "crash", paddle=BOTH, says="Rank of input should greater than 2 for operator prelu")
def onnx_prelu_aborts_on_low_rank(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX aborts on an input of rank 0 or 1 whose slope has another rank."""
    return op.rank() < 2 and op.rank("Alpha") != op.rank()


@fault("exp log log2 log10 log1p expm1", "onnxruntime", "error", paddle=BOTH, says=wrong_dtype("Exp Log", r"u?int\d+"))
def onnx_float_function_of_integers(op: Site, check: FailedCheck) -> bool:
    """Paddle casts integers to floats first. The export does not, and the model is invalid."""
    return "int" in op.dtype()
