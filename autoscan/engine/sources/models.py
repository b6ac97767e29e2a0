"""A saved model as a source."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autoscan.engine.pool import WorkerPool
from autoscan.engine.results import Result
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.selection import Selection
from autoscan.engine.trial import Task, Trial
from autoscan.errors import UsageError
from autoscan.paddle.models.feeds import Wishes
from autoscan.paddle.models.files import ModelFiles
from autoscan.paddle.models.loading import Loaded, load_model
from autoscan.paddle.models.tolerance import model_tolerance
from autoscan.program.check import Check, Tolerance
from autoscan.program.variant import Options
from autoscan.workers.worker import WorkerLost


class ModelSource(Source):
    def __init__(
        self,
        selection: Selection,
        name: str,
        loaded: Loaded,
        options: Options,
        tolerance: Tolerance | None = None,
    ) -> None:
        targets = selection.targets_for()
        self.name, self.targets = name, [target.name for target in targets]
        tasks = []
        for target in targets:
            nodes = "any" if target.is_paddle_trt else target.expected_nodes(loaded.program)
            base = Check(target.name, target.variants[0], options, nodes)
            for variant in target.variants:
                # Half precision is for the user to ask for, since no one tolerance suits every network there.
                if selection.names_variants or variant.precision == "fp32":
                    allowed = tolerance or model_tolerance(variant.precision, loaded.outputs)
                    tasks.append(Task(replace(base, variant=variant, tolerance=allowed, ranges=loaded.ranges)))
        self._trial = Trial(loaded.program, selection.applied_to(tasks))

    def listed(self) -> Iterable[Trial]:
        return [self._trial]

    def observe(self, result: Result) -> None:
        if result.invalid is not None:
            raise UsageError(f"Paddle refuses the model: {result.invalid}")


def load_in_worker(pool: WorkerPool, files: ModelFiles, wishes: Wishes, seed: int, timeout: float) -> Loaded:
    try:
        loaded = pool.call(load_model, files, wishes, seed, timeout=timeout)
    except WorkerLost as lost:
        raise UsageError(f"{files.program}: plain Paddle does not survive loading and running it: {lost}.") from None
    if isinstance(loaded, UsageError):
        raise loaded
    return loaded
