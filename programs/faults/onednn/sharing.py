"""Faults by which one reader of a oneDNN result spoils it for the others, under Paddle 3's new IR."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from autoscan.faults.rewrites import Rewrite, output_names, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.program.sites import Site, sites

from .. import PADDLE_3, fault
from ..conditions import after
from ..passes.fusions import kept_apart
from ..passes.patterns import equals, renamed
from .kernels import ANY_FAILURE

#: These have no oneDNN kernel for some dtype or form, and have a form that writes over the first operand.
_IN_PLACE = (
    "acos acosh asin asinh atan atanh ceil cos cosh erf floor log reciprocal rsqrt sin sinh square tan silu pow cast "
    "thresholded_relu cumsum scatter set_value where tril_triu elementwise_mod elementwise_floordiv elementwise_pow"
)


def _operand(op: Site) -> str:
    return op.name("X" if op.has("X") else "Input")


def _later(op: Site) -> list[Site]:
    """The ops after it that read its operand."""
    every = list(sites(op.program, layouts=op.layouts))
    following = every[[site.op is op.op for site in every].index(True) + 1 :]
    return [site for site in following if _operand(op) in site.op.input_names]


def _seen_by_later_readers(op: Site, check: FailedCheck) -> Iterator[Rewrite]:
    """They read the op's result in place of its operand."""
    old, new = _operand(op), output_names(op.op, "Out")[0]
    for reader in _later(op):
        yield replaced(reader, replace(reader.op, inputs=renamed(reader.op.inputs, old, new)))


@fault(
    _IN_PLACE,
    "pir-onednn",
    "value",
    paddle=PADDLE_3,
    instead=_seen_by_later_readers,
    unpredictable="the readers share one buffer, in the order that the executor picks",
)
def pir_in_place_op_overwrites_shared_result(op: Site, check: FailedCheck) -> list[Site]:
    """inplace_pass takes the view that a plain op gets of a oneDNN result for a copy, and lets the op write over it
    while other ops have yet to read it."""
    reader, maker = op, op.producer("X" if op.has("X") else "Input")
    if maker and maker.type == "assign" and maker.producer():  # The pass makes a view of a copy too.
        reader, maker = maker, maker.producer()
    others = [other for other in maker.consumers() if other.op is not reader.op] if maker else []
    if not (maker and others) or op.layout(_operand(op)) != op.layout(output_names(op.op, "Out")[0]):
        return []
    return others + [maker] * any(name in check.program.outputs for name in maker.op.output_names)


@fault(
    "squeeze2",
    "pir-onednn",
    ANY_FAILURE,
    paddle=PADDLE_3,
    instead=_seen_by_later_readers,
    unpredictable="a reader can do anything with a tensor of another rank",
    avoided_by=kept_apart,
)
def pir_fused_squeeze_reshapes_its_input(op: Site, check: FailedCheck) -> list[Site]:
    """A transpose with a squeeze2 fused into it drops the axes from its input itself, which others still read."""
    makers = [maker, *equals(maker)] if (maker := op.producer()) else []
    fetched = [each for each in makers if set(each.op.output_names) & set(check.program.outputs)]
    is_shared = op.name() in check.program.outputs or fetched or _later(op)
    return [*fetched, *after(op, "transpose2"), *_later(op)] if is_shared and any(after(op, "transpose2")) else []
