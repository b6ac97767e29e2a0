"""oneDNN's kernels and fusions."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from autoscan.oracle.failure import Failure
from autoscan.paddle.predictor import passes_left
from autoscan.program.config import ProgramConfig
from autoscan.program.config_calls import spell_call
from autoscan.program.quantised import is_quantised
from autoscan.program.saved import is_pir_model
from autoscan.program.variant import SETTINGS, Variant
from autoscan.targets.base import Job, Outcome, Reach, Repro, Target
from autoscan.targets.deployment import usual_settings
from autoscan.targets.machine import Machine
from autoscan.targets.onednn.reach import PLACEMENT_PASSES, reach_of, with_kernels
from autoscan.targets.onednn.repro import list_ops, run_onednn
from autoscan.targets.passes.pipeline import default_passes, run_with_passes


class OneDNN(Target):
    name = "onednn"
    summary = "oneDNN's kernels and fusions: values and the op list"
    takes_config, settings = True, SETTINGS
    precisions, requantises = ("fp32", "bf16", "int8"), True
    handover_passes = PLACEMENT_PASSES
    in_new_ir, switch_off = "pir-onednn", "disable_mkldnn()"

    def worker_environment(self, folder: Path, on_gpu: bool) -> Mapping[str, str]:
        # The proof that a kernel ran exists only in the log.
        return {} if on_gpu else {"ONEDNN_VERBOSE": "1"}

    def editable_passes(self) -> Sequence[str]:
        return default_passes(onednn=True)

    def variants_for(self, program: ProgramConfig) -> Sequence[Variant]:
        has_int8 = "int8" in self.precisions_for(program)
        return [*self.variants, *(replace(variant, precision="int8") for variant in self.variants if has_int8)]

    def precisions_for(self, program: ProgramConfig) -> Sequence[str]:
        """INT8 takes its scales from the program, and is a matter of legacy passes."""
        has_int8 = is_quantised(program) and not is_pir_model(program)
        return [precision for precision in self.precisions if precision != "int8" or has_int8]

    def usual_settings(self, program: ProgramConfig) -> Sequence[str]:
        return usual_settings(self.settings, program)

    def reach(self, job: Job) -> Reach:
        return reach_of(job)

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(True, job.variant.precision))

    def call_keeping_out(self, op_types: Collection[str], program: ProgramConfig) -> str:
        """Paddle takes the ops that may use oneDNN, and reads an empty set as all of them."""
        return spell_call("set_mkldnn_op", [set(program.op_types).difference(op_types) or {"feed"}])

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(list_ops if failure.kind == "nodes" else run_onednn)

    def run(self, job: Job) -> Outcome:
        return with_kernels(run_with_passes(job, onednn=True), job.variant.precision)
