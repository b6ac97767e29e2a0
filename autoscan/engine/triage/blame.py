"""Finding the op and the pass at which a failing program goes wrong."""

from __future__ import annotations

from bisect import bisect_left
from contextlib import suppress
from dataclasses import replace

from autoscan.engine.finding import Blame
from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.triage.locate import first_failing_op
from autoscan.engine.triage.probe import OutOfTime, Probe
from autoscan.engine.triage.subprograms import Subprograms
from autoscan.faults.rule import Rule
from autoscan.paddle.models.deployed import model_of
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import OWN, Run
from autoscan.targets.base import Job, Target


def blame(probe: Probe, verdict: Verdict) -> Blame:
    """As much as is found before the probe's deadline."""
    failure, evidence = failed_parts(verdict)
    is_at_no_op = isinstance(verdict.known, Rule) and verdict.known.is_of_settings_alone
    if failure.kind == "nodes" or is_at_no_op:
        return Blame()
    found = Blame(0 if len(evidence.program.ops) == 1 else None, is_kernel=failure.in_reference)
    with suppress(OutOfTime):
        if probe.can_cut:
            parts = Subprograms(probe, verdict)
            places = parts.everything
            found = found._replace(op=bisect_left(places, True, key=lambda last: bool(parts.failing(range(last + 1)))))
        elif not probe.is_tied_to_program and found.op is None:
            with probe.runner(evidence.program) as runner:
                found = found._replace(op=first_failing_op(runner, failure, evidence, probe.deadline))
        if not failure.in_reference:
            found = _with_pass(found, probe, evidence.program, evidence.check)
    return found


def _with_pass(found: Blame, probe: Probe, program: ProgramConfig, check: Check) -> Blame:
    """Run ever longer beginnings of the pass list. The last pass of the shortest that fails is to blame."""
    listed = probe.call(pass_names, probe.target, program, replace(check, comparator=None))  # It holds the tester.
    if listed is None:
        return found
    names = [name for name in dict.fromkeys(listed) if name not in probe.target.handover_passes]

    def fails_with(count: int) -> bool:
        options = replace(check.options, deleted_passes=(*check.options.deleted_passes, *names[count:]))
        return (
            probe.failing(program, replace(check, options=options, expected_nodes=None, expected_ops=None)) is not None
        )

    if not names or fails_with(0):
        return found._replace(is_kernel=True)
    count = bisect_left(range(len(names) + 1), True, lo=1, key=fails_with)
    return found._replace(pass_name=names[count - 1]) if count <= len(names) else found


def pass_names(target: Target, program: ProgramConfig, check: Check) -> list[str]:
    runs = [Run(OWN, program.inputs)]
    return target.pass_names(Job(program, model_of(program), check.variant, check.options, runs))
