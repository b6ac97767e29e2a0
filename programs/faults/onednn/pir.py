"""Faults of the oneDNN passes of Paddle 3's new IR, where the legacy passes have none or another."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import takewhile

import numpy as np

from autoscan.faults.prediction import Unpredicted
from autoscan.faults.rewrites import Operands, Rewrite, afterwards, changed, output_names, replaced, skipped
from autoscan.faults.rule import FailedCheck
from autoscan.program.config import OpConfig
from autoscan.program.sites import Site, sites

from .. import PADDLE_3, fault
from ..conditions import after, is_after_first_run, is_folded, uses_batch_statistics
from ..norms import factors_of, folded_into
from ..passes.fusions import kept_apart
from ..passes.patterns import CONVS, MISALIGNED, PRODUCTS, before, convs_before, equals, is_shared, renamed
from .fusions import added_in_kernel, matmul_add_pass_ignores_broadcast
from .kernels import (
    refusal,
)
from .post_ops import POST_OPS


@fault("concat", "pir-onednn", "error", paddle=PADDLE_3, says=r"drr attr \[fuse_activation\] is not found")
def pir_concat_pass_meets_second_activation(op: Site, check: FailedCheck) -> bool:
    """conv_concat_activation's pass raises on convolutions that already have an activation fused into them."""
    return any(before(op, CONVS, through=f"{POST_OPS} elementwise_add")) and any(after(op, POST_OPS))


@fault("batch_norm", "pir-onednn", "error crash", paddle=PADDLE_3, says="Only support paddle::dialect::DenseTensorType")
def pir_conv_bn_pass_needs_scale_and_bias(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes use a batch_norm's Scale and Bias even where these optional inputs are absent."""
    return [] if op.has("Scale") and op.has("Bias") else convs_before(op)


@fault(
    "batch_norm",
    "pir-onednn",
    "value",
    paddle=PADDLE_3,
    unpredictable="the folded weights are read from freed memory",
    avoided_by=kept_apart,
)
def pir_conv_bn_pass_folds_feeds(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes fold in parameters that are fed. The kernel caches the first run's filter and bias, or only
    where they were, so later runs go wrong."""
    is_fed = not all(is_folded(op, op.name(slot)) for slot in ("Scale", "Bias", "Mean", "Variance") if op.has(slot))
    return convs_before(op) if is_fed and is_after_first_run(check) else []


def _with_factors_on_inputs(op: Site, check: FailedCheck) -> list[Rewrite]:
    """With as many channels in as out the shapes fit, and each factor scales an input."""
    conv = next(before(op, "conv2d_transpose"), None)
    if conv is None:
        raise Unpredicted
    return folded_into(conv, op, factors_of(op))


@fault("batch_norm", "pir-onednn", "error value", paddle=PADDLE_3, says=MISALIGNED, instead=_with_factors_on_inputs)
def pir_transposed_conv_bn_pass_ignores_groups(op: Site, check: FailedCheck) -> list[Site]:
    """conv2d_transpose_bn's pass scales the filter as if it had one slice for each output channel, in one group."""
    return [conv for conv in convs_before(op) if conv.type == "conv2d_transpose" and conv.attr("groups", 1) > 1]


@fault(
    "elementwise_add",
    "pir-onednn",
    "shape error",
    paddle=PADDLE_3,
    says=refusal("matmul"),
    instead=added_in_kernel,
)
def pir_matmul_add_pass_ignores_broadcast(op: Site, check: FailedCheck) -> list[Site]:
    """A sum that is fused into a matrix product keeps the product's shape, even where the addend is the larger."""
    return matmul_add_pass_ignores_broadcast(op, check)


def _as_matrix(op: Operands) -> np.ndarray:
    return op.result().reshape(-1, op.result().shape[-1])


@fault("elementwise_add", "pir-onednn", "shape", paddle=PADDLE_3, instead=lambda op, check: afterwards(op, _as_matrix))
def pir_matmul_reshape_add_pass_drops_reshape(op: Site, check: FailedCheck) -> list[Site]:
    """matmul_reshape_add_fuse_pass gives the product's shape, without the reshape between it and the sum.
    The translator makes such a reshape for every `mul` whose result is no matrix."""
    products = [product for reshape in before(op, "reshape2") for product in before(reshape, PRODUCTS)]
    products += [mul for mul in before(op, "mul") if mul.rank("Out") > 2]
    products = [product for product in products if not is_shared(product)]
    return [*products, *(reshape for product in products for reshape in before(product, "reshape2"))]


@fault(
    "batch_norm", "pir-onednn", "value", paddle=PADDLE_3, instead=lambda op, check: changed(op, use_global_stats=True)
)
def pir_conv_bn_pass_ignores_batch_statistics(op: Site, check: FailedCheck) -> list[Site]:
    """The conv_bn passes fold in the running statistics even where the attributes ask for the batch's."""
    return convs_before(op) if uses_batch_statistics(op) else []


#: These stay on oneDNN, which gives each a result of its own.
_NEVER_IN_PLACE = f"{POST_OPS} elementwise_add elementwise_sub elementwise_mul elu exp round scale softmax softplus"


def _in_place_chain(op: Site, never: str) -> list[Site]:
    """The ops that can each write over the result of the one before."""
    name = output_names(op.op, "Out")[0]
    # A loop's variable is written again further on, so an earlier op can read it too.
    later = {id(other) for other in takewhile(lambda other: other is not op.op, reversed(op.program.ops))}
    for reader in reversed(op.consumers()):
        is_fit = id(reader.op) in later and reader.type not in never.split()
        result = op.layouts.get(output_names(reader.op, "Out")[0])
        # In oneDNN a scalar has shape [1].
        if is_fit and result in (op.layout(name), (op.layout(name)[0] or (1,), op.layout(name)[1])):
            return [reader, *_in_place_chain(reader, never)]
    return []


def chain_of_equal(op: Site, never: str = _NEVER_IN_PLACE) -> list[Site]:
    """Its own chain, or that of an op with which it is merged."""
    return next(filter(None, (_in_place_chain(each, never) for each in (op, *equals(op)))), [])


def overwritten(count: int, op: Site, check: FailedCheck) -> Iterator[Rewrite]:
    """Once that many ops of the chain have run, the op's result holds the last one's."""
    chain = chain_of_equal(op, _NEVER_IN_PLACE if check.target == "pir-onednn" else "")
    if len(chain) < count:
        raise Unpredicted
    last, name = chain[count - 1], output_names(op.op, "Out")[0]
    unspoilt = partial(renamed, old=name, new=f"{name}.unspoilt")
    end = [site for site in sites(op.program) if site.op is op.op or site.op is last.op][-1]
    for site in sites(op.program):
        early = replace(site.op, inputs=unspoilt(site.op.inputs), outputs=unspoilt(site.op.outputs))
        if site.op is end.op:
            copy = OpConfig("assign", {"X": output_names(last.op, "Out")}, {"Out": [name]})
            is_scalar = not op.layout(name)[0]
            yield replaced(site, early, replace(copy, type="reshape2", attrs={"shape": []}) if is_scalar else copy)
            return
        if early != site.op:
            yield replaced(site, early)


@fault("", "pir-onednn", "value", paddle=PADDLE_3, instead=[partial(overwritten, count) for count in (1, 2, 3)])
def pir_activation_overwrites_fetched_result(op: Site, check: FailedCheck) -> list[Site]:
    """A oneDNN result is overwritten by an op that runs in place, even where it is fetched, added or stacked later."""
    is_fetched = set(op.op.output_names) & set(check.program.outputs)
    return chain_of_equal(op) if is_fetched or any(after(op, "stack concat sum elementwise_add")) else []


@fault("scale", "pir-onednn", "value", paddle=PADDLE_3, instead=lambda op, check: skipped(op))
def pir_fc_second_scale_replaces_first(op: Site, check: FailedCheck) -> list[Site]:
    """A scale that is fused into an fc overwrites the one that it already has, so the first of two is lost."""
    products = [product for add in before(op, "elementwise_add", "scale") for product in before(add, PRODUCTS)]
    later = list(after(op, "scale"))
    return [*products, *later] if later and any(product.is_weight("Y") for product in products) else []
