"""What scans in one process share. It puts the phases together, and none of them knows it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from autoscan import catalogue
from autoscan.engine.check.runner import Timeouts
from autoscan.engine.pool import WorkerPool
from autoscan.engine.settings import Settings
from autoscan.engine.sources.selection import Selection
from autoscan.engine.sources.tracer import Tracer
from autoscan.engine.triage.examiner import Examiner
from autoscan.engine.triage.findings import Findings
from autoscan.engine.triage.other_build import OtherBuild
from autoscan.engine.triage.rule_cases import RuleCases
from autoscan.errors import UsageError
from autoscan.faults.baseline import load_baseline
from autoscan.paddle.predictor import refusal_of_calls
from autoscan.paddle.wheel import op_library_error
from autoscan.program.variant import Options
from autoscan.targets.machine import Machine, require_one_paddle
from autoscan.targets.registry import load_target
from autoscan.workers.worker import WorkerLost


class Session:
    def __init__(self, settings: Settings, first_number: int = 0) -> None:
        for name in settings.target:
            load_target(name)
        require_one_paddle()
        settings.require_writable_outputs()
        for path in settings.load_ops:
            if not path.is_file():
                raise UsageError(f"--load-ops {path}: there is no such file. Name the compiled library, a .so.")
        self.pool = WorkerPool(
            settings.workers,
            settings.memory_limit,
            first_number,
            op_libraries=settings.load_ops,
            grows=settings.adds_workers,
        )
        self._rule_cases = RuleCases(self.pool)
        self._other: OtherBuild | None = None
        try:
            if settings.load_ops and (error := self.pool.call(op_library_error)):
                raise UsageError(f"--load-ops: {error}")
            if settings.against is not None:
                self._other = OtherBuild(
                    settings.against, settings.workers, settings.memory_limit, first_number, settings.load_ops
                )
            self.reset(settings)
        except BaseException:
            self.close()
            raise

    def reset(self, settings: Settings) -> None:
        """Start over under other settings, keeping the workers that there are."""
        self._require_calls(settings.config)
        self.settings = settings
        path, updates = settings.baseline, settings.baseline_update
        entries = load_baseline(path, catalogue.known_faults(), may_be_absent=updates) if path else []
        self._rule_cases.forget_entries()
        timeouts = Timeouts(settings.timeout, settings.build_timeout)
        self.examiner = Examiner(self.pool, timeouts, settings.show_known, self._rule_cases, entries, self._other)
        self.findings = Findings(self.examiner, settings.out, settings.shrink_time, updates)
        vars(self).pop("selection", None)

    def _require_calls(self, calls: Sequence[str]) -> None:
        try:
            Options().with_calls(calls)
            refusal = self.pool.call(refusal_of_calls, calls) if calls else None
        except (ValueError, TypeError) as error:
            refusal = f"{error}."
        except WorkerLost as lost:
            refusal = f"Paddle does not survive these calls: {lost}."
        if refusal:
            raise UsageError(f"--config: {refusal}")

    @property
    def machine(self) -> Machine:
        return self.pool.machine

    @cached_property
    def selection(self) -> Selection:
        return Selection(self.settings, self.machine, Tracer(self.pool, self.settings.timeout))

    def close(self) -> None:
        self.pool.close()
        if self._other is not None:
            self._other.pool.close()

    def __enter__(self) -> Session:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
