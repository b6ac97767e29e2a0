"""Faults of the passes that fuse layers over LoD sequences."""

from __future__ import annotations

from autoscan.faults.rewrites import Rewrite, changed
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site

from .. import BOTH, PADDLE_2, PADDLE_3, fault
from ..conditions import after
from .patterns import MISSES_TENSOR, before, is_shared

_LEGACY = "passes onednn"
_USUAL = {"gate_activation": "sigmoid", "cell_activation": "tanh", "candidate_activation": "tanh"}


def _products_before(cell: Site) -> list[Site]:
    return list(before(cell, "mul", through="elementwise_add"))


@fault("lstm gru", _LEGACY, "value", paddle=BOTH, instead=lambda op, check: changed(op, "H0", "C0"))
def recurrent_passes_drop_first_state(op: Site, check: FailedCheck) -> list[Site]:
    """The passes that fuse a product into an lstm or a gru leave out H0 and C0, so every sequence starts from zeros."""
    return _products_before(op) if op.has("H0") else []


@fault("lstm", _LEGACY, "value", paddle=BOTH, instead=lambda op, check: changed(op, **_USUAL))
def lstm_pass_drops_activations(op: Site, check: FailedCheck) -> list[Site]:
    """mul_lstm_fuse_pass does not copy the activations, so the fused op has the default ones."""
    return _products_before(op) if any(op.attr(name, usual) != usual for name, usual in _USUAL.items()) else []


@fault("lstm", "onednn", "error", paddle=BOTH, says="Tensor holds no memory")
def onednn_lstm_writes_only_hidden(op: Site, check: FailedCheck) -> list[Site]:
    """oneDNN's fused lstm gives only Hidden, even where Cell or the product before it is fetched."""
    is_read = op.name("Cell") in check.program.outputs or op.name("Input") in check.program.outputs
    return _products_before(op) if is_read else []


def _pools_before(concat: Site) -> list[Site]:
    """The sums that seqpool_cvm_concat_fuse_pass takes into its op."""
    kept = [cvm for cvm in before(concat, "cvm") if cvm.attr("use_cvm", True)]
    return [pool for cvm in kept for pool in before(cvm, "sequence_pool") if pool.attr("pooltype") == "SUM"]


@fault("concat", _LEGACY, "error", paddle=BOTH, says=r"_Map_base::at|unordered_map::at")
def seqpool_pass_needs_every_slot(op: Site, check: FailedCheck) -> bool:
    """seqpool_cvm_concat_fuse_pass raises where only some inputs of the concat are sums that it can fuse."""
    return 0 < len(_pools_before(op)) < len(op.op.inputs["X"])


@fault("concat", _LEGACY, "error crash", paddle=BOTH, says=f"{MISSES_TENSOR}|SIGSEGV")
def seqpool_pass_drops_shared_slot(op: Site, check: FailedCheck) -> bool:
    """seqpool_cvm_concat_fuse_pass removes the pooled tensors even where something else reads one."""
    return any(is_shared(made) for pool in _pools_before(op) for made in (pool, *after(pool, "cvm")))


def _has_empty_sequence(pool: Site) -> bool:
    tensor = pool.program.inputs.get(pool.name())
    return bool(tensor and tensor.lod and len(set(tensor.lod[-1])) < len(tensor.lod[-1]))


def _unfused(op: Site, check: FailedCheck) -> Rewrite:
    return changed(op, axis=-1)


@fault(
    "concat",
    _LEGACY,
    "value crash",
    paddle=BOTH,
    unpredictable="the row of an empty sequence comes from the next one, or from past the input",
    avoided_by=_unfused,
)
def fused_seqpool_reads_empty_sequence(op: Site, check: FailedCheck) -> list[Site]:
    """The op that seqpool_cvm_concat_fuse_pass makes reads a row for an empty sequence. It should give `pad_value`."""
    return list(filter(_has_empty_sequence, _pools_before(op)))


def _expanded(concat: Site) -> list[Site]:
    return list(before(concat, "sequence_expand")) if any(after(concat, "mul")) else []


@fault("concat", _LEGACY, "error", paddle=PADDLE_2, says="Only support input lod size is 1")
def fused_sequence_expand_needs_lod(op: Site, check: FailedCheck) -> bool:
    """sequence_expand takes rows without a LoD. The op that seq_concat_fc_fuse_pass makes of it refuses them."""
    rows = [check.program.inputs.get(expand.name()) for expand in _expanded(op)]
    return any(tensor is None or not tensor.lod for tensor in rows)


@fault("concat", _LEGACY, "error crash", paddle=PADDLE_2, says=f"{MISSES_TENSOR}|SIGSEGV")
def seq_concat_pass_drops_shared_result(op: Site, check: FailedCheck) -> bool:
    """seq_concat_fc_fuse_pass removes every tensor of its pattern, even one that something else reads."""
    inner = [*_expanded(op), op, *after(op, "mul elementwise_add", through="mul")]
    return bool(_expanded(op)) and any(map(is_shared, inner))


@fault("concat", _LEGACY, "error", paddle=PADDLE_3, says=r"\(fusion_seqexpand_concat_fc\) is not registered")
def seq_concat_pass_makes_retired_op(op: Site, check: FailedCheck) -> bool:
    """seq_concat_fc_fuse_pass still runs, although the op that it makes has been removed."""
    return bool(_expanded(op))
