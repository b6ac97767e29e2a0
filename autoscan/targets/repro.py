"""What the back ends' parts of a finding's script share."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import Path

from autoscan.oracle.failure import changed_input
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, Setup, make_config
from autoscan.program.runs import Arrays, Run
from autoscan.targets.base import Answer, Job, Outcome
from autoscan.workers.inside import printed


def create_predictor(job: Job, setup: Setup) -> Predictor:
    """The model's files go into the current folder. `setup.options` adds its config calls and edits the passes."""
    return Predictor(make_config(setup, job.model, Path.cwd()))


def answers_of(predictor: Predictor, runs: list[Run]) -> list[Answer]:
    return [Answer(run.label, predictor.run(run.feeds)) for run in runs]


def run_watching_feeds(run_back_end: Callable[[Job], Outcome], job: Job) -> Outcome:
    """The feeds are the caller's, and must be afterwards as they were before."""
    arrays = {(run.label, name): tensor.data for run in job.runs for name, tensor in run.feeds.items()}
    before = {key: array.tobytes() for key, array in arrays.items()}
    outcome = run_back_end(job)
    changed = [key for key, array in arrays.items() if array.tobytes() != before[key]]
    if changed and isinstance(outcome, Outcome):
        outcome.breaches.append(changed_input(changed[0][1]))
    return outcome


def plain_outputs(job: Job, setup: Setup | None = None) -> dict[str, Arrays]:
    """The reference: Paddle with no passes and no oneDNN."""
    return dict(create_predictor(job, setup or PLAIN_CPU).run_all({run.label: run for run in job.runs}.values()))


def raise_logged_error(source_file: str, start: int = 0) -> None:
    """Paddle only logs an engine's errors, and hands out whatever the outputs then hold."""
    if logged := re.search(rf"^E\d+ \S+ +\d+ {source_file}:\d+\] (.+?)(?=^[IWE]\d+ |\Z)", printed(start), re.M | re.S):
        raise RuntimeError(f"the back end failed, and Paddle carried on: {logged[1].strip()}")
