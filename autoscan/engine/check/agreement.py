"""Holding other arrays against each other by the standard of a check that has run."""

from __future__ import annotations

from autoscan.engine.check.judge import tolerance_of
from autoscan.engine.results import Evidence
from autoscan.oracle.conditioning import RunPlainly, is_ill_conditioned
from autoscan.oracle.values import any_values, compare_outputs
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays


def agrees(evidence: Evidence, program: ProgramConfig, expected: Arrays, actual: Arrays, run: RunPlainly) -> bool:
    """`program` gives `expected` under `run`, which tells whether rounding explains a difference."""
    check = evidence.check
    tolerance, comparator = tolerance_of(check, expected), check.comparator if evidence.has_values else any_values
    if (failure := compare_outputs(expected, actual, tolerance, comparator)) is None:
        return True
    may_be_rounding = failure.kind == "value" and comparator is None
    return may_be_rounding and is_ill_conditioned(program, check.variant.precision, tolerance, expected, actual, run)


def differing_outputs(evidence: Evidence) -> list[str]:
    expected, actual = evidence.expected or {}, evidence.actual or {}
    tolerance, comparator = tolerance_of(evidence.check, expected), None if evidence.has_values else any_values
    return [
        name
        for name, want in expected.items()
        if name not in actual or compare_outputs({name: want}, {name: actual[name]}, tolerance, comparator)
    ]
