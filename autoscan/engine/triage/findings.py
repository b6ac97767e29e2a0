"""From a failed verdict to a finding on disk, once for each fault."""

from __future__ import annotations

import shutil
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

from autoscan.engine import events
from autoscan.engine.check.judge import tolerance_of
from autoscan.engine.finding import Finding, Pattern, Trigger
from autoscan.engine.results import Result, Verdict, failed_parts, program_of_run
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.failed_draws import FailedDraws
from autoscan.engine.triage.blame import blame
from autoscan.engine.triage.examiner import Examiner
from autoscan.engine.triage.identity import identity, is_same_fault, symptom
from autoscan.engine.triage.probe import Probe
from autoscan.engine.triage.recognise import recognised
from autoscan.engine.triage.reduce import reduce_failure
from autoscan.engine.triage.store import Store
from autoscan.engine.trial import Trial
from autoscan.oracle.sides import wrong_side
from autoscan.oracle.status import Status

#: The share of a finding's time that is kept for blame.
_BLAME_SHARE = 0.25
#: Seconds past a scan's deadline, so that a finding of its last moments is still reduced.
_GRACE = 2.0


class Findings:
    """The findings so far, by identity."""

    def __init__(self, examiner: Examiner, out: Path, seconds: float) -> None:
        """`seconds` are for reducing and blaming one finding."""
        self._examiner, self._out, self._seconds = examiner, out, seconds
        self._found: dict[str, Finding] = {}

    @cached_property
    def _store(self) -> Store:
        return Store(self._out, self._examiner.pool.environment)

    def report(self, source: Source, result: Result, deadline: float) -> Iterator[events.Event]:
        trial, failed = result.trial, [verdict for verdict in result.verdicts if verdict.status is Status.FAILED]
        if not failed and trial.origin is not None and trial.is_replayed:
            FailedDraws(self._out, source).forget(trial.origin)
        for verdict in failed:
            yield from self._report(source, trial, verdict, deadline)
        for verdict in result.verdicts:
            if verdict.unconfirmed is not None:
                yield self._store.save_not_repeated(source.name, verdict.unconfirmed)

    def _report(self, source: Source, trial: Trial, verdict: Verdict, deadline: float) -> Iterator[events.Event]:
        first = self._finding(source.name, verdict)
        make_probe = partial(self._probe, source, trial, verdict, deadline) if self._seconds else None
        if met := recognised(first, verdict, self._alike(first), make_probe):
            yield events.FaultMetAgain(met, verdict.check)
            return
        # Saved before it is reduced, so that nothing is lost if the scan is killed meanwhile.
        was_there = first.case.exists()
        self._store.save(first)
        if trial.origin is not None:
            FailedDraws(self._out, source).remember(trial.origin)
        try:
            small = self._diagnosed(make_probe(), trial, verdict) if make_probe else first
        except (KeyboardInterrupt, Exception):
            yield events.FaultFound(first)
            raise
        twins = (other for other in self._alike(small) if is_same_fault(small, other))
        finding = self._found.get(small.identity) or next(twins, small)
        if finding is small:
            small.side = self._side(small)
            self._found[small.identity] = small
            self._store.save(small)
        else:
            finding.patterns += [pattern for pattern in small.patterns if pattern not in finding.patterns]
        if finding.case != first.case and not was_there:
            shutil.rmtree(first.case.parent, ignore_errors=True)
        yield events.FaultFound(finding) if finding is small else events.FaultMetAgain(finding, verdict.check)

    def _alike(self, finding: Finding) -> list[Finding]:
        """The tester's findings with the same symptom."""
        wanted = symptom(finding.target, finding.failure, finding.known)
        own = (other for other in self._found.values() if other.tester == finding.tester)
        return [other for other in own if symptom(other.target, other.failure, other.known) == wanted]

    def _side(self, finding: Finding) -> str | None:
        failure, evidence = finding.failure, finding.evidence
        # Against written-down outputs or an earlier run, `expected` is not the reference's.
        is_of_reference = failure.signature != "written" and not failure.unstable
        if not (is_of_reference and evidence.expected and evidence.actual and evidence.has_values):
            return None
        program, line = program_of_run(evidence, failure), 3 if self._examiner.pool.machine.paddle3 else 2
        return wrong_side(
            program, line, evidence.expected, evidence.actual, tolerance_of(evidence.check, evidence.expected)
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
        key = identity(tester, target, failure, evidence.program, verdict.known, triggers)
        case = self._store.case_path(tester, failure, evidence)
        patterns = [Pattern(frozenset(evidence.program.op_types), triggers)]
        return Finding(
            tester, target, failure, evidence, key, case, verdict.known, verdict.partition, patterns=patterns
        )
