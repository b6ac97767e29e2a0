"""Hypothesis as a source of programs. Drawing runs no check, so workers never wait for one another."""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import replace

import hypothesis
from hypothesis import HealthCheck, Phase, Verbosity
from hypothesis import strategies as st
from hypothesis.errors import Flaky, Unsatisfiable, UnsatisfiedAssumption

from autoscan.engine.sources.base import Source
from autoscan.engine.sources.seeding import has_paddle, seed_paddle
from autoscan.engine.trial import Origin, Trial
from autoscan.tester.hypothesis_internals import without_local_constants, without_mutations

_LARGEST_BATCH = 100
_FIRST_BATCH = 10
#: A tester that filters gets this many draws for each valid program that it owes, and at least _LEAST_DRAWS.
_DRAWS_PER_PROGRAM = 20
_LEAST_DRAWS = 300


class Escape(BaseException):
    """Leaves Hypothesis at once. An ordinary exception would be shrunk and replayed."""

    def __init__(self, error: BaseException | None = None) -> None:
        self.error = error


def drawn_trials(source: Source, seed: Hashable, wanted: int | None) -> Iterator[Trial]:
    """Trials until `wanted` of them are not filtered, or without end. The same seed gives the same ones."""
    valid = drawn = 0
    for number in itertools.count():
        # Workers wait for the first batch, so a long scan begins with small ones.
        size = _LARGEST_BATCH if wanted and wanted <= _LARGEST_BATCH else _FIRST_BATCH << min(number, 8)
        owed = size if wanted is None else max(wanted - valid, _FIRST_BATCH) * (1 + drawn) // (1 + valid)
        size = min(size, owed, _LARGEST_BATCH)
        digest = hashlib.sha256(f"{seed} {source.seed_name} {number}".encode()).digest()
        # Every batch starts with the simplest program. That is worth checking once, unless time may allow no other.
        repeated = number > 0 or wanted is None
        most_valid = None if wanted is None else wanted - valid + repeated
        batch = draw_batch(source, int.from_bytes(digest[:7], "big"), size + repeated, most_valid=most_valid)
        is_exhausted = len(batch) < size + repeated and sum(not trial.filtered for trial in batch) != most_valid
        batch[:] = (batch[repeated:] or batch[: number == 0])[::-1]
        while batch:  # A trial that has been checked is let go, and with it the files of a traced program.
            yield (trial := batch.pop())
            valid, drawn = valid + (not trial.filtered), drawn + 1
            if valid == wanted:
                return
        if is_exhausted or drawn >= max(_LEAST_DRAWS, _DRAWS_PER_PROGRAM * (wanted or valid)):
            return


def draw_batch(
    source: Source, seed: int, size: int, most: int | None = None, most_valid: int | None = None
) -> list[Trial]:
    """Its size shapes every draw of a batch, so one that is to end early is told when."""
    batch: list[Trial] = []
    valid = 0

    def keep(trial: Trial) -> None:
        nonlocal valid
        batch.append(trial)
        valid += not trial.filtered
        if len(batch) == most or valid == most_valid:
            raise Escape

    had_paddle = has_paddle()
    explore(source, seed, size, keep, shrinks=False)
    # Where the first draw imported Paddle, that one had no seed.
    return batch if had_paddle == has_paddle() else draw_batch(source, seed, size, most, most_valid)


def explore(source: Source, seed: int, size: int, visit: Callable[[Trial], None], shrinks: bool) -> None:
    """Hand a batch's trials to `visit`. With `shrinks`, Hypothesis minimises the first for which it raises."""
    place, failed_at = 0, None

    @st.composite
    def trials(draw: st.DrawFn) -> Trial:
        seed_paddle(seed, place if failed_at is None else failed_at)
        try:
            return source.draw(draw)
        except UnsatisfiedAssumption:
            return Trial(None, filtered=True)
        except Exception as error:
            raise Escape(error) from None

    @hypothesis.seed(seed)
    @hypothesis.settings(
        hypothesis.settings.get_profile("default"),
        max_examples=size,
        phases=[Phase.generate, Phase.shrink] if shrinks else [Phase.generate],
        database=None,
        deadline=None,
        derandomize=False,
        print_blob=False,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
        verbosity=Verbosity.quiet,
    )
    @hypothesis.given(trials())
    def run(trial: Trial) -> None:
        nonlocal place, failed_at
        try:
            visit(replace(trial, origin=Origin(seed, size, place)))
        except Exception:
            failed_at = place if failed_at is None else failed_at
            raise
        finally:
            place += 1

    try:
        with without_local_constants(), without_mutations(), suppress(Unsatisfiable, *([Flaky] if shrinks else [])):
            run()
    except Escape as escape:
        if escape.error is not None:
            raise escape.error from None
