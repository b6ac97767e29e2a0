"""OpenVINO's part of a finding's script."""

from __future__ import annotations

import os
from dataclasses import replace

from autoscan.oracle.nodes import Partition
from autoscan.paddle import wheel
from autoscan.paddle.predictor import Setup, block_ops, runs_as_declared
from autoscan.targets.base import Job, Outcome
from autoscan.targets.repro import answers_of, create_predictor, raise_logged_error


def run_openvino(job: Job) -> Outcome:
    fp32 = wheel.core().AnalysisConfig.Precision.Float32
    calls = [("set_optim_cache_dir", os.getcwd()), ("enable_openvino_engine", fp32)]
    predictor = create_predictor(job, Setup(calls, replace(job.options, passes=None)))
    runs, _ = runs_as_declared(job.model, job.runs)
    try:
        answers = answers_of(predictor, runs)
    finally:
        raise_logged_error(r"engine\w*\.(?:cc|h)")
    desc = predictor.program()
    ops = [op.type() for op in block_ops(desc.block(0))]
    engines = [[op.type for op in job.program.ops if op.type not in ops]] * ops.count("openvino_engine")
    return Outcome(answers, partition=Partition(engines, [op for op in ops if op != "openvino_engine"]))
