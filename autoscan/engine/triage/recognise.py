"""Recognising a fault that was found before, at the cost of a check or two instead of a whole reduction."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress

from autoscan.engine.finding import Finding, Pattern
from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.triage.cutter import check_for, other_runs
from autoscan.engine.triage.identity import names_its_fault, places_matching
from autoscan.engine.triage.probe import OutOfTime, Probe
from autoscan.engine.triage.subprograms import Subprograms
from autoscan.program import simpler


def recognised(
    new: Finding, verdict: Verdict, alike: Sequence[Finding], make_probe: Callable[[], Probe] | None
) -> Finding | None:
    """Which of the findings with the same symptom explains a failure. With no probe, a matching pattern is enough."""
    if names_its_fault(new.failure, new.known):
        return next(iter(alike), None)
    program = new.evidence.program
    matches = [
        (finding, pattern, places)
        for finding in alike
        for pattern in finding.patterns
        if (places := places_matching(pattern, program))
    ]
    if not matches:
        return None
    first, pattern, places = matches[0]
    if make_probe is None or (len(places) == len(program.ops) and not pattern.triggers):
        return first
    probe = make_probe()
    if probe.can_cut and not probe.is_costly:
        with suppress(OutOfTime):
            # What matches may be a mere bystander of another fault.
            parts, patterns = Subprograms(probe, verdict), [pattern for _, pattern, _ in matches]
            for finding, pattern, places in matches:
                if (part := parts.failing(places)) and not (pattern.triggers and _fails_without(probe, part, patterns)):
                    return finding
            return None
    return first


def _fails_without(probe: Probe, verdict: Verdict, patterns: Sequence[Pattern]) -> bool:
    """Whether the program still fails once it lacks what the earlier faults need."""
    evidence = failed_parts(verdict)[1]
    program = evidence.program
    for trigger in {trigger for pattern in patterns for trigger in pattern.triggers}:
        for place in (place for place, op in enumerate(program.ops) if op.type == trigger.op_type):
            if trigger.what == "changed":
                program = simpler.with_attribute(program, place, trigger.name, trigger.value)
            elif trigger.what == "input":
                program = simpler.without_input(program, place, trigger.name)
            elif trigger.what == "left out":
                program = simpler.with_restored(program, place, trigger.name)
    if program.ops == evidence.program.ops:
        return False
    check = check_for(evidence.check, program, other_runs(evidence, program))
    return probe.failing(program, check) is not None
