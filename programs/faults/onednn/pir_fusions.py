"""Faults of the new IR's passes that take a chain of ops for one oneDNN kernel, on too little evidence."""

from __future__ import annotations

from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site

from .. import PADDLE_3, fault
from ..conditions import ONEDNN, after, is_after_first_run, is_folded
from ..passes.fusions import behind_barrier, kept_apart
from ..passes.patterns import PRODUCTS, before


def _shuffle_before(last: Site) -> list[Site]:
    """The reshape and the transpose that the pass takes, with this reshape, for a shuffle of channels."""
    return [
        site
        for transpose in before(last, "transpose2")
        for first in before(transpose, "reshape2")
        if (first.rank(), first.rank("Out"), last.rank("Out")) == (4, 5, 4)
        and last.shape("Out")[1] == first.shape("Out")[1] * first.shape("Out")[2]
        for site in (first, transpose)
    ]


def _as_shuffle(op: Site, check: FailedCheck) -> Rewrite:
    first, _ = _shuffle_before(op)
    attrs = {"group": int(first.shape("Out")[1])}
    return replaced(op, OpConfig("shuffle_channel", {"X": [first.name()]}, {"Out": [op.name("Out")]}, attrs))


@fault("reshape2", "pir-onednn", "shape value", paddle=PADDLE_3, instead=_as_shuffle)
def pir_shuffle_pass_ignores_other_axes(op: Site, check: FailedCheck) -> list[Site]:
    """shuffle_channel_detect_pass compares only the channels, and so also takes reshapes that change other axes."""
    chain = _shuffle_before(op)
    return chain if chain and not chain[0].shape() == op.shape("Out") == _merged(chain[0].shape("Out")) else []


def _merged(shape: tuple[int, ...]) -> tuple[int, ...]:
    return shape[0], shape[1] * shape[2], *shape[3:]


@fault(
    "transpose2",
    ONEDNN,
    "value",
    paddle=PADDLE_3,
    unpredictable="the product reads past the end of that operand",
    avoided_by=kept_apart,
)
def fused_transpose_misreads_batch_of_vectors(op: Site, check: FailedCheck) -> list[Site]:
    """With a reshape and a transpose fused into it, the product misreads a batch of single rows or columns whose
    batch axis is the innermost in memory."""
    if op.rank() != 4:
        return []
    first, batch, *matrix = op.shape("Out")
    is_innermost = all(size == 1 for size in op.shape()[op.attr("axis")[1] % 4 + 1 :])
    reshapes, products = list(before(op, "reshape2")), list(after(op, "matmul matmul_v2"))
    is_misread = first == 1 < batch and is_innermost and matrix.count(1) == 1
    return [*reshapes, *products] if reshapes and products and is_misread else []


def _with_product_apart(op: Site, check: FailedCheck) -> Rewrite:
    return behind_barrier(op, next(before(op, PRODUCTS)).name("Out"))


@fault(
    "elementwise_add",
    "pir-onednn",
    "value",
    paddle=PADDLE_3,
    unpredictable="the bias is read from freed memory",
    avoided_by=_with_product_apart,
)
def pir_fc_keeps_address_of_fed_bias(op: Site, check: FailedCheck) -> list[Site]:
    """matmul_add_act_fuse_pass makes an fc's bias of a row that is fed or computed. oneDNN's kernel keeps the address
    that it had in the first run, so later runs go wrong, and with a computed row even that one may."""
    product = next(before(op, PRODUCTS), None)
    if product is None or product.rank("Y") != 2:
        return []
    slot, width = "Y" if op.name() == product.name("Out") else "X", product.shape("Y")[1]
    is_bias = op.shape(slot) in ((width,), (1, width))
    can_move = is_after_first_run(check) or op.producer(slot)
    return [product] if can_move and is_bias and not is_folded(op, op.name(slot)) else []
