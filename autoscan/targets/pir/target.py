"""Paddle 3's new IR: the translation into it, its passes and its executor."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.oracle.failure import Failure
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Options
from autoscan.targets.base import Job, Missing, Outcome, Reach, Repro, Target
from autoscan.targets.deployment import WITHOUT_ONEDNN, usual_settings
from autoscan.targets.machine import Machine
from autoscan.targets.pir.pass_manager import run_pass_manager
from autoscan.targets.pir.pipeline import pir_pass_names, run_in_pir
from autoscan.targets.pir.repro import list_ops, run_new_ir

NEEDS_CPU_WHEEL = 'pip install ".[cpu]", in an environment without paddlepaddle-gpu'


class Pir(Target):
    name = "pir"
    summary = "Paddle 3's new IR and its passes: values and the op list"
    takes_config, settings = True, WITHOUT_ONEDNN

    def missing(self, machine: Machine) -> Missing | None:
        return None if machine.paddle3 else Missing(f"Paddle {machine.paddle} has no new-IR predictor", NEEDS_CPU_WHEEL)

    def usual_settings(self, program: ProgramConfig) -> Sequence[str]:
        return usual_settings(self.settings, program, reloads=bool(program.weights))

    def reach(self, job: Job) -> Reach:
        return Reach.PERHAPS

    def pass_names(self, job: Job) -> list[str]:
        return pir_pass_names(job.options, onednn=False)

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(list_ops if failure.kind == "nodes" else run_new_ir)

    def repro_under(self, options: Options, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_pass_manager) if options.pass_manager else self.repro(failure, machine)

    def run(self, job: Job) -> Outcome:
        return run_pass_manager(job) if job.options.pass_manager else run_in_pir(job, onednn=False)
