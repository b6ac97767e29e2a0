"""The new IR's part of a finding's script."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from autoscan.paddle.predictor import Setup, runs_as_declared
from autoscan.targets.base import Job, Outcome
from autoscan.targets.deployment import Deployment
from autoscan.targets.pir.pipeline import new_ir_calls, pir_pass_names, run_in_pir


def run_new_ir(job: Job, onednn: bool = False) -> Outcome:
    calls = new_ir_calls(job.model, onednn)
    if job.options.passes is not None:
        calls.append(("enable_custom_passes", pir_pass_names(job.options, onednn), True))
    deployment = Deployment(job, Setup(calls, replace(job.options, passes=None)), Path.cwd())
    runs, _ = runs_as_declared(job.model, job.runs)
    return deployment.outcome(runs)


def list_ops(job: Job) -> Outcome:
    return run_in_pir(job, onednn=False)
