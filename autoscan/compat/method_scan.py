"""One test method's scans. However often it calls `run_test`, it is judged once, at its end."""

from __future__ import annotations

import atexit
import inspect
import math
import os
import random
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from unittest import SkipTest

import hypothesis
from hypothesis import strategies as st
from hypothesis.errors import DidNotReproduce

from autoscan.compat.framework import Framework
from autoscan.compat.sources import Drawn, Hooks, Listed, Skipped, TalliedSource, Tally, sampled
from autoscan.compat.tasks import TARGETS, placement_of
from autoscan.engine import events
from autoscan.engine.trial import Trial
from autoscan.report.report import Scan
from autoscan.targets.registry import load_target
from autoscan.tester.hypothesis_internals import overridden, seed_on, settings_on, without_local_constants

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

#: Under a tester's own @given, trials wait until there are this many, so that the workers have a queue.
_BATCH = 50
#: How often a drawn tester may draw afresh to reach its `min_success_num`.
_ATTEMPTS = 8


def share_of_cases() -> float:
    return float(os.environ.get("TEST_NUM_PERCENT_CASES", "1"))


class MethodScan:
    def __init__(self, framework: Framework, tester: type, family: str) -> None:
        """A tester that yields no configuration is reported under the target of `family`."""
        self._framework, self.session = framework, framework.session
        self.name = f"{_file_name(tester, framework.folder)}::{tester.__name__}"
        self._seed_name = self.name.rpartition("/")[2]
        self._rng = random.Random(f"{self.session.settings.effective_seed} {self._seed_name}")
        self._tally = Tally()
        #: Under the tester's own @given, the trials that have not run yet.
        self._waiting: list[Trial] | None = None
        self._has_scanned = False
        self._targets = list(dict.fromkeys([*placement_of(self.session, family).targets, *TARGETS]))
        engines = map(load_target, placement_of(self.session, "tensorrt").targets)
        #: The targets that only plan this run's TensorRT configurations.
        self.plans = [target.name for target in engines if not target.computes_values]
        self._deadline = time.monotonic() + (framework.time_share or math.inf)
        self._folders: list[Path] = []

    def new_folder(self) -> Path:
        """For the files of one saved model."""
        self._folders.append(Path(tempfile.mkdtemp(prefix="autoscan-model-")))
        return self._folders[-1]

    def new_seed(self) -> int:
        return self._rng.randrange(1 << 31)

    def close(self) -> None:
        for folder in self._folders:
            if self._framework.failing:  # A finding may be met again, and still names its model's files.
                atexit.register(shutil.rmtree, folder, ignore_errors=True)
            else:
                shutil.rmtree(folder, ignore_errors=True)

    @property
    def trt_version(self) -> str | None:
        machine = self.session.machine
        return machine.trt_compiled if self.plans else machine.trt_loaded or machine.trt_compiled

    def notice(self, text: str) -> None:
        self._framework.current(events.Notice(text))

    def fail(self, message: str) -> None:
        self._framework.current(events.TesterFailed(self.name, message))

    def skip(self, reason: str) -> None:
        """It is in the report all the same."""
        source = Listed(())
        source.name, source.skip_reason, self._has_scanned = self.name, reason, True
        self._framework.scan([source], None)

    def enumerate(self, programs: Iterable[Any], hooks: Hooks, share: float = 1.0) -> None:
        trials = sampled(programs, hooks, self._rng, self.session.settings.max_examples, share)
        if self._waiting is None:
            self._scan(Listed(trials))
        elif time.monotonic() < self._deadline:
            self._waiting += trials
            if len(self._waiting) >= _BATCH:
                self._flush()

    def draw(self, sample: Callable[[DrawFn], Any], hooks: Hooks, examples: int, least: int) -> None:
        """Check `examples` valid programs, and go on for a while if fewer than `least` of them succeed."""
        capped = min(examples, self.session.settings.max_examples or examples)
        least, self._tally = math.ceil(least * capped / max(examples, 1)), Tally()
        tally = self._tally
        for attempt in range(_ATTEMPTS):
            before = tally.valid
            self._scan(Drawn(sample, hooks, capped, attempt))
            report = self._framework.current
            is_settled = report.findings or report.tester_errors or time.monotonic() > self._deadline
            if is_settled or tally.succeeded + tally.unjudged >= least or tally.unjudged == tally.valid:
                return
            if tally.valid - before < capped:  # Its strategies have no more.
                break
        if tally.without_config < tally.valid:
            self.fail(
                f"min_success_num asks for {least} programs, but only {tally.succeeded} of its {tally.valid} "
                "valid ones were checked outside its ignore rules."
            )

    def reproduce(self, sample: Callable[[DrawFn], Any], hooks: Hooks, decorator: Callable[..., Any]) -> None:
        """Check the program that a `hypothesis.reproduce_failure` stands for."""

        @decorator
        @hypothesis.given(st.composite(lambda draw: sample(draw))())
        def check(program: Any) -> None:
            self.enumerate([program], hooks)

        with self.around(check), suppress(DidNotReproduce):
            check()

    @contextmanager
    def around(self, method: Any) -> Iterator[None]:
        """Give a method that has its own @given its settings, and no other test any."""
        if not hypothesis.is_hypothesis_test(method):
            yield
            return
        function, settings = getattr(method, "__func__", method), self.session.settings
        own = settings_on(function)
        is_short = share_of_cases() < 1 or os.environ.get("HYPOTHESIS_TEST_PROFILE") == "ci"
        examples = own.max_examples if own else 100 if is_short else 1000
        ours = hypothesis.settings(
            own,
            max_examples=min(examples, settings.max_examples or examples),
            deadline=None,
            derandomize=False,
            database=None,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        seed = seed_on(function)
        seed = f"{settings.effective_seed} {self._seed_name}" if seed is None else seed
        self._waiting = []
        with overridden(function, ours, seed), without_local_constants():
            yield
        self._flush()
        self._waiting = None

    def conclude(self) -> None:
        """A method that never asked for a scan is an ordinary test."""
        if not self._has_scanned:
            return
        if self._tally.valid and self._tally.without_config == self._tally.valid:
            self.fail("it checked nothing: sample_predictor_configs yielded no configuration.")
        if any(scan.target in self.plans and scan.checks for scan in self._framework.current.scans):
            self._explain_plan()
        self._framework.conclude(self.name)

    def _explain_plan(self) -> None:
        if missing := load_target("tensorrt").missing(self.session.machine):
            self.notice(f"TensorRT's values were not checked: {missing.why}.")
        self.notice(f"get_trt_runtime_version() answered with the compiled version, {self.trt_version}.")

    def _flush(self) -> None:
        if self._waiting:
            trials, self._waiting = self._waiting, []
            self._scan(Listed(trials))

    def _scan(self, source: TalliedSource) -> None:
        source.name, source.tally, source.targets = self.name, self._tally, self._targets
        self._has_scanned, report = True, self._framework.current
        budget = None if self._deadline == math.inf else max(self._deadline - time.monotonic(), 1e-3)
        try:
            self._framework.scan([source], budget)
        except Skipped as skip:
            raise SkipTest(str(skip)) from None
        finally:
            report.testers[self.name] = _in_use(report.testers.get(self.name, []))


def _in_use(scans: list[Scan]) -> list[Scan]:
    """Which targets a tester wants shows only as it runs. Every row counts all its programs."""
    fullest = max(scans, key=lambda scan: scan.generated, default=None)
    if fullest is None:
        return []
    for scan in scans:
        scan.generated, scan.filtered, scan.invalid = fullest.generated, fullest.filtered, fullest.invalid
    return [scan for scan in scans if scan.checks] or [fullest]


def _file_name(tester: type, folder: Path) -> str:
    try:
        path = Path(inspect.getfile(tester)).absolute()
    except (OSError, TypeError):
        return tester.__module__
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)
