"""Known faults of a .json model whose copy does not fail as the file does. docs/known-faults.md says which count."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from autoscan.engine.check.runner import Invalid, Runner, target_for
from autoscan.engine.results import Evidence, Failures
from autoscan.engine.triage.copies import copies_of
from autoscan.engine.triage.proof import Proof
from autoscan.faults.prediction import Suspect
from autoscan.faults.rule import Excuse, KnownFault, Rule
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure
from autoscan.program.saved import is_pir_model


def excuse_of_file(
    runner: Runner,
    failure: Failure,
    evidence: Evidence,
    rules: Sequence[Rule],
    holds: Callable[[Rule], bool] = lambda rule: True,
) -> Excuse | None:
    """The file's own failure is held against the rules, and the copy is the rest of the program, which must pass."""
    program = evidence.program
    if not is_pir_model(program):
        return None
    check = replace(evidence.check, target=target_for(evidence.check.target, program).name)
    for copy in copies_of(runner, failure, evidence):
        described = replace(evidence, program=copy, check=check)
        with suppress(Invalid):
            found = _FileProof(runner.of(copy), rules, holds, described).explain([(failure, described)])
            if isinstance(found, Excuse):
                return found
    return None


class _FileProof(Proof):
    def __init__(self, runner: Runner, rules: Sequence[Rule], holds: Callable[[Rule], bool], of_file: Evidence) -> None:
        super().__init__(runner, rules, holds)
        self._of_file = of_file
        #: While it is set, only that rule is tried on those failures of the copy.
        self._trying: tuple[Rule, Failures] | None = None

    def suspects(self, failure: Failure, evidence: Evidence) -> list[Suspect]:
        found = super().suspects(failure, evidence)
        if self._trying and any(evidence is shown for _, shown in self._trying[1]):
            return [suspect for suspect in found if suspect.rule is self._trying[0]]
        if evidence is not self._of_file:
            return [suspect for suspect in found if not suspect.rule.is_native]
        fit = [rule for rule in dict.fromkeys(suspect.rule for suspect in found) if self._can_differ(rule, failure)]
        if any(rule.is_native for rule in fit):  # It is the nearer cause, but a prediction would be tried first.
            fit = [rule for rule in fit if rule.is_native or rule.unpredictable or failure.kind != "value"]
        return [suspect for suspect in found if suspect.rule in fit]

    def _can_differ(self, rule: Rule, failure: Failure) -> bool:
        """Whether the file may have that fault although its copy does something else."""
        if rule.is_native or (failure.kind == "crash" and rule.damages_heap):
            return True
        if failure.kind not in WRONG_OUTPUTS and rule.is_said_by(failure):  # The copy may meet another fault first.
            return bool(self._faults_of_copy)
        if rule.instead and not rule.unpredictable:  # The prediction is held against the file's own outputs.
            return failure.kind == "value" and rule in self._faults_of_copy
        return rule.unpredictable is not None and (rule in self._faults_of_copy or self._excuses_copy(rule))

    def _excuses_copy(self, rule: Rule) -> bool:
        """Of several rules that excuse a failure, a proof names only the first."""
        self._trying = rule, self._failures_of_copy
        try:
            found = self.explain(self._failures_of_copy)
        finally:
            self._trying = None
        return isinstance(found, Excuse) and rule in found.faults

    @cached_property
    def _failures_of_copy(self) -> Failures:
        return self.runner.attempt(self._of_file.check).failures

    @cached_property
    def _faults_of_copy(self) -> tuple[KnownFault, ...]:
        found = self.explain(self._failures_of_copy)
        return found.faults if isinstance(found, Excuse) else ()
