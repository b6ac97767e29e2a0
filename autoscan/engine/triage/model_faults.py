"""From a saved model's failed verdicts on one target to its findings, each with its places and the workaround."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from autoscan.engine import events
from autoscan.engine.check.runner import Runner
from autoscan.engine.finding import Blame, Finding, Place, Workaround
from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.sources.base import Source
from autoscan.engine.triage.copies import failing_copy
from autoscan.engine.triage.examiner import Examiner
from autoscan.engine.triage.identity import symptom
from autoscan.engine.triage.locate import Locator, fails_on_any_program, first_failing_op, may_explain
from autoscan.engine.triage.probe import is_testers_word
from autoscan.engine.triage.workaround import Search
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.failure import WRONG_OUTPUTS
from autoscan.oracle.status import Status
from autoscan.program.config import ProgramConfig
from autoscan.program.traced import TracedProgram
from autoscan.targets.registry import load_target

if TYPE_CHECKING:
    from autoscan.engine.triage.findings import Findings

#: However little time a reduction gets, the searches of a whole model get this many seconds each.
_LEAST_SECONDS = 60


class ModelFaults:
    def __init__(
        self, findings: Findings, examiner: Examiner, source: Source, trial: Trial, seconds: float, deadline: float
    ) -> None:
        self._findings, self._examiner, self._source, self._trial = findings, examiner, source, trial
        self._seconds, self._deadline = seconds, deadline
        self._is_traced = isinstance(trial.program, TracedProgram)
        self._events: list[events.Event] = []

    def report(self, verdicts: Sequence[Verdict]) -> Iterator[events.Event]:
        """Nothing is told until the workaround is known, or the search for it is cut short."""
        groups = _by_symptom([verdict for verdict in verdicts if verdict.status is Status.FAILED])
        try:
            while groups:
                self._explain(groups[0])
                del groups[0]
            if (own := self._own_findings()) and self._trial.is_deployed:
                workaround = self._workaround(verdicts, own)
                for finding in own:
                    finding.workaround = workaround
        except (KeyboardInterrupt, Exception):
            yield from self._events
            yield from (self._findings.kept(self._findings.unreduced(self._source, group[0])) for group in groups)
            raise
        yield from self._events

    def parts(self, verdict: Verdict) -> list[tuple[Trial, Verdict]]:
        """The failing parts of the model's copy, where that fails as the file did."""
        failure, evidence = failed_parts(verdict)
        with self._examiner.pool.pair() as pair:
            runner = Runner(pair, self._examiner.timeouts, evidence.program)
            if fails_on_any_program(runner, failure, evidence) or not (copy := failing_copy(runner, failure, evidence)):
                return []
            trials = (locator := Locator(copy, self._end())).trials()
        if not locator.is_complete:
            text = f"The time ran out in the search for faults on {verdict.check.target}, so there may be more."
            self._events.append(events.Notice(f"{text} Give it more with --shrink-time."))
        shown = copy.failures[0][1]
        for candidates in (trials, [Trial(shown.program, [Task(shown.check)])]):
            results = (self._examiner.examine(self._source.name, trial) for trial in candidates)
            parts = [(result.trial, part) for result in results for part in result.verdicts]
            if parts := [(trial, part) for trial, part in parts if part.failure and may_explain(part.failure, failure)]:
                return parts
        return []

    def _explain(self, group: list[Verdict]) -> None:
        """The verdicts share a symptom, so one of them is explained for all."""
        unreduced, parts = self._findings.unreduced(self._source, group[0]), []
        if self._is_worth_cutting(group[0]):
            with self._findings.saved_for_now(unreduced):
                parts = next(filter(None, map(self.parts, group[:2])), [])
        found: list[Finding] = []
        for trial, part in parts:
            assert trial.program is not None
            for event in self._findings.of_part(self._source, trial, part, self._deadline):
                assert isinstance(event, (events.FaultFound, events.FaultMetAgain))
                if not self._is_traced and _place(trial.program) not in event.finding.places:
                    event.finding.places.append(_place(trial.program))
                if isinstance(event, events.FaultFound):
                    event.finding.target = unreduced.target  # The copy of a .json model may have run on another.
                if not any(event.finding is other for other in found):
                    self._events.append(event)
                    found.append(event.finding)
        if self._is_traced and all(finding.accepted_by for finding in found):
            # The tester can draw a smaller one, where nobody can cut the file.
            for event in self._findings.of_part(self._source, self._trial, group[0], self._deadline):
                assert isinstance(event, (events.FaultFound, events.FaultMetAgain))
                self._events.append(event)
                found.append(event.finding)
        elif all(finding.accepted_by for finding in found):
            if self._seconds:
                self._blame(unreduced)
            self._events.append(event := self._findings.kept(unreduced))
            found.append(event.finding)
        self._events += [events.FaultMetAgain(finding, other.check) for finding in found for other in group[1:]]

    def _is_worth_cutting(self, verdict: Verdict) -> bool:
        """A tester has many programs, so none of them gets the patience that a whole model does."""
        if not (self._seconds and self._is_traced):
            return bool(self._seconds)
        kind = failed_parts(verdict)[0].kind
        is_alike = (kind == "crash" or verdict.known) and self._findings.has_one_like(self._source, verdict)
        is_dear = kind == "timeout" or is_alike or (verdict.known and self._findings.seconds_for_known <= 0)
        return time.monotonic() < self._deadline and not (is_dear or is_testers_word(verdict))

    def _blame(self, finding: Finding) -> None:
        failure, evidence, ops = finding.failure, finding.evidence, finding.evidence.program.ops
        with self._examiner.pool.pair() as pair:
            runner = Runner(pair, self._examiner.timeouts, evidence.program)
            if fails_on_any_program(runner, failure, evidence):
                return
            place = first_failing_op(runner, failure, evidence, self._end())
        if place is not None:
            # What an op is told of shapes is often the cause, where the floats that it reads are not.
            makers = [op for op in ops[:place] if set(op.outputs_dtype).intersection(ops[place].input_names)]
            finding.blame = Blame(place)
            finding.places = [_place(replace(evidence.program, ops=[*makers, ops[place]]))]

    def _own_findings(self) -> list[Finding]:
        found = (event.finding for event in self._events if isinstance(event, events.FaultFound))
        return [finding for finding in found if not finding.accepted_by]

    def _workaround(self, verdicts: Sequence[Verdict], findings: list[Finding]) -> Workaround | str:
        if all(finding.failure.settings for finding in findings):
            names = sorted({name for finding in findings for name in finding.failure.settings})
            return f"none was sought, as the model agrees without the setting {' and '.join(names)}"
        if not self._seconds:
            return "none was sought, as --shrink-time is 0"
        if not load_target(verdicts[0].check.target).computes_values:
            return "none can be tried on a target that computes nothing"
        assert self._trial.program is not None
        with self._examiner.pool.pair() as pair:
            runner = Runner(pair, self._examiner.timeouts, self._trial.program, [v.check for v in verdicts])
            workaround = (search := Search(runner, verdicts, findings, self._end())).workaround()
        if workaround is None and not search.is_complete:
            return "the time ran out before one was found; give it more with --shrink-time"
        return workaround or "none of the changes that were tried makes the model agree"

    def _end(self) -> float:
        return min(self._deadline, time.monotonic() + max(self._seconds, 0 if self._is_traced else _LEAST_SECONDS))


def _by_symptom(verdicts: Sequence[Verdict]) -> list[list[Verdict]]:
    """Dynamic shapes come first: they have the most runs, and their copy declares its sizes as the file does."""
    groups: dict[object, list[Verdict]] = {}
    for verdict in sorted(verdicts, key=lambda verdict: not verdict.check.variant.dynamic_shape):
        failure, variant = failed_parts(verdict)[0], verdict.check.variant
        setting = (variant.precision, variant.opset) if failure.kind in WRONG_OUTPUTS else None
        groups.setdefault((symptom(verdict.check.target, failure, None), setting), []).append(verdict)
    return list(groups.values())


def _place(part: ProgramConfig) -> Place:
    return Place([op.type for op in part.ops], part.ops[-1].main_outputs)
