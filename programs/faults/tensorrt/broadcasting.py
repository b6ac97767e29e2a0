"""Faults in how Paddle-TensorRT lines up the operands of an elementwise op."""

from __future__ import annotations

from dataclasses import replace

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from ..conditions import ARITHMETIC, after, folded_inputs, is_folded, may_move
from .engines import FAILS, MISFIT, SHORT_CONSTANT, TWO_WILDCARDS, engine_fault, is_static


def has_implicit_batch(op: Site, check: FailedCheck) -> bool:
    """Whether an engine with static shapes could have the op."""
    ranks = [len(op.layout(name)[0]) for name in op.op.input_names if not is_folded(op, name)]
    return is_static(check) and min(ranks, default=0) >= 2


def _lined_up(op: Site, whole: str = "", is_stored: bool = False) -> Rewrite:
    """The op on operands as the converter shapes them. The one in the slot `whole` has no batch axis to lose."""
    batch = {slot: 1 if slot == whole else int(op.shape(slot)[0]) for slot in ("X", "Y")}
    rest = {slot: [int(size) for size in op.shape(slot)[slot != whole :]] for slot in batch}
    short, long = ("X", "Y") if len(rest["X"]) < len(rest["Y"]) else ("Y", "X")
    missing, axis = len(rest[long]) - len(rest[short]), op.attr("axis", -1)
    left = max((missing + is_stored if axis == -1 else axis) - 1, 0) if missing else 0
    if left > missing:
        raise Unpredicted
    rest[short] = [1] * left + rest[short] + [1] * (missing - left)
    names = {slot: [f"{op.name('Out')}.{slot}"] for slot in batch}
    reshapes = [
        OpConfig("reshape2", {"X": [op.name(slot)]}, {"Out": names[slot]}, {"shape": [batch[slot], *rest[slot]]})
        for slot in batch
    ]
    return replaced(op, *reshapes, replace(op.op, inputs=names, attrs={**op.op.attrs, "axis": -1}))


@engine_fault("bitwise_and bitwise_or", kinds="crash", says=r"x\.nbDims == y\.nbDims")
def trt_bitwise_needs_equal_ranks(op: Site, check: FailedCheck) -> bool:
    """The converter does not broadcast operands of different ranks, and the build fails."""
    return check.variant.dynamic_shape and op.dtype() == "bool" and op.rank() != op.rank("Y")


@engine_fault("equal not_equal", kinds="crash", says=TWO_WILDCARDS)
def trt_equal_reshapes_moving_operand(op: Site, check: FailedCheck) -> bool:
    """To match ranks the converter reshapes with the sizes known at build time, which fails when two are -1."""
    slot = min("X", "Y", key=op.rank)
    moving = sum(map(may_move, op.shape(slot)))
    return check.variant.dynamic_shape and op.rank() != op.rank("Y") and not op.is_weight(slot) and moving > 1


@engine_fault(
    ARITHMETIC,
    kinds=f"value shape {FAILS}",
    says=f"Y is a weight including batch dimension|{MISFIT}",
    instead=lambda op, check: _lined_up(op, "Y", is_stored=True),
)
def trt_static_weight_spans_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes an engine's tensors have no batch axis, so a weight cannot lie along it or before it.
    The teller should leave such an op to Paddle."""
    if not (has_implicit_batch(op, check) and is_folded(op, op.name("Y")) and op.rank("Y")):
        return False
    if op.rank("Y") == op.rank():
        return op.shape("Y")[0] != 1
    return op.rank("Y") > op.rank() or op.attr("axis", -1) == 0


@engine_fault(ARITHMETIC, kinds=f"value shape {FAILS}", says=MISFIT, instead=lambda op, check: _lined_up(op))
def trt_static_operands_of_unequal_rank(op: Site, check: FailedCheck) -> bool:
    """With static shapes each operand's first axis is taken for the batch, even where the shorter one starts at a
    later axis of the other. The teller should leave such an op to Paddle."""
    is_fed = not folded_inputs(op)
    return has_implicit_batch(op, check) and is_fed and op.rank() != op.rank("Y") and op.attr("axis", -1) != 0


def _read_with_batch(op: Site, check: FailedCheck) -> list[Rewrite]:
    return [_lined_up(reader, "Y" if reader.name("Y") == op.name("Out") else "X") for reader in after(op, ARITHMETIC)]


@engine_fault("fill_constant", kinds=f"value shape {FAILS}", says=MISFIT, instead=_read_with_batch)
def trt_constant_keeps_batch(op: Site, check: FailedCheck) -> bool:
    """With static shapes a constant that was not folded keeps its first dimension, which the other tensors lose."""
    return is_static(check) and not op.op.input_names and len(op.attr("shape", [])) > 1


@engine_fault("sum", kinds=FAILS, says=SHORT_CONSTANT)
def trt_static_sum_of_weight(op: Site, check: FailedCheck) -> bool:
    """With static shapes a weight loses its first axis as if that were 1, and no longer fits its values."""
    return has_implicit_batch(op, check) and bool(folded_inputs(op)) and op.shape()[0] > 1


@engine_fault("elementwise_add", kinds="value", unpredictable="the fused kernel reads past the end of the mask")
def trt_product_broadcasts_no_moving_axis(op: Site, check: FailedCheck) -> bool:
    """An attention mask should broadcast along an axis that is 1 in this run only. The engine gives wrong values for
    all but the first place along it."""
    for slot, other in (("X", "Y"), ("Y", "X")):
        maker, pairs = op.producer(other), zip(op.shape(slot)[::-1], op.shape(other)[::-1])
        is_scores = maker is not None and maker.type in ("matmul", "matmul_v2", "scale") and any(after(op, "softmax"))
        if is_scores and op.name(slot) in check.program.inputs:
            return check.variant.dynamic_shape and any(may_move(own) and own == 1 < size for own, size in pairs)
    return False
