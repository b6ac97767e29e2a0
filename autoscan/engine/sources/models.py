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
from autoscan.paddle.models.loading import Loaded, load_model, why_unrunnable
from autoscan.program.check import Check, Tolerance
from autoscan.program.saved import ModelFiles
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
            base = Check(target.name, target.variants[0], options, nodes, tolerance=tolerance, ranges=loaded.ranges)
            # Half precision is for the user to ask for, as it is in a deployment.
            variants = [
                variant
                for variant in selection.variants_of(target, loaded.program)
                if selection.names_variants or variant.precision == "fp32"
            ]
            tasks += [Task(replace(base, variant=variant, reruns=True)) for variant in variants]
        self._trial = Trial(loaded.program, selection.applied_to(tasks), is_deployed=True, is_stand_in=loaded.is_copy)

    def listed(self) -> Iterable[Trial]:
        return [self._trial]

    def observe(self, result: Result) -> None:
        if result.invalid is not None:
            raise UsageError(f"Paddle refuses the model: {result.invalid}")


def load_in_worker(pool: WorkerPool, files: ModelFiles, wishes: Wishes, seed: int, timeout: float) -> Loaded:
    """A model that plain Paddle cannot run is bad input, and no finding."""
    obstacle = None
    try:
        loaded = pool.call(load_model, files, wishes, seed, timeout=timeout)
        if isinstance(loaded, UsageError):
            raise loaded
        obstacle = loaded.obstacle
        if (why := pool.call(why_unrunnable, loaded, timeout=timeout)) is None:
            return loaded
    except WorkerLost as lost:
        why = f"plain Paddle does not survive loading and running it: {lost}."
    raise UsageError(f"{files.program}: {why}" + f" The cause may be this: {obstacle}" * bool(obstacle))
