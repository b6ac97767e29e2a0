"""Faults of the passes that run before Paddle-TensorRT makes its engines."""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from autoscan.faults.rewrites import Rewrite, changed, output_names, replaced, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import PADDLE_2, fault
from ..conditions import PLAN, after, folded_inputs, is_folded
from ..geometry import is_channels_last
from .engines import FAILS, MISFIT, RENAMED, SHORT_CONSTANT, at_layer, engine_fault, is_static

#: The ops that trt_support_nhwc_pass turns into NCHW.
_TRANSPOSED = "conv2d pool2d batch_norm prelu bilinear_interp_v2 nearest_interp nearest_interp_v2"

_plan_fault = partial(fault, kinds="error", paddle=PADDLE_2)


@engine_fault(_TRANSPOSED, kinds="shape", says=f"{RENAMED}.*_nchw_to_nhwc'")
def trt_nhwc_pass_renames_output(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass transposes a fetched output back under a new name, and the old name is gone."""
    return is_channels_last(op)


@engine_fault("dropout", kinds="shape", says=RENAMED)
def trt_removed_dropout_renames_output(op: Site, check: FailedCheck) -> bool:
    """simplify_with_basic_ops_pass removes a fetched dropout, and the model's output takes its input's name."""
    is_removed = op.attr("is_test") and op.attr("dropout_implementation") == "upscale_in_train"
    return bool(is_removed) and op.name("Out") in check.program.outputs


def _unquantised(op: Site, check: FailedCheck) -> Rewrite:
    return replaced(op, OpConfig("assign", {"X": [(op.producer() or op).name()]}, {"Out": output_names(op.op, "Out")}))


@engine_fault("dequantize_linear", kinds="shape", says=RENAMED, instead=_unquantised)
def trt_removed_quantisation_renames_output(op: Site, check: FailedCheck) -> bool:
    """A pass removes a fetched pair of quantise and dequantise ops, and the output takes their input's name."""
    return output_names(op.op, "Out")[0] in check.program.outputs


@engine_fault("cast", kinds="value", instead=lambda op, check: skipped(op))
def trt_skips_rounding_to_half(op: Site, check: FailedCheck) -> bool:
    """trt_remove_amp_strategy_op_pass removes a cast from float32 to float16, and with it the rounding."""
    return (op.dtype(), op.dtype("Out")) == ("float32", "float16")


@engine_fault("dequantize_linear", kinds="crash", says=SHORT_CONSTANT)
def trt_static_quantised_filter_loses_axis(op: Site, check: FailedCheck) -> bool:
    """A pass replaces a filter's quantise and dequantise ops with a scale. To take that scale the filter becomes a
    tensor, which with static shapes loses its first axis and no longer fits its values."""
    maker = op.producer()
    if maker is None or maker.type != "quantize_linear" or not maker.is_weight("X"):
        return False
    return is_static(check) and maker.rank() == 4 and maker.shape()[0] > 1


def _turned_sums(op: Site) -> list[Site]:
    """The sums that trt_support_nhwc_pass lets run on an op's NCHW result."""
    return list(after(op, "elementwise_add", through="relu elementwise_add")) if is_channels_last(op) else []


def _summed_channels_first(op: Site, check: FailedCheck) -> list[Rewrite]:
    def transpose(source: str, result: str, axis: list[int]) -> OpConfig:
        return OpConfig("transpose2", {"X": [source]}, {"Out": [result]}, {"axis": axis})

    rewrites = []
    for add in _turned_sums(op):
        out = add.name("Out")
        turned = {slot: f"{out}.{slot}" for slot in ("X", "Y") if not add.is_weight(slot)}
        inputs = add.op.inputs | {slot: [name] for slot, name in turned.items()}
        ops = [transpose(add.name(slot), name, [0, 3, 1, 2]) for slot, name in turned.items()]
        ops += [
            replace(add.op, inputs=inputs, outputs={"Out": [f"{out}.sum"]}),
            transpose(f"{out}.sum", out, [0, 2, 3, 1]),
        ]
        rewrites.append(replaced(add, *ops))
    return rewrites


def _misfit_sums(op: Site) -> list[Site]:
    return [add for add in _turned_sums(op) if any(add.rank(slot) != 4 or add.is_weight(slot) for slot in ("X", "Y"))]


@engine_fault(
    _TRANSPOSED,
    kinds=f"shape value {FAILS}",
    says=rf"{MISFIT}|{at_layer('transpose|elementwise')}|Adding input \S+_nhwc_to_nchw failed",
    instead=_summed_channels_first,
)
def trt_nhwc_pass_forgets_addend(op: Site, check: FailedCheck) -> list[Site]:
    """trt_support_nhwc_pass lets an elementwise_add run on the NCHW result. It leaves a weight along the wrong axis,
    and transposes any other operand as if it had rank 4."""
    return _misfit_sums(op)


@engine_fault("conv2d", kinds="crash", says=r"bias weights has count 1 but \d+ was expected")
def trt_conv_add_pass_takes_short_bias(op: Site, check: FailedCheck) -> bool:
    """conv_elementwise_add_fuse_pass makes a bias of a single element that broadcasts, and the build fails."""
    adds = after(op, "elementwise_add", through="dropout")
    return any(add.shape("Y") == (1,) and add.attr("axis") == 1 and add.shape()[1] > 1 for add in adds)


@_plan_fault("group_norm layer_norm", PLAN, says=r"Operator \((\w*groupnorm_act|trans_layernorm)\) is not registered")
def static_fusion_makes_unknown_op(op: Site, check: FailedCheck) -> bool:
    """The group_norm and trans_layernorm passes make ops that only dynamic engines can run. With static shapes these
    are left to Paddle, which does not know them."""
    is_fused = op.producer() is not None or any(after(op, "silu"))
    return is_static(check) and is_fused


def _fused_sum(norm: Site, check: FailedCheck) -> Site | None:
    """The sum before it, which passes fuse with it into a plugin of dynamic engines."""
    add = norm.producer()
    return add if add is not None and add.type == "elementwise_add" and not is_static(check) else None


@engine_fault("group_norm", kinds="crash", says="GroupnormAct TRT Plugin is fp16 only")
def trt_group_norm_fusion_needs_half(op: Site, check: FailedCheck) -> bool:
    """Passes fuse a sum and the group_norm after it into plugins that abort in an FP32 engine."""
    return _fused_sum(op, check) is not None and check.variant.precision == "fp32"


@engine_fault("group_norm", kinds="crash", says=r"_groupnorm_act \(Output: .*could not find any supported formats")
def trt_group_norm_fusion_takes_short_addend(op: Site, check: FailedCheck) -> bool:
    """Passes fuse a sum and the group_norm after it whatever the addends' ranks. Their plugins want each addend with
    its channels last, which TensorRT cannot give for a matrix or a vector."""
    add = _fused_sum(op, check)
    return add is not None and check.variant.precision != "fp32" and min(add.rank("X"), add.rank("Y")) < 3


@_plan_fault("layer_norm", PLAN, says="The meta data must be valid")
def split_layernorm_needs_known_sizes(op: Site, check: FailedCheck) -> bool:
    """split_layernorm_to_math_ops_pass reshapes Scale to the normalised sizes, and raises where the model declares
    one as -1. It should leave the op alone."""
    return op.producer() is not None


@engine_fault("layer_norm", kinds="value", instead=lambda op, check: changed(op, epsilon=0.0))
def trt_skip_layernorm_drops_epsilon(op: Site, check: FailedCheck) -> bool:
    """A pass fuses a sum and a layer_norm of over 128 features into TensorRT's plugin, which takes no epsilon."""
    add = _fused_sum(op, check)
    if add is None or folded_inputs(add) or add.shape() != add.shape("Y"):
        return False
    return op.shape()[-1] > 128 and 0 < op.attr("epsilon", 1e-5) <= 1e-3


@engine_fault("layer_norm", kinds=FAILS, says=r"Assertion failed: .*inDims0\.d")
def trt_skip_layernorm_does_not_broadcast(op: Site, check: FailedCheck) -> bool:
    """The pass that fuses a sum and a layer_norm compares only the operands' ranks. TensorRT's plugin aborts unless
    their shapes are equal."""
    add = _fused_sum(op, check)
    if add is None or add.rank() != add.rank("Y"):
        return False
    return add.shape() != add.shape("Y") or bool(folded_inputs(add))


@_plan_fault(_TRANSPOSED, "tensorrt-plan", says="operator < elementwise_add > error")
def nhwc_pass_forgets_folded_addend(op: Site, check: FailedCheck) -> bool:
    """Where trt_support_nhwc_pass leaves an addend along the wrong axis of a constant, folding the sum raises."""
    return is_folded(op, op.op.output_names[0]) and bool(_misfit_sums(op))


@_plan_fault(_TRANSPOSED, "tensorrt-plan", says="operator < transpose > error")
def nhwc_pass_transposes_short_constant(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass transposes an addend that ops make from weights as if it had rank 4, and folding raises."""
    addends = [(add, slot) for add in _turned_sums(op) for slot in ("X", "Y") if add.producer(slot)]
    return any(add.rank(slot) < 4 and is_folded(add, add.name(slot)) for add, slot in addends)


@_plan_fault("prelu conv2d", PLAN, says="operator < (prelu|conv2d) > error")
def nhwc_pass_forgets_stored_input(op: Site, check: FailedCheck) -> bool:
    """trt_support_nhwc_pass relabels an op as NCHW but leaves an input that is a weight as it was. Folding the op then
    finds the channels on the wrong axis, and raises."""
    return is_channels_last(op) and op.is_weight("Input" if op.type == "conv2d" else "X")
