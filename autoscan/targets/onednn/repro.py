"""oneDNN's part of a finding's script, under either IR."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from autoscan.paddle.predictor import Setup, pass_list
from autoscan.targets.base import Job, Outcome
from autoscan.targets.deployment import Deployment
from autoscan.targets.passes.pipeline import run_with_passes
from autoscan.targets.pir.pipeline import run_in_pir
from autoscan.targets.pir.repro import run_new_ir


def run_onednn(job: Job) -> Outcome:
    calls, options = [("enable_mkldnn",)], job.options
    if options.passes is not None and (placement := pass_list(Setup(calls))[0]) not in options.passes:
        options = replace(options, passes=(placement, *options.passes))
    return Deployment(job, Setup(calls, options), Path.cwd()).outcome(job.runs)


def list_ops(job: Job) -> Outcome:
    return run_with_passes(job, onednn=True)


def run_new_ir_onednn(job: Job) -> Outcome:
    return run_new_ir(job, onednn=True)


def list_new_ir_ops(job: Job) -> Outcome:
    return run_in_pir(job, onednn=True)
