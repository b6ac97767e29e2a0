"""From a failed verdict to a finding on disk, once for each fault."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from autoscan.engine import events
from autoscan.engine.check.judge import tolerance_broken
from autoscan.engine.check.runner import Runner
from autoscan.engine.finding import Finding, Pattern
from autoscan.engine.results import Frequency, Result, Verdict, failed_parts, program_of_run
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.kept_draws import failed_draws
from autoscan.engine.triage.blame import blame
from autoscan.engine.triage.copies import copy_of
from autoscan.engine.triage.examiner import Examiner
from autoscan.engine.triage.file_entries import file_entry
from autoscan.engine.triage.identity import identity, is_same_fault, symptom
from autoscan.engine.triage.learning import as_rule, learnt_entry
from autoscan.engine.triage.model_faults import ModelFaults
from autoscan.engine.triage.probe import Probe
from autoscan.engine.triage.recognise import recognised
from autoscan.engine.triage.reduce import reduce_failure
from autoscan.engine.triage.rule_cases import CaseEnd
from autoscan.engine.triage.store import Store
from autoscan.engine.trial import Task, Trial
from autoscan.faults.trigger import Trigger
from autoscan.oracle.sides import wrong_side
from autoscan.oracle.status import Status
from autoscan.program.saved import SavedProgram
from autoscan.targets.registry import load_target

#: The share of a finding's time that is kept for blame.
_BLAME_SHARE = 0.25
#: Seconds past a scan's deadline, so that a finding of its last moments is still reduced.
_GRACE = 2.0
#: How often a finding's case runs again, to tell a flaky failure.
_RERUNS = 4
#: One check can show several faults, or one that a first explanation does not cover.
_MOST_ENTRIES_A_CHECK = 3


class Findings:
    """The findings so far, by identity."""

    def __init__(self, examiner: Examiner, out: Path, seconds: float, updates_baseline: bool) -> None:
        """`seconds` are for reducing and blaming one finding."""
        self._examiner, self._out, self._seconds = examiner, out, seconds
        self._updates_baseline = updates_baseline
        self._found: dict[str, Finding] = {}
        #: What is left for reducing findings of known faults. After that they are reported as they were drawn.
        self.seconds_for_known = math.inf

    @cached_property
    def _store(self) -> Store:
        return Store(self._out, self._examiner.pool.environment)

    def recorded(self, source: Source, result: Result) -> Iterator[events.Event]:
        """Under --baseline-update, give each failure an entry, and the result the verdicts that then hold."""
        for place, verdict in enumerate(result.verdicts if self._updates_baseline else ()):
            for left in reversed(range(_MOST_ENTRIES_A_CHECK + 1)):
                if verdict.status is not Status.FAILED:
                    break
                # Entries have come since it ran.
                trial = replace(
                    result.trial, tasks=[task for task in result.trial.tasks if task.check is verdict.check]
                )
                again = self._examiner.examine(source.name, trial, confirms=False).verdicts
                if again and again[0].status is Status.ACCEPTED:
                    result.verdicts[place] = verdict = again[0]
                elif left and isinstance(trial.program, SavedProgram):
                    yield from self._record_model(source, trial, verdict, explains=left > 1)
                elif left:
                    yield from self._record(source, result.trial, verdict, explains=left > 1)

    def report(self, source: Source, result: Result, deadline: float) -> Iterator[events.Event]:
        trial, failed = result.trial, [verdict for verdict in result.verdicts if verdict.status is Status.FAILED]
        if not failed and trial.origin is not None and trial.is_replayed:
            failed_draws(self._out, source).forget(trial.origin)
        if isinstance(trial.program, SavedProgram):
            for target in dict.fromkeys(verdict.check.target for verdict in failed):
                faults = ModelFaults(self, self._examiner, source, trial, self._seconds, deadline)
                for event in faults.report([verdict for verdict in result.verdicts if verdict.check.target == target]):
                    if isinstance(event, events.FaultFound) and trial.origin is not None:
                        failed_draws(self._out, source).remember(trial.origin)
                    yield event
        else:
            for verdict in failed:
                yield from self._report(source, trial, verdict, deadline)
        for verdict in result.verdicts:
            if verdict.accepted_by:
                yield self._accepted(source, verdict)
            if verdict.unconfirmed is not None:
                yield self._store.save_not_repeated(source.name, verdict.unconfirmed)

    def of_part(self, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Iterator[events.Event]:
        """For a failing part of a saved model's copy, or for a traced model that has none."""
        if verdict.accepted_by:
            yield self._accepted(source, verdict)
        elif verdict.status is Status.FAILED:
            yield from self._report(source, trial, verdict, deadline)

    def has_one_like(self, source: Source, verdict: Verdict) -> bool:
        """Whether an earlier finding has this symptom, and this program all that the finding needs."""
        new = self._finding(source.name, verdict)
        return recognised(new, verdict, self._alike(new), None) is not None

    def unreduced(self, source: Source, verdict: Verdict) -> Finding:
        return replace(self._finding(source.name, verdict), frequency=verdict.frequency)

    @contextmanager
    def saved_for_now(self, finding: Finding) -> Iterator[None]:
        """Nothing is lost if the scan is killed meanwhile."""
        self._store.save_for_now(replace(finding))
        try:
            yield
        finally:
            self._store.settle(finding, finding)

    def kept(self, finding: Finding) -> events.FaultFound | events.FaultMetAgain:
        """For one that stands as it is."""
        if (earlier := self._found.setdefault(finding.identity, finding)) is not finding:
            return events.FaultMetAgain(earlier, finding.evidence.check)
        self._store.save(finding)
        return events.FaultFound(finding)

    def _record_model(self, source: Source, trial: Trial, verdict: Verdict, explains: bool) -> Iterator[events.Event]:
        """An entry for each fault of the copy. Where those do not account for the failure, one for the file."""
        examiner = self._examiner
        parts = ModelFaults(self, examiner, source, trial, self._seconds, math.inf).parts(verdict) if explains else []
        for part, _ in parts:
            yield from self.recorded(source, examiner.examine(source.name, part, confirms=False))
        if not parts:
            document = file_entry(self._finding(source.name, verdict))
            if all(entry.name != document["name"] for entry in examiner.entries):
                examiner.entries.append(as_rule(document))
                yield events.EntryAdded(document)

    def _accepted(self, source: Source, verdict: Verdict) -> events.Event:
        """It is listed and saved, but no time goes into reducing it."""
        finding = self._finding(source.name, verdict)
        if finding.identity in self._found:
            return events.FaultMetAgain(self._found[finding.identity], verdict.check)
        self._found[finding.identity] = finding
        self._store.save(finding)
        return events.FaultFound(finding)

    def _record(self, source: Source, trial: Trial, verdict: Verdict, explains: bool) -> Iterator[events.Event]:
        examiner, finding = self._examiner, self._finding(source.name, verdict)
        if self._seconds:
            finding = self._diagnosed(self._probe(source, trial, verdict, math.inf), trial, verdict)
        finding.frequency = self._frequency(finding, verdict)
        with examiner.pool.pair() as pair:
            runner = Runner(pair, examiner.timeouts, finding.evidence.program)
            document = learnt_entry(runner, finding, verdict, explains)
            entry = as_rule(document)
            # A tester's comparator, say, is not in a case. Such a finding stays one.
            is_new = all(
                other.name != entry.name or not examiner.cases.holds(runner, finding.target, other)
                for other in examiner.entries
            )
            if not (is_new and examiner.cases.run_case(runner, finding.target, entry) is CaseEnd.FAILS):
                return
        examiner.entries.append(entry)
        yield events.EntryAdded(document)

    def _frequency(self, finding: Finding, verdict: Verdict) -> Frequency:
        """Of the finding's own case, and of the checks that confirmed it. A hang or a GPU makes more runs too dear."""
        check, (showed, tries) = finding.evidence.check, verdict.frequency
        if finding.failure.kind == "timeout" or load_target(check.target).uses_gpu(self._examiner.pool.machine):
            return verdict.frequency
        again = Trial(finding.evidence.program, [Task(check)] * _RERUNS)
        verdicts = self._examiner.examine(finding.tester, again, confirms=False).verdicts
        return Frequency(showed + sum(other.failure is not None for other in verdicts), tries + len(verdicts))

    def _report(self, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Iterator[events.Event]:
        first = self._finding(source.name, verdict)
        make_probe = partial(self._probe, source, trial, verdict, deadline) if self._seconds else None
        if met := recognised(first, verdict, self._alike(first), make_probe):
            yield events.FaultMetAgain(met, verdict.check)
            return
        if first.known and not first.is_regression and self.seconds_for_known <= 0:
            yield self.kept(replace(first, frequency=verdict.frequency, side=self._side(first)))
            return
        started = time.monotonic()
        # Saved before it is reduced, so that nothing is lost if the scan is killed meanwhile.
        self._store.save_for_now(first)
        if trial.origin is not None:
            failed_draws(self._out, source).remember(trial.origin)
        try:
            small = self._diagnosed(make_probe(), trial, verdict) if make_probe else first
            small.frequency = self._frequency(small, verdict)
        except (KeyboardInterrupt, Exception):
            yield events.FaultFound(first)
            raise
        self.seconds_for_known -= (time.monotonic() - started) * bool(first.known)
        twins = (other for other in self._alike(small) if is_same_fault(small, other))
        finding = self._found.get(small.identity) or next(twins, small)
        if finding is small:
            small.side = self._side(small)
            self._found[small.identity] = small
            self._store.save(small)
        else:
            finding.patterns += [pattern for pattern in small.patterns if pattern not in finding.patterns]
        self._store.settle(first, finding)
        yield events.FaultFound(finding) if finding is small else events.FaultMetAgain(finding, verdict.check)

    def _alike(self, finding: Finding) -> list[Finding]:
        """The tester's findings with the same symptom."""
        wanted = symptom(finding.evidence.check.target, finding.failure, finding.known)
        own = (other for other in self._found.values() if other.tester == finding.tester and not other.accepted_by)
        own = (other for other in own if other.is_regression == finding.is_regression)
        return [other for other in own if symptom(other.evidence.check.target, other.failure, other.known) == wanted]

    def _side(self, finding: Finding) -> str | None:
        failure, evidence = finding.failure, finding.evidence
        # Against written-down outputs or an earlier run, `expected` is not the reference's.
        is_of_reference = failure.signature != "written" and not failure.unstable
        if not (is_of_reference and evidence.expected and evidence.actual and evidence.has_values):
            return None
        program, line = program_of_run(evidence, failure), 3 if self._examiner.pool.machine.paddle3 else 2
        if isinstance(program, SavedProgram):
            with self._examiner.pool.pair() as pair:
                if (copy := copy_of(Runner(pair, self._examiner.timeouts, program), program)) is None:
                    return None
            program = copy
        return wrong_side(
            program,
            line,
            evidence.expected,
            evidence.actual,
            tolerance_broken(evidence.check, failure, evidence.expected),
        )

    def _probe(self, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Probe:
        # The time counts from when a worker is free, and not from behind the programs that are already queued.
        start = self._examiner.pool.submit(time.monotonic).result()
        end = min(deadline + _GRACE, start + self._seconds)
        return Probe(self._examiner, source, trial, verdict, end, self._seconds)

    def _diagnosed(self, probe: Probe, trial: Trial, verdict: Verdict) -> Finding:
        with probe.sparing(_BLAME_SHARE):
            small, triggers = reduce_failure(probe, trial, verdict)
        return replace(self._finding(probe.source.name, small, triggers), blame=blame(probe, small))

    def _finding(self, tester: str, verdict: Verdict, triggers: frozenset[Trigger] = frozenset()) -> Finding:
        (failure, evidence), target = failed_parts(verdict), verdict.check.target
        marks = filter(None, [verdict.accepted_by, "regression" * verdict.is_regression])
        return Finding(
            tester,
            target,
            failure,
            evidence,
            identity(tester, target, failure, evidence.program, verdict.entry or verdict.known, triggers, marks),
            self._store.case_path(tester, failure, evidence),
            verdict.known,
            verdict.partition,
            comparison=verdict.comparison,
            accepted_by=verdict.accepted_by,
            entry=verdict.entry.name if verdict.entry else None,
            patterns=[Pattern(frozenset(evidence.program.op_types), triggers)],
            op_libraries=self._examiner.pool.op_libraries,
        )
