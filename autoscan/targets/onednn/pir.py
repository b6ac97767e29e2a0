"""oneDNN's kernels and fusions under Paddle 3's new IR."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.oracle.failure import Failure
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import SETTINGS
from autoscan.targets.base import Job, Outcome, Reach, Repro
from autoscan.targets.deployment import usual_settings
from autoscan.targets.machine import Machine
from autoscan.targets.onednn.reach import PLACEMENT_PASSES, reach_of, with_kernels
from autoscan.targets.onednn.repro import list_new_ir_ops, run_new_ir_onednn
from autoscan.targets.pir.pipeline import pir_pass_names, run_in_pir
from autoscan.targets.pir.target import Pir


class PirOneDNN(Pir):
    name = "pir-onednn"
    summary = "oneDNN's kernels and fusions under the new IR: values and the op list"
    without_back_end = Pir.name
    precisions, settings = ("fp32", "bf16"), SETTINGS
    handover_passes = PLACEMENT_PASSES
    switch_off = "disable_mkldnn()"

    def usual_settings(self, program: ProgramConfig) -> Sequence[str]:
        return usual_settings(self.settings, program, reloads=False)

    def reach(self, job: Job) -> Reach:
        return reach_of(job)

    def pass_names(self, job: Job) -> list[str]:
        return pir_pass_names(job.options, onednn=True)

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(list_new_ir_ops if failure.kind == "nodes" else run_new_ir_onednn)

    def run(self, job: Job) -> Outcome:
        if job.options.pass_manager:
            return super().run(job)
        return with_kernels(run_in_pir(job, onednn=True), job.variant.precision)
