"""Faults of Paddle2ONNX that are not bound to one op."""

from __future__ import annotations

import re
from collections.abc import Iterable

import numpy as np

from autoscan.faults.rewrites import Operands, Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from .norms import exported_affine_channel, exported_norm
from .pooling import POOLS, exported_pool
from .resampling import RESIZES, exported_resize
from .rewriters import EXPORTED, first_defined, giving, without


@giving
def _convolved_channels_first(op: Operands) -> np.ndarray:
    """Where the count of channels is not declared, TensorRT infers a shape although the filter does not fit it."""
    x, filters = op.array("Input"), op.shape("Filter")
    channels = filters[0] if "transpose" in op.type else filters[1] * op.attr("groups", 1)
    fitting = x if x.shape[1] == channels else np.full((len(x), channels, *x.shape[2:]), np.nan, x.dtype)
    return first_defined(op, Input=fitting, data_format="NCDHW" if x.ndim == 5 else "NCHW")


_REFUSAL = r".*support|.*Cannot convert|[\s\S]*There are unsupported features"
#: How Paddle2ONNX 1.3 converts the forms that it has refused.
_CONVERTERS = {
    "affine_channel": exported_affine_channel,
    "conv2d depthwise_conv2d conv3d conv2d_transpose depthwise_conv2d_transpose": _convolved_channels_first,
    "group_norm": exported_norm,
    POOLS: exported_pool,
    RESIZES: exported_resize,
    "softplus mish": without("beta", threshold=80.0),
}


def _is_named(op: Site, message: str) -> bool:
    """The exporter may go by the op's name in the new IR, which has no family before it and no version after."""
    stem = re.sub(r"^(?:elementwise|reduce|depthwise)_|_v2$|\d$", "", op.type)
    return re.search(rf"(?:\b|_){re.escape(stem)}(?:\b|_|\d)", message) is not None


@fault(
    "",
    EXPORTED,
    "crash",
    paddle=BOTH,
    says=rf"SIGABRT.*after saying: (?!.*pd_op\.softplus)(?:{_REFUSAL})",
)
def paddle2onnx_aborts_on_a_form_it_lacks(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX has the op but not this form of it, such as NHWC or an axis in a tensor, and aborts the process."""
    words = check.failure.message.partition("after saying:")[2]
    return bool(words) and (_is_named(op, words) or not any(_is_named(other, words) for other in sites(op.program)))


def _converted_regardless(op: Site, check: FailedCheck) -> Rewrite | Iterable[Rewrite]:
    """Most converters only take the channels to come first."""
    for op_types, rewriter in _CONVERTERS.items():
        if op.type in op_types.split():
            return rewriter(op, check)
    layouts = {"NHWC": "NCHW", "NDHWC": "NCDHW"}
    return changed(
        op, **{name: layouts[op.attr(name)] for name in ("data_format", "data_layout") if op.attr(name) in layouts}
    )


@fault(
    "",
    EXPORTED,
    "value shape error crash",
    paddle=PADDLE_2,
    says=r"\[ERROR\]\[Paddle2ONNX\] \[\w+: ",
    instead=_converted_regardless,
)
def paddle2onnx_exports_what_it_refused(op: Site, check: FailedCheck) -> bool:
    """Paddle2ONNX 1.3 logs that it cannot convert this form of the op, such as NHWC, and then converts it wrongly."""
    return f"[ERROR][Paddle2ONNX] [{op.type}: " in check.failure.log


@fault("transpose", EXPORTED, "error", paddle=PADDLE_3, says="Input x not found when parsing op transpose")
def onnx_old_transpose_is_not_translated(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR, which Paddle2ONNX 2 needs, looks for the old transpose's input in a wrong slot.
    Every use of the op fails."""
    return True


@fault("", EXPORTED, "error", paddle=PADDLE_3, says=r"expected to be equal.*shape = \[1?\], .*shape = \[1?\]")
def onnx_list_of_mixed_ranks_is_not_translated(op: Site, check: FailedCheck) -> bool:
    """The translation to the new IR stacks a list of sizes, which fails where some are 0-D and some 1-D."""
    lists = (names for slot, names in op.op.inputs.items() if "tensor" in slot.lower())
    return any({len(op.layout(name)[0]) for name in names} == {0, 1} for names in lists if len(names) > 1)
