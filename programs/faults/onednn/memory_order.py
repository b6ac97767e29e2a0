"""Faults of the order in which one oneDNN kernel leaves a tensor to the next."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, computing, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site, sites

from ...activations import CURVES
from .. import BOTH, PADDLE_3, fault
from ..conditions import ONEDNN
from ..geometry import is_channels_last
from ..passes.patterns import CONVS, PRODUCTS, before, result_slot
from .kernels import (
    NO_RESHAPE,
    NO_SUBMEMORY,
    refusal,
)
from .post_ops import ELEMENTWISE, FOLDED, POST_OPS

#: The oneDNN kernels that hand on their input's memory order.
_KEEPS_ORDER = f"{POST_OPS} {ELEMENTWISE} {FOLDED} elu exp round softplus prelu softmax pool2d sum"
_WITH_LAYOUT = (
    f"{CONVS} depthwise_conv2d_transpose conv3d conv3d_transpose pool2d pool3d pad3d prelu temporal_shift batch_norm "
    "group_norm affine_channel nearest_interp nearest_interp_v2 bilinear_interp_v2"
)


@fault("stack", ONEDNN, "error", paddle=BOTH, says=f"{NO_RESHAPE}|{refusal('concat')}")
def onednn_stack_refuses_blocked_result(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's stack raises on a convolution's result that lies in blocks of channels. It should reorder it."""
    return list(before(op, CONVS, through=_KEEPS_ORDER))


@fault("slice split", "pir-onednn", "error", paddle=PADDLE_3, says=NO_SUBMEMORY)
def pir_onednn_cannot_cut_blocked_result(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's slice and split raise on a transposed convolution's result, which lies in blocks of channels. They
    should reorder it."""
    return list(before(op, "conv2d_transpose", through=_KEEPS_ORDER))


def _as_stored(block: int | None, op: Operands) -> np.ndarray:
    """The start of an image's memory, with the channels last: all of them, or those of each zero-filled block."""
    x = op.array()
    if x.ndim != 4:
        raise Unpredicted
    block = block or x.shape[1]
    blocks = np.pad(x, [(0, 0), (0, -x.shape[1] % block), (0, 0), (0, 0)]).reshape(len(x), -1, block, *x.shape[2:])
    return np.moveaxis(blocks, 2, -1).ravel()[: x.size].reshape(x.shape)


def _reading_memory(block: int | None, op: Site, check: FailedCheck) -> list[Rewrite]:
    """oneDNN chooses the order by the processor and the sizes."""
    copies = {}
    for slot in ("X", "Y"):
        maker = op.producer(slot)
        if maker and (
            maker.type in CONVS.split()
            or (maker.type in _KEEPS_ORDER.split() and any(before(maker, CONVS, _KEEPS_ORDER)))
        ):
            copies[slot] = OpConfig("assign", {"X": [op.name(slot)]}, {"Out": [f"{op.name('Out')}.{slot}"]})
    product = replace(op.op, inputs=op.op.inputs | {slot: copy.outputs["Out"] for slot, copy in copies.items()})
    misread = [computing(replace(op, op=copy), partial(_as_stored, block)) for copy in copies.values()]
    return [replaced(op, *copies.values(), product), *misread]


@fault(
    PRODUCTS,
    ONEDNN,
    "value error",
    paddle=BOTH,
    says=NO_RESHAPE,
    instead=[partial(_reading_memory, block) for block in (None, 8, 16)],
)
def onednn_matmul_misreads_conv_result(op: Site, check: FailedCheck) -> list[Site]:
    """A oneDNN convolution leaves its result in a memory order of its own, which later ops keep. The matrix
    product reads it as if it were row-major, and should reorder it first."""
    return list(before(op, CONVS, through=_KEEPS_ORDER))


def _with_channels_first(op: Site, check: FailedCheck) -> Rewrite:
    """The same op between two transposes."""
    slot, out_slot = "Input" if op.has("Input") else "X", result_slot(op)
    rank, out = op.rank(slot), op.name(out_slot)
    key = "data_format" if "data_format" in op.op.attrs else "data_layout"
    attrs = op.op.attrs | {key: "NCDHW" if op.attr(key) == "NDHWC" else "NCHW"}
    if rank < 3 or (op.type == "prelu" and op.attr("mode") != "channel"):
        return replaced(op, replace(op.op, attrs=attrs))

    def transpose(source: str, result: str, axis: list[int]) -> OpConfig:
        return OpConfig("transpose2", {"X": [source]}, {"Out": [result], "XShape": [f"{result}.sizes"]}, {"axis": axis})

    inputs, outputs = op.op.inputs | {slot: [f"{out}.x"]}, op.op.outputs | {out_slot: [f"{out}.first"]}
    ops = [transpose(op.name(slot), f"{out}.x", [0, rank - 1, *range(1, rank - 1)])]
    ops += [replace(op.op, inputs=inputs, outputs=outputs, attrs=attrs)]
    return replaced(op, *ops, transpose(f"{out}.first", out, [0, *range(2, rank), 1]))


@fault(
    _WITH_LAYOUT,
    ONEDNN,
    "value shape error crash",
    paddle=BOTH,
    unpredictable="kernels read and write rotated tensors by their unrotated sizes, past their ends too",
    avoided_by=_with_channels_first,
)
def onednn_nhwc_leaks_to_other_ops(op: Site, check: FailedCheck) -> list[Site]:
    """One op's NHWC sets oneDNN's layout for the whole model, and other ops have their tensors rotated as if they
    were NHWC too. The layout should belong to the tensor."""
    others = [other for other in sites(check.program) if other.op is not op.op]
    can_leak = is_channels_last(op) and any(other.type not in CURVES or not other.producer() for other in others)
    return others if can_leak else []


def _rotated(op: Site, check: FailedCheck) -> Rewrite:
    return afterwards(op, lambda op: np.moveaxis(op.result(), 1, -1))


@fault("fc", "pir", "value shape", paddle=PADDLE_3, instead=_rotated)
def pir_nhwc_leaks_to_fc(op: Site, check: FailedCheck) -> list[Site]:
    """The new IR runs an fc on oneDNN even where that is off, and after an NHWC op rotates its result."""
    return [other for other in sites(op.program) if is_channels_last(other)] if op.rank("Input") > 2 else []
