"""The new IR's part of a finding's script."""

from __future__ import annotations

from dataclasses import replace

from autoscan.paddle.predictor import Setup, runs_as_declared
from autoscan.targets.base import Job, Outcome
from autoscan.targets.pir.pipeline import new_ir_calls, pir_pass_names, run_in_pir
from autoscan.targets.repro import answers_of, create_predictor


def run_new_ir(job: Job, onednn: bool = False) -> Outcome:
    calls = new_ir_calls(job.model, onednn)
    if job.options.passes is not None:
        calls.append(("enable_custom_passes", pir_pass_names(job.options, onednn), True))
    predictor = create_predictor(job, Setup(calls, replace(job.options, passes=None)))
    runs, _ = runs_as_declared(job.model, job.runs)
    return Outcome(answers_of(predictor, runs))


def list_ops(job: Job) -> Outcome:
    return run_in_pir(job, onednn=False)
