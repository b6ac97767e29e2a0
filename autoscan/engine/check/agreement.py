"""Holding other arrays against each other by the standard of a check that has run."""

from __future__ import annotations

from functools import partial

from autoscan.engine.check.judge import tolerance_of
from autoscan.engine.check.runner import has_quantising_bounds
from autoscan.engine.results import Evidence
from autoscan.oracle.bounds import Bounds, absolute_floors, for_network
from autoscan.oracle.conditioning import RunPlainly, is_ill_conditioned
from autoscan.oracle.quantisation import beyond_quantising
from autoscan.oracle.values import any_values, compare_outputs
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.program.saved import SavedProgram


def agrees(evidence: Evidence, program: ProgramConfig, expected: Arrays, actual: Arrays, run: RunPlainly) -> bool:
    """`program` gives `expected` under `run`, which tells whether rounding explains a difference."""
    check = evidence.check
    tolerance, comparator = tolerance_of(check, expected), check.comparator if evidence.has_values else any_values
    if (failure := compare_outputs(expected, actual, tolerance, comparator)) is None:
        if not _is_of_small_outputs(evidence):
            return True
        floors = partial(absolute_floors, program, check.variant.precision, tolerance.atol)
        return Bounds(program, check.variant.precision, run, floors).broken_by(expected, actual, tolerance) is None
    may_be_rounding = failure.kind == "value" and comparator is None
    if may_be_rounding and has_quantising_bounds(check):
        return beyond_quantising(program, expected, actual, tolerance, run) is None
    return may_be_rounding and is_ill_conditioned(program, check.variant.precision, tolerance, expected, actual, run)


def _is_of_small_outputs(evidence: Evidence) -> bool:
    """Whether the failure lies within the tolerance, so that any prediction would too."""
    check = evidence.check
    has_defaults = evidence.has_values and check.tolerance is None and check.comparator is None
    return has_defaults and bool(evidence.expected and evidence.actual) and not differing_outputs(evidence)


def differing_outputs(evidence: Evidence) -> list[str]:
    expected, actual = evidence.expected or {}, evidence.actual or {}
    tolerance, comparator = tolerance_of(evidence.check, expected), None if evidence.has_values else any_values
    if isinstance(evidence.program, SavedProgram) and evidence.check.tolerance is None:
        tolerance = for_network(tolerance, evidence.check.variant.precision)
    return [
        name
        for name, want in expected.items()
        if name not in actual or compare_outputs({name: want}, {name: actual[name]}, tolerance, comparator)
    ]
