"""The CPU passes' part of a finding's script."""

from __future__ import annotations

from autoscan.paddle.predictor import Setup
from autoscan.targets.base import Job, Outcome
from autoscan.targets.passes.pipeline import run_with_passes
from autoscan.targets.repro import answers_of, create_predictor


def run_passes(job: Job) -> Outcome:
    # With oneDNN off, Paddle discards an edited pass list. Without the placement pass, no op uses oneDNN.
    switch = "disable_mkldnn" if job.options.passes is None else "enable_mkldnn"
    predictor = create_predictor(job, Setup([(switch,)], job.options))
    return Outcome(answers_of(predictor, job.runs))


def list_ops(job: Job) -> Outcome:
    return run_with_passes(job, onednn=False)
