"""What a back end makes of a whole model: its engines, and the ops that stay in Paddle."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from autoscan.engine import events
from autoscan.engine.results import Verdict
from autoscan.report.report import Report

_MOST_ENGINES_SHOWN, _MOST_TENSORS_SHOWN = 12, 3


class ModelReport(Report):
    """A report that also keeps the partition of each check."""

    def __init__(self) -> None:
        super().__init__()
        self.plans: list[dict[str, Any]] = []

    def __call__(self, event: events.Event) -> None:
        super().__call__(event)
        if isinstance(event, events.ProgramChecked):
            self.plans += [_plan(verdict) for verdict in event.result.verdicts if verdict.partition]

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"plans": self.plans}


def _plan(verdict: Verdict) -> dict[str, Any]:
    partition, variant = verdict.partition, verdict.check.variant
    assert partition is not None
    unexplained = Counter(partition.left_to_paddle) - Counter(op for op, _ in partition.refusals)
    left = Counter([*partition.refusals, *((op, "") for op in unexplained.elements())])
    return {
        "target": verdict.check.target,
        "dynamic_shape": variant.dynamic_shape,
        "precision": variant.precision,
        "engines": partition.engines,
        "left_to_paddle": [{"op": op, "count": count, "why": why} for (op, why), count in left.most_common()],
        "known_faults": [
            {"name": fault.name, "note": fault.note, "tensors": tensors} for fault, tensors in verdict.foreseen.items()
        ],
    }


def describe_plans(plans: list[dict[str, Any]]) -> Iterator[str]:
    def kind(plan: dict[str, Any]) -> tuple[str, str]:
        return plan["target"], plan["precision"]

    for _, group in groupby(sorted(plans, key=lambda plan: (kind(plan), plan["dynamic_shape"])), kind):
        alike = list(group)
        for plan in alike:
            yield from _describe(plan)
        if [plan["dynamic_shape"] for plan in alike] == [False, True]:
            yield from ("", _difference(*alike))


def _describe(plan: dict[str, Any]) -> Iterator[str]:
    engines, shapes = plan["engines"], "dynamic" if plan["dynamic_shape"] else "static"
    yield ""
    yield (
        f"{plan['target']}, {shapes} shapes, {plan['precision']}: {_counted(len(engines), 'engine')} "
        f"with {_counted(sum(map(len, engines)), 'op')}, and {_counted(_left(plan).total(), 'op')} left to Paddle"
    )
    for number, ops in enumerate(engines[:_MOST_ENGINES_SHOWN], 1):
        yield f"  engine {number}: {_tally(Counter(ops))}"
    if len(engines) > _MOST_ENGINES_SHOWN:
        yield f"  ... and {len(engines) - _MOST_ENGINES_SHOWN} more, which the JSON report lists"
    for entry in plan["left_to_paddle"]:
        yield f"  in Paddle: {entry['count']} {entry['op']}" + (entry["why"] and f": {entry['why']}")
    for fault in plan["known_faults"]:
        tensors = fault["tensors"]
        where = ", ".join(tensors[:_MOST_TENSORS_SHOWN]) + f" and {len(tensors) - _MOST_TENSORS_SHOWN} more" * (
            len(tensors) > _MOST_TENSORS_SHOWN
        )
        yield f"  warning: an engine may meet the known fault {fault['name']} at {where}: {fault['note']}"


def _difference(static: dict[str, Any], dynamic: dict[str, Any]) -> str:
    before, after = len(static["engines"]), len(dynamic["engines"])
    gained, lost = _left(static) - _left(dynamic), _left(dynamic) - _left(static)
    changes = [f"{_counted(after, 'engine')} instead of {before}"] * (before != after)
    changes += [f"no longer in Paddle: {_tally(gained)}"] * bool(gained)
    changes += [f"newly in Paddle: {_tally(lost)}"] * bool(lost)
    return f"With dynamic shapes: {'; '.join(changes) or 'as many engines, and the same ops in Paddle'}."


def _left(plan: dict[str, Any]) -> Counter[str]:
    return Counter(entry["op"] for entry in plan["left_to_paddle"] for _ in range(entry["count"]))


def _tally(ops: Counter[str]) -> str:
    return ", ".join(f"{count} {op}" for op, count in ops.most_common())


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
