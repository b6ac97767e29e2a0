"""A tester's own `run_test_config`, although predictors run in workers.

It is rehearsed on a stand-in predictor that answers as plain Paddle does, and each run that it asks for becomes a
check. When a target has answered, it is called again with that answer, and what it returns is compared.
"""

from __future__ import annotations

import copy
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.compat.predictor_config import Config
from autoscan.compat.saved_models import saved_program
from autoscan.compat.stand_in_predictor import Backing, backed_by
from autoscan.compat.tasks import Request, assert_near
from autoscan.engine.session import Session
from autoscan.errors import UsageError
from autoscan.oracle.status import Status
from autoscan.oracle.values import EXACT, compare_outputs
from autoscan.paddle.builder import Model, build_model
from autoscan.paddle.reference import run_plainly
from autoscan.program.check import Comparator
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays, Feeds
from autoscan.program.saved import ModelFiles
from autoscan.workers.worker import CallFailed, WorkerLost


class _NoAnswer(BaseException):
    """Ends a rehearsal at a run that plain Paddle cannot make. The engine will say why."""


@dataclass
class _Run:
    config: Config
    program: ProgramConfig
    key: str
    #: Plain Paddle's outputs.
    plain: Arrays | None


class Override:
    """For one program. `theirs` is the tester's form of it."""

    def __init__(self, session: Session, tester: Any, theirs: Any, program: ProgramConfig) -> None:
        self._session, self._tester, self._theirs, self._program = session, tester, theirs, program
        self._plain: dict[str, Arrays | None] = {}
        self._model: Model | None = self._in_worker(build_model, program)

    def requests(self, request: Request) -> Iterator[tuple[ProgramConfig, Request]]:
        """What the override makes of one configuration."""
        if self._model is None or request.withheld:
            yield self._program, request
            return
        baseline, given = Config(), Config(request.config)
        baseline.device = given.device
        baseline.switch_ir_optim(False)
        baseline.disable_mkldnn()
        sides = [(config, self._rehearsed(config)) for config in (baseline, given)]
        frozen, runs = copy.copy(self._tester), sides[1][1]
        if not runs:
            yield self._program, replace(request, withheld=(Status.SKIPPED, "its run_test_config ran no predictor"))
        for run in {_identity(run): run for run in runs}.values():
            compare = request.comparator or partial(assert_near, request.tolerance)
            comparator = partial(self._compare, frozen, sides, run, compare)
            yield run.program, replace(request, config=run.config, comparator=comparator)

    def _rehearsed(self, config: Config) -> list[_Run]:
        runs: list[_Run] = []

        def answer(config: Config, feeds: Feeds) -> Arrays:
            program = self._program_of(config, feeds)
            if (key := program.fingerprint()) not in self._plain:
                self._plain[key] = (self._in_worker(run_plainly, [program]) or [None])[0]
            runs.append(_Run(config, program, key, plain := self._plain[key]))
            if plain is None:
                raise _NoAnswer
            return plain

        with suppress(_NoAnswer):
            self._call(self._tester, config, answer)
        return runs

    def _compare(
        self,
        tester: Any,
        sides: list[tuple[Config, list[_Run]]],
        checked: _Run,
        compare: Comparator,
        expected: Arrays,
        actual: Arrays,
    ) -> Any:
        def returned(config: Config, runs: list[_Run], outputs: Arrays, alike: Callable[[_Run], Any]) -> Arrays:
            answers = (outputs if alike(run) == alike(checked) else run.plain or outputs for run in runs)
            return self._call(copy.copy(tester), config, lambda *_: next(answers, outputs))

        try:
            results = returned(*sides[0], expected, lambda run: run.key), returned(*sides[1], actual, _identity)
        except Exception:
            if checked.plain is None or _shapes(expected) == _shapes(checked.plain):
                raise
            results = expected, actual  # A run at an end of the range, to which its feeds do not belong.
        # An earlier run, such as a warm-up, may leave no trace in what is returned. Then it must agree as it is.
        is_early = _identity(checked) != _identity(sides[1][1][-1])
        is_lost = is_early and compare_outputs(results[0], results[1], EXACT) is None
        return compare(expected, actual) if is_lost else compare(*results)

    def _call(self, tester: Any, config: Config, answer: Callable[[Config, Feeds], Arrays]) -> Arrays:
        assert self._model is not None
        inputs = self._program.inputs
        feed_data = {name: {"data": np.array(tensor.data), "lod": tensor.lod} for name, tensor in inputs.items()}
        with backed_by(Backing(list(inputs), self._program.outputs, answer)):
            model, params = self._model.program, self._model.params
            result = tester.run_test_config(model, params, self._theirs, Config(config), feed_data)
        if not isinstance(result, Mapping):
            raise UsageError(f"run_test_config must return the outputs by name, not {type(result).__name__}")
        return {name: np.asarray(array) for name, array in result.items()}

    def _program_of(self, config: Config, feeds: Feeds) -> ProgramConfig:
        assert self._model is not None
        if config.model is None:
            raise UsageError("its run_test_config gives the Config no model: give it a program and its weights")
        if config.model == (self._model.program, self._model.params):
            return self._program.with_inputs(feeds)
        folder = Path(tempfile.mkdtemp(prefix="autoscan-model-"))
        files = ModelFiles(folder / "model.pdmodel", folder / "model.pdiparams").as_temporary()
        for path, content in zip(files.paths, config.model):
            path.write_bytes(content)
        saved = saved_program(self._session, files, {name: tensor.data for name, tensor in feeds.items()})
        return replace(saved, files=files, inputs={name: feeds[name] for name in saved.inputs})

    def _in_worker(self, function: Callable[..., Any], *arguments: Any) -> Any:
        with suppress(WorkerLost, CallFailed):  # The check meets the same, and reports it.
            return self._session.pool.call(function, *arguments, timeout=self._session.settings.timeout)
        return None


def _identity(run: _Run) -> tuple[Any, ...]:
    return run.key, run.config.family, run.config.variant, run.config.options


def _shapes(outputs: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in outputs.items()}
