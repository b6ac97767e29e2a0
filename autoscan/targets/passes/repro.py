"""The CPU passes' part of a finding's script."""

from __future__ import annotations

from pathlib import Path

from autoscan.paddle.predictor import Setup
from autoscan.targets.base import Job, Outcome
from autoscan.targets.deployment import Deployment
from autoscan.targets.passes.pipeline import run_with_passes


def run_passes(job: Job) -> Outcome:
    # With oneDNN off, Paddle discards an edited pass list. Without the placement pass, no op uses oneDNN.
    switch = "disable_mkldnn" if job.options.passes is None else "enable_mkldnn"
    return Deployment(job, Setup([(switch,)], job.options), Path.cwd()).outcome(job.runs)


def list_ops(job: Job) -> Outcome:
    return run_with_passes(job, onednn=False)
