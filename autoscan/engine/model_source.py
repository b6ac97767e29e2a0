"""A saved model as a source."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from autoscan.engine.results import Result
from autoscan.engine.session import Session
from autoscan.engine.source import Source, Task, Trial
from autoscan.errors import UsageError
from autoscan.models.feeds import Wishes
from autoscan.models.files import ModelFiles
from autoscan.models.loading import load_model
from autoscan.models.tolerance import model_tolerance
from autoscan.program.check import Check, Tolerance
from autoscan.program.variant import Options
from autoscan.workers.worker import WorkerLost


class ModelSource(Source):
    def __init__(
        self,
        session: Session,
        name: str,
        files: ModelFiles,
        wishes: Wishes,
        options: Options,
        tolerance: Tolerance | None = None,
    ) -> None:
        settings, targets = session.settings, session.targets_for()
        self.name, self.targets = name, [target.name for target in targets]
        try:
            loaded = session.call(load_model, files, wishes, settings.effective_seed, timeout=settings.timeout)
        except WorkerLost as lost:
            raise UsageError(f"{self.name}: plain Paddle does not survive loading and running it: {lost}.") from None
        if isinstance(loaded, UsageError):
            raise loaded
        #: How the model was read and fed.
        self.lines = [f"{files.program}: {len(loaded.program.op_types):,} ops.", *loaded.lines]
        tasks = []
        for target in targets:
            nodes = "any" if target.is_paddle_trt else target.expected_nodes(loaded.program)
            base = Check(target.name, target.variants[0], options, nodes)
            for variant in target.variants:
                # Half precision is for the user to ask for, since no one tolerance suits every network there.
                if settings.variant or variant.precision == "fp32":
                    allowed = tolerance or model_tolerance(variant.precision, loaded.outputs)
                    tasks.append(Task(replace(base, variant=variant, tolerance=allowed, ranges=loaded.ranges)))
        self._trial = Trial(loaded.program, settings.applied_to(tasks))

    def listed(self) -> Iterable[Trial]:
        return [self._trial]

    def observe(self, result: Result) -> None:
        if result.invalid is not None:
            raise UsageError(f"Paddle refuses the model: {result.invalid}")
