"""What the rules of several targets ask about an op."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from autoscan.faults.rewrites import Rewrite, replaced
from autoscan.faults.rule import FailedCheck
from autoscan.oracle.failure import SECOND_RUN
from autoscan.program.dims import Dim
from autoscan.program.sites import Site

PLAN, ONEDNN = "tensorrt-plan tensorrt", "onednn pir-onednn"
ARITHMETIC = " ".join(
    f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "max", "min", "floordiv", "mod", "pow")
)


def may_hold(op: Site, test: Callable[[np.ndarray], Any]) -> bool:
    """Whether an element of X passes the test. Those of an intermediate are not known, and might."""
    values = op.values()
    return values is None or bool(np.any(test(values)))


def after(op: Site, op_types: str, through: str = "") -> Iterator[Site]:
    """The ops of those types that read its result, at once or after ops that a pass can fold away."""
    for reader in op.consumers():
        if reader.op is not op.op and reader.type in op_types.split():
            yield reader
        if reader.op is not op.op and reader.type in through.split():
            yield from after(reader, op_types, through)


def is_folded(op: Site, name: str) -> bool:
    """Whether a tensor is a weight once constants are folded: no feed has a part in it."""
    needed = {name}
    for earlier in reversed(op.program.ops):
        if needed.intersection(earlier.output_names):
            needed.update(earlier.input_names)
    return needed.isdisjoint(op.program.inputs)


def is_after_first_run(check: FailedCheck) -> bool:
    return SECOND_RUN in check.failure.signature or check.failure.run in [run.label for run in check.runs[1:]]


def folded_inputs(op: Site) -> list[str]:
    return [name for name in op.op.input_names if is_folded(op, name)]


def given_integers(op: Site, attr: str, *slots: str) -> list[int]:
    """A list from the first slot that holds it, or else from the attribute. It is empty if an op computes it."""
    for slot in filter(op.has, slots):
        tensors = [op.program.tensors.get(name) for name in op.op.inputs[slot]]
        return [int(value) for tensor in tensors if tensor for value in tensor.data.flat] if all(tensors) else []
    return op.attr(attr, [])


def may_move(size: int) -> bool:
    return not isinstance(size, Dim) or size.name is not None


def shortest_axes(op: Site, check: FailedCheck) -> list[int]:
    """The size of each sliced axis in the smallest run, where one that moves is half as long."""
    sizes = [op.shape("Input")[axis] for axis in op.attr("axes")]
    return [(size + 1) // 2 if check.variant.dynamic_shape and may_move(size) else size for size in sizes]


def uses_batch_statistics(op: Site) -> bool:
    return not op.attr("use_global_stats") and (op.attr("trainable_statistics") or not op.attr("is_test"))


def runs_infer_kernel(op: Site) -> bool:
    return bool(op.attr("is_test")) and not (op.attr("use_global_stats") or op.attr("trainable_statistics"))


def complete(op: Site, check: FailedCheck) -> Rewrite:
    """The op as today's exporter writes it."""
    return replaced(op, replace(op.op, left_out=[]))
