"""Running a program on a GPU without TensorRT."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.pass_log import logged_passes
from autoscan.paddle.predictor import Predictor, Setup, make_config, pass_list, require_passes
from autoscan.targets.base import Answer, Declined, Job, Outcome
from autoscan.targets.passes.pipeline import ops_left, watching_ops
from autoscan.targets.pir.pass_manager import run_pass_manager
from autoscan.targets.tensorrt.native import gpu

_POOL_MIB = 64


def gpu_calls(precision: str = "fp32") -> list[tuple[Any, ...]]:
    modes = wheel.core().AnalysisConfig.Precision
    return [("enable_use_gpu", _POOL_MIB, 0, modes.Half if precision == "fp16" else modes.Float32)]


def gpu_passes(precision: str = "fp32") -> list[str]:
    return pass_list(Setup(gpu_calls(precision))) if wheel.core().is_compiled_with_cuda() else []


def run_predictor(job: Job) -> Outcome:
    """The passes need no kernel, so the op list stands on any GPU."""
    is_pir, precision = is_pir_file(job.model), job.variant.precision
    if is_pir and job.options.passes is not None:
        raise Declined(Status.UNSUPPORTED, "a list of passes is not applied to a .json model on a GPU")
    require_passes(job.options, gpu_passes)
    options, watched = (job.options, None) if is_pir else watching_ops(job, job.options, gpu_passes(precision))
    has_kernels = gpu.has_kernels()
    gpu.take_last_error()
    with logged_passes() as changed:
        config = make_config(Setup(gpu_calls(precision), options, logs=True), job.model)
        is_on_gpu, predictor = config.use_gpu(), Predictor(config)
    ops = None if is_pir else ops_left(predictor, watched, changed)
    outcome = Outcome(reached=is_on_gpu, ops=ops, passes=changed)
    if has_kernels:
        outcome.answers = [Answer(*answer) for answer in predictor.run_all(job.runs)]
        outcome.run_seconds = predictor.seconds
    return _with_values_vouched_for(outcome)


def run_executor(job: Job) -> Outcome:
    gpu.has_kernels()
    gpu.take_last_error()
    return _with_values_vouched_for(run_pass_manager(job, on_gpu=True))


def _with_values_vouched_for(outcome: Outcome) -> Outcome:
    """A kernel that is missing or fails to launch does not raise: the outputs are just stale memory."""
    if not gpu.has_kernels():
        why = "its values need Paddle's kernels, and the wheel has none for this GPU"
        return replace(outcome, answers=[], declined=Declined(Status.UNDECIDED, why))
    if error := gpu.take_last_error():
        raise RuntimeError(f"CUDA error {error} while running")
    return outcome
