"""From a program of a tester on Paddle's legacy harness, and its configurations, to the engine's trials."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from autoscan.compat.conversion import converted, converted_back
from autoscan.compat.quantisation import quantised
from autoscan.compat.run_override import Override
from autoscan.compat.sources import ValidatedTrial
from autoscan.compat.tasks import Request, tasks_of
from autoscan.engine.session import Session
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.status import Status
from autoscan.program.config import ProgramConfig


@dataclass
class TesterHooks:
    __test__ = False

    session: Session
    tester: Any
    requests: Callable[[Any], Iterable[Request]]
    quant: bool = False
    #: Whether `set_input_type` counts, which makes one program for each type.
    casts: bool = False
    #: Whether it overrides `run_test_config`.
    runs_predictors: bool = False

    def is_valid(self, program: Any) -> bool:
        return bool(self.tester.is_program_valid(program))

    def trials(self, program: Any) -> list[Trial]:
        # A finding is reduced later, when the generators have moved on and changed the tester.
        is_valid = partial(_is_valid_for, copy.copy(self.tester))
        groups = self._as_it_runs_them(program) if self.runs_predictors else self._by_float_type(program)
        return [
            ValidatedTrial(ours, self._wanted(tasks), is_valid=is_valid)
            for ours, tasks in groups or [(self._ours(program, None), [])]
        ]

    def _by_float_type(self, program: Any) -> list[tuple[ProgramConfig, list[Task]]]:
        groups: dict[Any, list[Task]] = {}
        for request in self.requests(program):
            groups.setdefault(self._float_type(program), []).extend(tasks_of(self.session, request))
        return [(self._ours(program, float_type), tasks) for float_type, tasks in groups.items()]

    def _as_it_runs_them(self, program: Any) -> list[tuple[ProgramConfig, list[Task]]]:
        @cache
        def override(float_type: Any) -> Override:
            return Override(self.session, self.tester, program, self._ours(program, float_type))

        groups: dict[str, tuple[ProgramConfig, list[Task]]] = {}
        for given in self.requests(program):
            for ours, request in override(self._float_type(program)).requests(given):
                groups.setdefault(ours.fingerprint(), (ours, []))[1].extend(tasks_of(self.session, request))
        return list(groups.values())

    def _float_type(self, program: Any) -> Any:
        return getattr(program, "input_type", None) if self.casts else None

    def _ours(self, program: Any, float_type: Any) -> ProgramConfig:
        ours = converted(program, float_type)
        return quantised(ours) if self.quant else ours

    def _wanted(self, tasks: list[Task]) -> list[Task]:
        unwanted = (Status.NOT_APPLICABLE, "none of its configurations is among the scan's variants")
        return self.session.selection.applied_to(tasks) or [Task(task.check, unwanted) for task in tasks]


def _is_valid_for(tester: Any, program: ProgramConfig) -> bool:
    try:
        return bool(copy.copy(tester).is_program_valid(converted_back(program)))
    except Exception:  # It is written for whole programs of the tester's own, so it has no word on this one.
        return True
