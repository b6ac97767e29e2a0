"""An OpTester as a source: its hooks become checks."""

from __future__ import annotations

import operator
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from autoscan import catalogue
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.sources.selection import Selection
from autoscan.engine.trial import KnownCase, Task, Trial
from autoscan.errors import UsageError, did_you_mean
from autoscan.faults.rule import REFERENCE, ExpectedFailure, KnownFault
from autoscan.oracle.status import Status
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check, ExpectedNodes, Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays, Ranges, ShapeRange
from autoscan.program.variant import Options, Variant
from autoscan.targets.base import Target
from autoscan.targets.registry import target_names
from autoscan.tester.op_tester import Example, OpTester, overrides
from autoscan.tester.steered import SteeredTester
from autoscan.tester.tellers import SkipRule, as_names, rules_of

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

    from autoscan.engine.results import Result


class TesterSource(Source):
    __test__ = False

    def __init__(self, selection: Selection, name: str, tester: OpTester) -> None:
        self.name, self._selection, self._tester = name, selection, tester
        tester.versions, tester.profile = selection.machine.versions, selection.profile
        self._targets = selection.targets_for(None if tester.targets is None else as_names(tester.targets))
        if not selection.machine.versions.match(paddle=tester.paddle):
            self._targets, self.skip_reason = [], f"it is for Paddle {tester.paddle}"
        self.targets = [target.name for target in self._targets]
        self.draws = overrides(type(tester), "sample_program_config")
        self._steering = tester if isinstance(tester, SteeredTester) else SteeredTester()
        self.weight = self._steering.weight
        self._faults = tuple(
            replace(fault, condition=getattr(tester, method)) for fault, method in rules_of(tester, ExpectedFailure)
        )

    def known_cases(self) -> Iterator[KnownCase]:
        _require_known_targets(self._tester)
        machine = self._selection.machine
        for fault in self._faults:
            if fault.case and fault.versions.hold_for(machine.versions):
                case = load_case(fault.case)
                yield from (
                    KnownCase(fault, case_trial(case, [target], (fault,))) for target in self._targets_of(fault)
                )
        for rule in catalogue.known_faults():
            if rule.case and rule.op_types[:1] == (self.name,) and not rule.versions.are_newer_than(machine.versions):
                # On a GPU a case can cost a minute, so there it waits until its rule is needed.
                for target in (target for target in self._targets_of(rule) if not target.uses_gpu(machine)):
                    yield KnownCase(rule, case_trial(load_case(rule.case), [target]))

    def _targets_of(self, fault: KnownFault) -> list[Target]:
        return (
            self._targets[:1] if REFERENCE in fault.targets else [t for t in self._targets if t.name in fault.targets]
        )

    def listed(self) -> Iterator[Trial]:
        if not self.draws and not overrides(type(self._tester), "examples"):
            raise UsageError("it has no programs: define sample_program_config(self, draw) or examples(self)")
        for example in self._tester.examples():
            example = example if isinstance(example, Example) else Example(example)
            outputs = {name: np.asarray(values) for name, values in (example.outputs or {}).items()}
            yield self._trial(example.program, "examples", outputs or None)

    def draw(self, draw: DrawFn) -> Trial:
        return self._trial(self._tester.sample_program_config(draw), "sample_program_config")

    def observe(self, result: Result) -> None:
        passes: dict[str, bool] = {}
        for verdict in result.verdicts:
            passes |= {name: changed or passes.get(name, False) for name, changed in verdict.passes.items()}
        if result.trial.program is not None:
            self._steering.observe(result.trial.program, passes)

    def is_worth_the_time(self, trial: Trial) -> bool:
        return trial.program is None or self._steering.is_worth_the_time(trial.program)

    def admits(self, program: ProgramConfig, check: Check) -> bool:
        tester = self._tester
        try:
            return bool(tester.is_program_valid(program)) and not tester.skipped_by(
                program, check.variant, check.target
            )
        except Exception:  # Its hooks are written for whole programs of its own, so they have no word on this one.
            return True

    def _trial(self, program: Any, hook: str, outputs: Arrays | None = None) -> Trial:
        tester = self._tester
        if not isinstance(program, ProgramConfig):
            raise UsageError(f"{hook} gave {type(program).__name__}, but must give a ProgramConfig")
        if not tester.is_program_valid(program):
            return Trial(program, filtered=True)
        ranges = _ranges(program, tester.shape_ranges(program))
        tasks = [
            self._task(program, target, variant, ranges, outputs)
            for target in self._targets
            for variant in dict.fromkeys(tester.variants(program, target.variants))
            if variant.precision in target.precisions
        ]
        return Trial(program, self._selection.applied_to(tasks))

    def _task(
        self,
        program: ProgramConfig,
        target: Target,
        variant: Variant,
        ranges: Ranges | None,
        outputs: Arrays | None,
    ) -> Task:
        tester = self._tester
        if rule := tester.skipped_by(program, variant, target.name):
            return Task(Check(target.name, variant), withheld=(Status.SKIPPED, str(rule)))
        ops, tolerance = (
            tester.expected_ops(program, variant, target.name),
            tester.tolerance(program, variant),
        )
        options = {"passes": tester.passes, "ops_after": tester.ops_after, **tester.options(program, variant)}
        check = Check(
            target.name,
            variant,
            Options(**options),  # type: ignore[arg-type]
            expected_nodes=(
                _nodes(tester.expected_trt_nodes(program, variant))
                if target.is_paddle_trt
                else target.expected_nodes(program)
            ),
            expected_ops=None if ops is None else as_names(ops),
            expected_outputs=outputs,
            tolerance=None if tolerance is None else Tolerance(*map(float, tolerance)),
            comparator=partial(tester.compare, program, variant) if overrides(type(tester), "compare") else None,
            repeats=max(1, tester.repeats),
            ranges=ranges,
        )
        return Task(check, known_faults=self._faults)


def _require_known_targets(tester: OpTester) -> None:
    """A rule for a misspelt target would silently never apply."""
    names = [*target_names(), REFERENCE]
    for rule, method in (*rules_of(tester, SkipRule), *rules_of(tester, ExpectedFailure)):
        for name in rule.targets or ():  # type: ignore[attr-defined]
            if name not in names:
                raise UsageError(f"its rule {method} names the unknown target {name!r}.{did_you_mean(name, names)}")


def _nodes(expected: Any) -> ExpectedNodes | None:
    if expected is None or (isinstance(expected, str) and expected == "any"):
        return expected  # type: ignore[return-value]
    try:
        engines, others = map(operator.index, expected)
    except (TypeError, ValueError):
        raise UsageError(f"expected_trt_nodes gave {expected!r}, but must give two counts such as (1, 2)") from None
    return engines, others


def _ranges(program: ProgramConfig, declared: Mapping[str, Sequence[Sequence[int]]] | None) -> Ranges | None:
    if declared is None:
        return None
    ranges = {}
    for name, shapes in declared.items():
        if name not in program.inputs:
            raise UsageError(f"shape_ranges names {name!r}, but the feeds are {list(program.inputs)}")
        own = program.inputs[name].shape
        if len(shapes) not in (2, 3) or any(len(shape) != len(own) for shape in shapes):
            raise UsageError(f"shape_ranges must give {name} (min, max) or (min, opt, max) shapes of rank {len(own)}")
        low, opt, high = (shapes[0], own, shapes[1]) if len(shapes) == 2 else shapes
        ranges[name] = ShapeRange(*(tuple(map(int, shape)) for shape in (low, opt, high)))
    return ranges
