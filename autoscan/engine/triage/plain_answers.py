"""What a proof asks of plain Paddle. Each question is put once for all the checks of a program."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from autoscan.engine.check.runner import Runner
from autoscan.paddle.builder import Layouts, infer_layouts
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays
from autoscan.workers.worker import CallFailed, WorkerLost


def plain_outputs(runner: Runner, programs: Sequence[ProgramConfig]) -> list[Arrays | None]:
    """As `Runner.run_plainly`. A death is not remembered, since an earlier check may have caused it."""
    answers, keys = runner.plain_answers, [("outputs", program.fingerprint()) for program in programs]
    if new := {key: program for key, program in zip(keys, programs) if key not in answers}:
        answers.update(zip(new, runner.run_plainly(list(new.values()))))
    return [answers[key] for key in keys] if all(key in answers for key in keys) else []


class PlainLayouts(Mapping[str, Any]):
    """Asked of a worker when a condition first needs one. Empty where it is building the program that fails."""

    def __init__(self, runner: Runner, program: ProgramConfig) -> None:
        self._runner, self._program = runner, program

    @cached_property
    def _layouts(self) -> Layouts:
        answers, key = self._runner.plain_answers, ("layouts", self._program.fingerprint())
        for _ in range(2):  # The failed check may have damaged the first worker.
            with suppress(WorkerLost, CallFailed):
                if key not in answers:
                    answers[key] = self._runner.call_cpu(infer_layouts, self._program)
        return answers.get(key, {})

    def __getitem__(self, name: str) -> Any:
        return self._layouts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._layouts)

    def __len__(self) -> int:
        return len(self._layouts)
