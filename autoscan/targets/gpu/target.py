"""Paddle's own GPU kernels and passes, without TensorRT."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.oracle.failure import Failure
from autoscan.paddle.predictor import passes_left
from autoscan.program.variant import Options
from autoscan.targets.base import Job, Missing, Outcome, Repro, Target
from autoscan.targets.gpu.pipeline import gpu_passes, run_executor, run_predictor
from autoscan.targets.machine import Machine
from autoscan.targets.tensorrt.engine import NO_KERNELS, gpu_reference
from autoscan.targets.tensorrt.native import gpu
from autoscan.targets.tensorrt.native.driver import is_cuda_error
from autoscan.targets.tensorrt.repro import cpu_or_gpu_outputs, turn_off_tf32


class Gpu(Target):
    name = "gpu"
    summary = "Paddle's own GPU kernels and passes: values and the op list"
    precisions = ("fp32", "fp16")
    takes_config = has_own_reference = True

    def missing(self, machine: Machine) -> Missing | None:
        if not machine.gpus:
            return Missing("no GPU is visible", "use a machine with an NVIDIA GPU")
        if not machine.has_cuda:
            return Missing(f"Paddle {machine.paddle} was built without CUDA", "use a build of Paddle for GPUs")
        return None

    def uses_gpu(self, machine: Machine) -> bool:
        return True

    def spoils_worker(self, failure: Failure) -> bool:
        return is_cuda_error(failure)

    def warm_up(self) -> list[str]:
        return [] if gpu.has_kernels() else [NO_KERNELS]

    def editable_passes(self) -> Sequence[str]:
        return gpu_passes()

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, gpu_passes(job.variant.precision))

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_predictor, cpu_or_gpu_outputs, turn_off_tf32)

    def repro_under(self, options: Options, failure: Failure, machine: Machine) -> Repro:
        own = self.repro(failure, machine)
        return own._replace(run=run_executor) if options.pass_manager else own

    def run(self, job: Job) -> Outcome:
        outcome = run_executor(job) if job.options.pass_manager else run_predictor(job)
        # What is under test is then the configuration. With none, plain Paddle there would be held against itself.
        if outcome.answers and job.options.changed():
            outcome.reference = gpu_reference(job)
        return outcome
