"""Holding a target's outcome against the reference and the check's expectations."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from autoscan.oracle.failure import SECOND_RUN, Failure
from autoscan.oracle.nodes import compare_nodes, compare_ops
from autoscan.oracle.values import (
    EXACT,
    any_values,
    compare_outputs,
    compare_small_outputs,
    default_tolerance,
    has_values,
)
from autoscan.program.check import Check, Comparator, Tolerance
from autoscan.program.runs import NEW, OWN, Arrays
from autoscan.targets.base import Outcome


@dataclass
class Disagreement:
    failure: Failure
    expected: Arrays | None = None
    actual: Arrays | None = None
    #: Whether it is a difference from the reference that rounding alone might explain.
    may_be_rounding: bool = False


@dataclass
class Judgement:
    disagreements: list[Disagreement] = field(default_factory=list)
    values_compared: bool = False
    nodes_compared: bool = False


def tolerance_of(check: Check, outputs: Arrays) -> Tolerance:
    return check.tolerance or default_tolerance(check.variant.precision, outputs)


def tolerance_broken(check: Check, failure: Failure, outputs: Arrays) -> Tolerance:
    return failure.tolerance or tolerance_of(check, outputs)


def _compared(check: Check, expected: Arrays, actual: Arrays, comparator: Comparator | None = None) -> Failure | None:
    """Only a default tolerance is fitted to small outputs. Quantising errs by as much at any size."""
    tolerance = tolerance_of(check, expected)
    failure = compare_outputs(expected, actual, tolerance, comparator)
    if failure or comparator or check.tolerance or check.variant.precision == "int8":
        return failure
    return compare_small_outputs(expected, actual, tolerance)


def judge(check: Check, reference: dict[str, Arrays], outcome: Outcome) -> Judgement:
    judgement = Judgement()
    failures = []
    if check.expected_nodes is not None and outcome.partition is not None:
        failures.append(compare_nodes(check.expected_nodes, outcome.partition))
    if check.expected_ops is not None and outcome.ops is not None:
        failures.append(compare_ops(check.expected_ops, outcome.ops))
    judgement.nodes_compared = bool(failures)
    expects_engine = check.expected_nodes is None or check.expected_nodes[0] != 0
    if expects_engine and not any(failures):
        failures.append(outcome.absence)
    judgement.disagreements = [Disagreement(failure) for failure in (*failures, *outcome.breaches) if failure]
    _judge_answers(check, outcome.reference or reference, outcome, judgement)
    return judgement


def against_written(check: Check, outputs: Arrays) -> Disagreement | None:
    """Compare the written-down outputs, which may be plain lists and may leave some outputs out."""
    written = {}
    for name, values in (check.expected_outputs or {}).items():
        fits = name in outputs and np.can_cast(values.dtype, outputs[name].dtype, "same_kind")
        written[name] = values.astype(outputs[name].dtype) if fits else values
    actual = {name: outputs[name] for name in written if name in outputs}
    if failure := _compared(check, written, actual):
        message = f"against the written-down outputs: {failure.message}"
        return Disagreement(replace(failure, message=message, signature="written", run=OWN), written, actual)
    return None


def _judge_answers(check: Check, reference: dict[str, Arrays], outcome: Outcome, judgement: Judgement) -> None:
    firsts: dict[str, Arrays] = {}
    #: The answers of each run that are wrong. Another like them says nothing new.
    wrong: dict[str, list[Arrays]] = {}
    # The program's own shapes come first, so that a fault which needs no other run is shown without one.
    for label, actual, by in sorted(outcome.answers, key=lambda answer: (bool(answer.by), answer.run != OWN)):
        expected, first = reference.get(label), firsts.setdefault(label, actual)
        if expected is None or (label == NEW and not check.compares_new_values):
            continue
        comparator = None if outcome.has_values else any_values
        if any(not compare_outputs(w, actual, tolerance_of(check, w), comparator) for w in wrong.get(label, ())):
            continue
        if not outcome.has_values:
            failure = compare_outputs(expected, actual, EXACT, comparator)
            found = failure and Disagreement(replace(failure, run=label), expected, actual)
        else:
            judgement.values_compared |= has_values(expected)
            found = _repeat_differs(first, actual, label) if check.repeats > 1 and not by else None
            found = found or _answer_differs(check, expected, actual, label, by, is_again=first is not actual)
        if found:
            wrong.setdefault(label, []).append(actual)
            judgement.disagreements.append(found)


def _repeat_differs(first: Arrays, again: Arrays, label: str) -> Disagreement | None:
    if first is again or (failure := compare_outputs(first, again, EXACT)) is None:
        return None
    message = f"two runs on the same feeds gave different answers: {failure.message}"
    return Disagreement(replace(failure, message=message, signature="unstable", run=label, unstable=True), first, again)


def _answer_differs(
    check: Check, expected: Arrays, actual: Arrays, label: str, by: str, is_again: bool
) -> Disagreement | None:
    failure = _compared(check, expected, actual, check.comparator)
    if failure is None:
        return against_written(check, actual) if label == OWN else None
    which = by or (SECOND_RUN if is_again else "")
    where = ", ".join([f"from {which}"] * bool(which) + [f"in the {label} run"] * (label != OWN))
    failure = replace(
        failure,
        message=f"{where}: {failure.message}" if where else failure.message,
        signature=f"{failure.signature} {which}".strip(),
        run=label,
    )
    return Disagreement(failure, expected, actual, failure.kind == "value" and check.comparator is None and not which)
