"""Paddle's CPU passes, without oneDNN."""

from __future__ import annotations

from autoscan.targets.base import Job, Outcome, Target
from autoscan.targets.paddle.cpu_passes import default_passes, run_with_passes
from autoscan.targets.paddle.predictor import passes_left


class Passes(Target):
    name = "passes"
    summary = "Paddle's CPU passes: values and the op list"

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(onednn=False))

    def run(self, job: Job) -> Outcome:
        outcome = run_with_passes(job, onednn=False)
        outcome.reached = sorted(outcome.ops or ()) != sorted(op.type for op in job.program.ops)
        return outcome
