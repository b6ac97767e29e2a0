"""Comparing what became of a program's ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from autoscan.oracle.failure import Failure
from autoscan.program.check import ExpectedNodes


@dataclass(frozen=True)
class Partition:
    """Which ops went into engines and which were left to Paddle."""

    #: The op types inside each engine.
    engines: list[list[str]]
    #: The op types outside, feed and fetch included.
    others: list[str]
    #: (op type, why) for ops that stayed outside, where the back end gives a reason.
    refusals: list[tuple[str, str]] = field(default_factory=list)
    #: The op types that the partitioner was given, where known.
    given: list[str] | None = None
    #: The tensors that the ops outside make, where known.
    left_outputs: frozenset[str] = frozenset()

    @property
    def counts(self) -> tuple[int, int]:
        return len(self.engines), len(self.others)

    @property
    def left_to_paddle(self) -> list[str]:
        return [op for op in self.others if op not in ("feed", "fetch")]


def compare_nodes(expected: ExpectedNodes, partition: Partition) -> Failure | None:
    if expected == "any":
        return _lost_ops(partition)
    if tuple(expected) == partition.counts:
        return None
    lines = [f"(engine ops, other ops) is {partition.counts}, expected {tuple(expected)}"]
    lines += [f"  in an engine: {', '.join(ops)}" for ops in partition.engines]
    reasons = dict(partition.refusals)
    lines += [
        f"  left to Paddle: {op}" + (f" ({reasons[op]})" if op in reasons else "") for op in partition.left_to_paddle
    ]
    engines = len(partition.engines)
    signature = "other ops" if engines == expected[0] else "more engines" if engines > expected[0] else "fewer engines"
    return Failure("nodes", "\n".join(lines), signature)


def _lost_ops(partition: Partition) -> Failure | None:
    if not all(partition.engines):
        return Failure("nodes", "an engine holds no op", "empty engine")
    placed = Counter(partition.others + [op for engine in partition.engines for op in engine])
    if partition.given is None or placed.total() == len(partition.given):
        return None
    lost, doubled = Counter(partition.given) - placed, placed - Counter(partition.given)
    message = f"the partition lost {sorted(lost.elements())} and gained {sorted(doubled.elements())}"
    return Failure("nodes", message, "lost ops")


def compare_ops(expected: Sequence[str], actual: Sequence[str]) -> Failure | None:
    if list(expected) == list(actual):
        return None
    return Failure("nodes", f"the ops after the passes are {list(actual)}, expected {list(expected)}", "op list")
