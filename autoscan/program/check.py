"""What one check asks of a target."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from autoscan.program.runs import Arrays, Ranges, Run
from autoscan.program.variant import Options, Variant


class Tolerance(NamedTuple):
    """Floats agree when `abs(actual - expected) <= atol + rtol * abs(expected)`."""

    atol: float
    rtol: float


#: (engine ops, other ops with feed and fetch), or "any": every op is in an engine or left to Paddle.
ExpectedNodes = tuple[int, int] | Literal["any"]
#: Takes (expected, actual) outputs. It raises AssertionError, or returns False, when they disagree.
Comparator = Callable[[Arrays, Arrays], Any]


@dataclass(frozen=True)
class Check:
    """One program's run on one target under one variant, and what must hold of it."""

    target: str
    variant: Variant
    options: Options = field(default_factory=Options)
    expected_nodes: ExpectedNodes | None = None
    #: The op types after the passes, in order, without feed and fetch.
    expected_ops: tuple[str, ...] | None = None
    #: Written-down outputs, which the reference and the target must both match.
    expected_outputs: Arrays | None = None
    tolerance: Tolerance | None = None
    comparator: Comparator | None = None
    repeats: int = 1
    #: Declared shape ranges. Without them, and without `runs`, the reference finds some.
    ranges: Ranges | None = None
    #: The exact feeds of every run, as a saved case holds them.
    runs: tuple[Run, ...] | None = None
    #: Under static shapes and without `runs`: run again with new values, and then with the first.
    reruns: bool = False
    #: False where the new values are only run, since the comparator may be about the program's own.
    compares_new_values: bool = True
