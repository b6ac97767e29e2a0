"""Faults of the passes that turn a quantised program into oneDNN's INT8 kernels."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, changed, computing, replaced, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import BOTH, fault
from ..conditions import after
from ..passes.patterns import before

_DENSE, _CLIPPED = "mul matmul matmul_v2", ".clipped"
_ROUND_TRIPS = (
    "fake_quantize_dequantize_moving_average_abs_max fake_quantize_dequantize_abs_max "
    "fake_channel_wise_quantize_dequantize_abs_max"
)
_QUANTISING = "quantize_linear fake_quantize_moving_average_abs_max"
_DEQUANTISING = f"dequantize_linear fake_dequantize_max_abs fake_channel_wise_dequantize_max_abs {_ROUND_TRIPS}"


def _without_rounding(op: Site, check: FailedCheck) -> list[Rewrite]:
    """The scales of the other ops go into a weight, so that their results stay as they are."""
    maker = op.producer()
    if op.type == "dequantize_linear" and maker and maker.type == "quantize_linear":
        return [skipped(maker), skipped(op)]
    return [skipped(op)] if op.type in _ROUND_TRIPS.split() else []


def _dropped(op: Site, check: FailedCheck) -> Rewrite:
    return skipped(op)


@fault(_DEQUANTISING, "onednn", "shape", paddle=BOTH, says="the outputs are", instead=[_without_rounding, _dropped])
def onednn_int8_pass_renames_output(op: Site, check: FailedCheck) -> bool:
    """The INT8 passes remove a fetched dequantising op, and the model's output takes its input's name.
    Where no weight takes over its scale, that is lost."""
    return check.variant.precision == "int8" and op.op.main_outputs[0] in check.program.outputs


@fault(_QUANTISING, "onednn", "shape", paddle=BOTH, says="the outputs are", instead=_dropped)
def onednn_int8_pass_drops_fetched_quantisation(op: Site, check: FailedCheck) -> bool:
    """The INT8 passes remove a fetched quantising op. The model then gives that op's input, under its name."""
    return onednn_int8_pass_renames_output(op, check)


def _stored_weight(op: Site, check: FailedCheck, dtype: str | None = None) -> np.ndarray | None:
    """The levels that a dequantize_linear reads, under INT8."""
    is_stored = check.variant.precision == "int8" and op.is_weight("X") and dtype in (None, op.dtype())
    return op.values() if is_stored else None


def _bytes_as_levels(op: Site, check: FailedCheck) -> Rewrite:
    levels = op.program.weights[op.name()].data
    return changed(op, X=np.frombuffer(levels.tobytes(), "int8", levels.size).reshape(levels.shape))


@fault("dequantize_linear", "onednn", "value", paddle=BOTH, instead=_bytes_as_levels)
def onednn_int8_reads_float_levels_as_bytes(op: Site, check: FailedCheck) -> bool:
    """Where a weight's levels are stored as float32, the INT8 passes take its first bytes for the levels."""
    return _stored_weight(op, check, "float32") is not None


@fault("dequantize_linear", "onednn", "value", paddle=BOTH, instead=lambda op, check: changed(op, quant_axis=0))
def onednn_int8_scales_square_weight_by_rows(op: Site, check: FailedCheck) -> bool:
    """The INT8 passes guess the axis of a weight's scales from their number, and ignore `quant_axis`. The columns'
    scales of a square weight go to its rows."""
    levels = _stored_weight(op, check)
    return levels is not None and op.attr("quant_axis") == 1 and 1 < len(levels) == levels.shape[1]


def _input_range(op: Site) -> float | None:
    maker = op.producer()
    slot = next((slot for slot in ("Scale", "InScale") if maker and maker.is_weight(slot)), None)
    return float(op.program.weights[maker.name(slot)].data.flat[0]) if maker and slot else None


def _is_int8_fc(op: Site, check: FailedCheck) -> bool:
    has_bias = any(after(op, "elementwise_add", through=_DEQUANTISING))
    return check.variant.precision == "int8" and _input_range(op) is not None and has_bias


def _column_ranges(weight: np.ndarray) -> np.ndarray:
    """As Paddle finds them: from the first elements for the first column, and so on."""
    if weight.ndim != 2:
        raise Unpredicted
    return np.abs(weight).reshape(weight.shape[1], -1).max(1)


def _with_clipped_weight(op: Site, check: FailedCheck) -> list[Rewrite]:
    def clipped(op: Operands) -> np.ndarray:
        return op.array().clip(-(ranges := _column_ranges(op.array())), ranges)

    clip = OpConfig("assign", {"X": [op.name("Y")]}, {"Out": [op.name("Out") + _CLIPPED]})
    product = replace(op.op, inputs=op.op.inputs | {"Y": clip.outputs["Out"]})
    return [replaced(op, clip, product), computing(replace(op, op=clip), clipped)]


@fault(_DENSE, "onednn", "value", paddle=BOTH, instead=_with_clipped_weight)
def onednn_int8_fc_takes_scales_from_wrong_elements(op: Site, check: FailedCheck) -> bool:
    """compute_propagate_scales reads an fc's weight as if each column lay in one piece. A column then gets the range of
    other elements, and is clipped to it."""
    return _is_int8_fc(op, check)


def _lost_in_pairs(top: float, levels: int, op: Operands) -> np.ndarray:
    """A signed input is shifted to be unsigned. Each two neighbouring products are then summed in 16 bits."""
    x, weight = op.array(), op.array("Y")
    steps, shift = _column_ranges(weight) / 127, 128 * (levels == 127)
    if x.shape[-1] != len(weight):
        raise Unpredicted
    unsigned = (np.rint(x * levels / top) + shift).clip(0, 255)
    products = unsigned[..., None] * np.rint(np.nan_to_num(weight / steps)).clip(-128, 127)
    pairs = np.add.reduceat(products, np.arange(0, len(weight), 2), axis=-2)
    return (pairs.clip(-(2**15), 2**15 - 1) - pairs).sum(-2) * steps * top / levels


def _saturating(op: Site, check: FailedCheck) -> list[Rewrite]:
    out, top, clip = op.name("Out"), _input_range(op), op.producer("Y")
    assert top is not None
    levels = 255 if any(before(op, "relu relu6", through="quantize_linear dequantize_linear")) else 127
    weight = clip.name() if clip and op.name("Y").endswith(_CLIPPED) else op.name("Y")
    exact = replace(op.op, outputs={"Out": [f"{out}.exact"]})
    lost = replace(op.op, inputs=op.op.inputs | {"Y": [weight]}, outputs={"Out": [f"{out}.lost"]})
    total = OpConfig("elementwise_add", {"X": [f"{out}.exact"], "Y": [f"{out}.lost"]}, {"Out": [out]})
    return [replaced(op, exact, lost, total), computing(replace(op, op=lost), partial(_lost_in_pairs, top, levels))]


@fault(_DENSE, "onednn", "value", paddle=BOTH, instead=_saturating)
def onednn_int8_fc_saturates(op: Site, check: FailedCheck) -> bool:
    """Without VNNI, oneDNN's INT8 inner product sums pairs of products in 16 bits, where they saturate. Paddle gives it
    weights of the full eight bits."""
    return _is_int8_fc(op, check)
