"""Paddle2ONNX, then ONNX Runtime on the CPU."""

from __future__ import annotations

import math
import os
import re
import time
from functools import cache
from importlib import util
from typing import Any

from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
from autoscan.program.variant import Variant
from autoscan.targets.base import Answer, Declined, Job, Missing, Outcome, Repro, Target
from autoscan.targets.machine import Machine
from autoscan.targets.onnx.export import (
    DEFAULT_OPSET,
    export,
    fitting_runs,
    install_command,
    kept_files,
    load_exporter,
    missing_exporter,
    under_paddle_names,
)
from autoscan.targets.onnx.repro import run_onnxruntime

_ERRORS_ONLY = 3
_NO_KERNEL = re.compile(r"NOT_IMPLEMENTED : .*? for (\w+)\(|(\w+) operator does not support double")


class OnnxRuntime(Target):
    name = "onnxruntime"
    summary = "Paddle2ONNX, then ONNX Runtime: values"
    packages = ("paddle2onnx", "onnxruntime")
    # Opset 18 has the ops that 13 lacks, and other forms of reductions, splits and normalisations.
    variants = (Variant(opset=DEFAULT_OPSET), Variant(dynamic_shape=True, opset=DEFAULT_OPSET), Variant(opset=18))

    def missing(self, machine: Machine) -> Missing | None:
        if util.find_spec("onnxruntime") is None:
            return Missing("ONNX Runtime is not installed", install_command(machine))
        return missing_exporter(machine)

    def warm_up(self) -> list[str]:
        load_exporter()
        _runtime()
        return []

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_onnxruntime)

    def run(self, job: Job) -> Outcome:
        model = export(job)
        try:
            return _outcome(model, job)
        except Exception as error:
            if lacks := _NO_KERNEL.search(str(error)):
                op = next(filter(None, lacks.groups()))
                raise Declined(Status.UNSUPPORTED, f"ONNX Runtime has no {op} kernel for this dtype") from None
            raise


def _outcome(model: bytes | str, job: Job) -> Outcome:
    options = _runtime().SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _ERRORS_ONLY
    session = _runtime().InferenceSession(model, options, providers=["CPUExecutionProvider"], enable_fallback=False)
    inputs = {tensor.name: tensor.shape for tensor in session.get_inputs()}
    outputs = [tensor.name for tensor in session.get_outputs()]
    outcome = Outcome(reached=True, files=kept_files(model))
    for run in fitting_runs(job, inputs):
        feeds, started = {name: run.feeds[name].data for name in inputs}, time.perf_counter()
        arrays = session.run(outputs, feeds)
        outcome.run_seconds = min(time.perf_counter() - started, outcome.run_seconds or math.inf)
        outcome.answers.append(Answer(run.label, under_paddle_names(job, dict(zip(outputs, arrays)))))
    return outcome


@cache
def _runtime() -> Any:
    # Only the variable stops the event that is sent on start-up, and older releases know only the call.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    return onnxruntime
