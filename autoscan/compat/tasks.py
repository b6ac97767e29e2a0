"""From a configuration that a tester yields, and what it expects of it, to the engine's tasks."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any, NamedTuple

from autoscan.compat.pass_lists import installed_name
from autoscan.compat.predictor_config import Config
from autoscan.engine.session import Session
from autoscan.engine.trial import Task
from autoscan.faults.rule import ExpectedFailure
from autoscan.oracle.status import Status
from autoscan.oracle.values import compare_outputs
from autoscan.program.check import Check, Comparator, Tolerance
from autoscan.program.runs import Arrays
from autoscan.program.variant import Options
from autoscan.targets.registry import load_target, target_names

#: What a check may be counted under, beside its class's own target and the devices that no target runs.
TARGETS = ("tensorrt", "tensorrt-plan", "gpu", "passes", "onednn", "pir", "pir-onednn", "onnxruntime", "tensorrt-onnx")
#: What an ignore rule for accuracy excuses. An error, a crash or a hang is no matter of accuracy.
_EXCUSED = {"value": "values", "shape": "shapes", "dtype": "dtypes", "nodes": "op lists"}


class IgnoreReasons(enum.Enum):
    TRT_NOT_IMPLEMENTED = 0
    TRT_NOT_SUPPORT = 1
    PASS_ACCURACY_ERROR = 2
    MKLDNN_ACCURACY_ERROR = ONEDNN_ACCURACY_ERROR = 3
    CUTLASS_ACCURACY_ERROR = 4


class Rule(NamedTuple):
    """The ignore rule that matched."""

    reason: Any
    note: str

    def __str__(self) -> str:
        return f"{self.reason_name}: {self.note}"

    @property
    def reason_name(self) -> str:
        return getattr(self.reason, "name", str(self.reason))


@dataclass
class Request:
    """One yield of `sample_predictor_configs`."""

    config: Config
    tolerance: Tolerance
    comparator: Comparator | None = None
    nodes: tuple[int, int] | None = None
    ops: tuple[str, ...] | None = None
    ops_after: str | None = None
    #: The rule under which it still runs, with its disagreements counted as known.
    excused_by: Rule | None = None
    withheld: tuple[Status, str] | None = None
    run_pir: bool = False


class Placement(NamedTuple):
    """Where a family of configurations runs, or under which name it is counted and why it does not run."""

    targets: Sequence[str]
    obstacle: str | None = None


def placement_of(session: Session, family: str) -> Placement:
    machine, named = session.machine, session.settings.target
    if family not in target_names():
        return Placement([family], f"autoscan has no target for Paddle's own {family.upper()} kernels")
    candidates = [family, *filter(None, [load_target(family).without_gpu])]
    if named:
        chosen = [name for name in candidates if name in named]
        return Placement(chosen) if chosen else Placement([family], f"{family} is not among the scan's targets")
    for name in candidates:
        if (missing := load_target(name).missing(machine)) is None:
            return Placement([name])
    assert missing is not None
    return Placement([family], f"{family} cannot run here: {missing.why}")


def tasks_of(session: Session, request: Request) -> list[Task]:
    config = request.config
    targets, obstacle = placement_of(session, config.family)
    obstacle = obstacle or config.obstacle
    if withheld := request.withheld or (obstacle and (Status.UNSUPPORTED, obstacle)):
        return [Task(Check(target, config.variant), withheld) for target in targets]
    return [_task(session, request, target) for target in targets]


def _task(session: Session, request: Request, target: str) -> Task:
    config, rule, comparator = request.config, request.excused_by, request.comparator
    if not load_target(target).computes_values and request.nodes is None and request.ops is None:
        why = "it asserts no node counts, and its values need a GPU"
        return Task(Check(target, config.variant), (Status.UNDECIDED, why))
    if rule is not None and comparator is None:
        # The engine then does not spend a dozen runs on asking whether rounding explains an excused difference.
        comparator = partial(assert_near, request.tolerance)
    options = _options(session, request, load_target(target).handover_passes)
    if session.machine.paddle3 and load_target(target).is_paddle_trt:
        # With run_pir, Paddle's harness leaves the engine's settings aside, and asks only for some engine.
        options = Options(run_pir=True) if request.run_pir else replace(options, run_pir=False)
    check = Check(
        target,
        config.variant,
        options,
        expected_nodes=None if options.run_pir else request.nodes,
        expected_ops=request.ops,
        tolerance=request.tolerance,
        comparator=comparator,
        ranges=config.ranges,
    )
    return Task(check, known_faults=() if rule is None else _known_faults(rule, target))


def _options(session: Session, request: Request, handover: tuple[str, ...]) -> Options:
    options, spelt = request.config.options, partial(installed_name, session.pool)
    deleted = tuple(map(spelt, options.deleted_passes))
    passes = options.passes and tuple(map(spelt, options.passes))
    if passes is not None and set(passes).isdisjoint(handover):
        deleted += handover  # The target might add them, and these testers mean exactly their list.
    ops_after = request.ops_after and spelt(request.ops_after)
    return replace(options, passes=passes, deleted_passes=deleted, ops_after=ops_after)


@cache
def _known_faults(rule: Rule, target: str) -> tuple[ExpectedFailure, ...]:
    return tuple(
        ExpectedFailure(rule.reason_name, f"{rule.note} (it excused differing {what})", (target,), (kind,))
        for kind, what in _EXCUSED.items()
    )


def assert_near(tolerance: Tolerance, expected: Arrays, actual: Arrays) -> None:
    if failure := compare_outputs(expected, actual, tolerance):
        raise AssertionError(failure.message)
