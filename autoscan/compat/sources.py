"""A tester's enumerated or drawn programs, as sources for the engine."""

from __future__ import annotations

import heapq
import logging
import os
import random
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol
from unittest import SkipTest

from hypothesis import strategies as st

from autoscan.engine.results import Result
from autoscan.engine.sources.base import Source
from autoscan.engine.trial import Trial
from autoscan.oracle.status import DECLINED
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

LOG = logging.getLogger("autoscan.compat")
LOG.setLevel(getattr(logging, os.environ.get("PADDLE_TEST_LOGLEVEL", "").upper(), logging.INFO))


class Hooks(Protocol):
    """Both must be called before the next program is made, which may change what they read from the tester."""

    def is_valid(self, program: Any) -> bool: ...

    def trials(self, program: Any) -> list[Trial]: ...


class Skipped(BaseException):
    """Carries a hook's `skipTest` past the engine, which takes any exception for a fault of the tester."""


@contextmanager
def _skips_carried() -> Iterator[None]:
    try:
        yield
    except SkipTest as skip:
        raise Skipped(str(skip)) from None


@dataclass
class Tally:
    """Programs, by what came of them."""

    valid: int = 0
    without_config: int = 0
    #: This machine could judge none of their checks.
    unjudged: int = 0
    #: No ignore rule matched one of their checks, and that check compared something.
    succeeded: int = 0

    def count(self, result: Result) -> None:
        if result.trial.filtered:
            return
        self.valid += 1
        self.without_config += not result.trial.tasks
        statuses = {verdict.status for verdict in result.verdicts}
        self.unjudged += bool(statuses) and statuses <= set(DECLINED)
        self.succeeded += any(
            not task.known_faults and (verdict.values_compared or verdict.nodes_compared)
            for task, verdict in zip(result.trial.tasks, result.verdicts)
        )


@dataclass
class ValidatedTrial(Trial):
    #: Its tester's word on a simpler form of the program.
    is_valid: Callable[[ProgramConfig], bool] = field(kw_only=True)


class TalliedSource(Source):
    tally: Tally

    def admits(self, trial: Trial, program: ProgramConfig, check: Check) -> bool:
        return not isinstance(trial, ValidatedTrial) or trial.is_valid(program)

    def observe(self, result: Result) -> None:
        self.tally.count(result)
        for verdict in result.verdicts:
            LOG.debug(
                "%s on %s, %s: %s", verdict.status, verdict.check.target, verdict.check.variant, result.trial.program
            )


class Listed(TalliedSource):
    def __init__(self, trials: Iterable[Trial]) -> None:
        self._trials = trials

    def listed(self) -> Iterator[Trial]:
        with _skips_carried():
            yield from self._trials


class Drawn(TalliedSource):
    draws = True

    def __init__(self, sample: Callable[[DrawFn], Any], hooks: Hooks, examples: int, attempt: int) -> None:
        self._sample, self._hooks, self.examples, self._attempt = sample, hooks, examples, attempt

    @property
    def seed_name(self) -> str:
        return f"{super().seed_name} {self._attempt}"

    def draw(self, draw: DrawFn) -> Trial:
        with _skips_carried():
            program = self._sample(draw)
            if not self._hooks.is_valid(program):
                return Trial(None, filtered=True)
            trials = self._hooks.trials(program)
            # A draw is one program, and a run_test_config may run several.
            return trials[draw(st.integers(0, len(trials) - 1))] if len(trials) > 1 else trials[0]


def sampled(
    programs: Iterable[Any], hooks: Hooks, rng: random.Random, cap: int | None, share: float
) -> Iterator[Trial]:
    """The trials of a `share` of the valid programs: at most `cap` of them, and at least one.

    Each program gets a random key and the lowest keys win, so one pass samples the whole enumeration evenly.
    """
    kept: list[tuple[float, int, list[Trial]]] = []
    has_yielded = False
    for place, program in enumerate(programs):
        if not hooks.is_valid(program):
            yield Trial(None, filtered=True)
            continue
        key = rng.random()
        if cap is None and key < share:
            has_yielded = True
            yield from hooks.trials(program)
        elif len(kept) < (cap or 1):
            heapq.heappush(kept, (-key, place, hooks.trials(program)))
        elif -key > kept[0][0]:
            heapq.heapreplace(kept, (-key, place, hooks.trials(program)))
    chosen = [entry for entry in kept if -entry[0] < share] or ([] if has_yielded else heapq.nlargest(1, kept))
    for _, _, trials in sorted(chosen, key=lambda entry: entry[1]):
        yield from trials
