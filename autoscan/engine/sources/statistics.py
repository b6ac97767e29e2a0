"""What a tester's `note` and `event` calls said, and what came of its programs."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from autoscan.engine.results import Result
from autoscan.engine.trial import Trial
from autoscan.oracle.status import Status
from autoscan.tester.hypothesis_internals import Remarks


@dataclass
class RemarkedTrial(Trial):
    remarks: Remarks = field(default_factory=Remarks)


def remarks_of(trial: Trial) -> Remarks:
    return trial.remarks if isinstance(trial, RemarkedTrial) else Remarks()


def outcome_of(result: Result) -> str:
    if result.trial.filtered:
        return "filtered"
    if result.invalid is not None:
        return "invalid"
    statuses = {verdict.status for verdict in result.verdicts}
    return "failing" if Status.FAILED in statuses else "passing" if Status.PASSED in statuses else "not judged"


class Statistics:
    def __init__(self) -> None:
        self._outcomes: dict[str, Counter[str]] = {}
        self._events: Counter[str] = Counter()

    def count(self, result: Result) -> None:
        trial = result.trial
        phase = "explicit" if trial.origin is None else "reuse" if trial.is_replayed else "generate"
        self._outcomes.setdefault(phase, Counter())[outcome_of(result)] += 1
        self._events.update(remarks_of(trial).events)

    def __str__(self) -> str:
        lines = [
            f"  - during {phase} phase: {counts.total()} programs, "
            + ", ".join(f"{count} {outcome}" for outcome, count in counts.most_common())
            for phase, counts in self._outcomes.items()
        ]
        total = sum(counts.total() for counts in self._outcomes.values())
        events = sorted(self._events.items(), key=lambda entry: (-entry[1], entry[0]))
        lines += ["  - Events:"] * bool(events) + [f"    * {count / total:.2%}, {name}" for name, count in events]
        return "\n".join(lines)
