"""Saved cases as a source."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from autoscan.engine.results import Result
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.selection import Selection
from autoscan.engine.trial import Task, Trial
from autoscan.errors import UsageError
from autoscan.faults.rule import ExpectedFailure
from autoscan.oracle.status import Status
from autoscan.program.case import Case
from autoscan.program.check import Check
from autoscan.program.variant import Variant
from autoscan.targets.base import Target
from autoscan.targets.registry import choose_targets, installed_targets, registered_name

#: The key of a case whose failure is the word of its tester's `compare`.
BY_COMPARATOR = "by_comparator"
_NO_COMPARATOR = "the tester's own comparator found this failure, and a case file does not hold it"


class CaseSource(Source):
    is_saved = True

    def __init__(self, selection: Selection, name: str, case: Case) -> None:
        case = replace(case, target=case.target and registered_name(case.target))
        self._needs_comparator = needs_comparator(case)
        own = case.target and not selection.named
        targets = choose_targets([case.target or ""], selection.machine)[0] if own else selection.targets_for()
        self.name, self.targets = name, [target.name for target in targets]
        self._trial = case_trial(case, targets)
        self._trial.tasks = selection.applied_to(self._trial.tasks)

    def listed(self) -> Iterable[Trial]:
        return [self._trial]

    def revise(self, result: Result) -> None:
        """Agreeing within the tolerance does not show that a comparator's finding is fixed."""
        for verdict in result.verdicts if self._needs_comparator else ():
            if verdict.status is Status.PASSED:
                verdict.status, verdict.note, verdict.values_compared = Status.UNDECIDED, _NO_COMPARATOR, False
            elif verdict.status is Status.FAILED:
                verdict.remarks.append(f"judged by the tolerance: {_NO_COMPARATOR}")

    def observe(self, result: Result) -> None:
        if result.invalid is not None:
            raise UsageError(f"Paddle refuses the program: {result.invalid}")
        if {verdict.note for verdict in result.verdicts} == {_NO_COMPARATOR}:
            raise UsageError(
                f"cannot judge: the tolerance finds no difference, but {_NO_COMPARATOR}. Run the tester instead."
            )


def needs_comparator(case: Case) -> bool:
    """The first release's cases say so only in their note."""
    return bool(case.about.get(BY_COMPARATOR)) or "the tester's comparator" in case.note


def case_trial(
    case: Case, targets: Sequence[Target], known_faults: tuple[ExpectedFailure, ...] = (), reruns: bool = True
) -> Trial:
    """A case with no variant runs under each FP32 one. Its expectations hold for the target that they were for."""
    saved = case.check or Check("", Variant())
    tasks = []
    for target in targets:
        is_own = case.target in (None, target.name) or (target.is_paddle_trt and _is_paddle_trt(case.target))
        check = replace(saved, target=target.name, reruns=reruns)
        if not is_own:
            check = replace(check, expected_nodes=None, expected_ops=None)
        if check.expected_nodes is None:
            check = replace(
                check, expected_nodes="any" if target.is_paddle_trt else target.expected_nodes(case.program)
            )
        if case.check is not None and case.has_variant:
            variant = replace(saved.variant, settings=tuple(set(saved.variant.settings) & set(target.settings)))
            variants = [variant if variant.precision in target.precisions else replace(variant, precision="fp32")]
        else:
            variants = [variant for variant in target.variants if variant.precision == "fp32"]
        tasks += [Task(replace(check, variant=variant), known_faults=known_faults) for variant in variants]
    return Trial(case.program, tasks)


def _is_paddle_trt(name: str | None) -> bool:
    return any(target.name == name and target.is_paddle_trt for target in installed_targets())
