"""oneDNN's kernels and fusions."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from autoscan.oracle.failure import Failure
from autoscan.paddle.predictor import passes_left
from autoscan.program.config import ProgramConfig
from autoscan.program.config_calls import spell_call
from autoscan.targets.base import Job, Outcome, Reach, Repro, Target
from autoscan.targets.machine import Machine
from autoscan.targets.onednn.reach import PLACEMENT_PASSES, ran_onednn, reach_of
from autoscan.targets.onednn.repro import list_ops, run_onednn
from autoscan.targets.passes.pipeline import default_passes, run_with_passes


class OneDNN(Target):
    name = "onednn"
    summary = "oneDNN's kernels and fusions: values and the op list"
    takes_config = True
    handover_passes = PLACEMENT_PASSES
    in_new_ir, switch_off = "pir-onednn", "disable_mkldnn()"

    def worker_environment(self, folder: Path, on_gpu: bool) -> Mapping[str, str]:
        # The proof that a kernel ran exists only in the log.
        return {} if on_gpu else {"ONEDNN_VERBOSE": "1"}

    def editable_passes(self) -> Sequence[str]:
        return default_passes(onednn=True)

    def reach(self, job: Job) -> Reach:
        return reach_of(job)

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(onednn=True))

    def call_keeping_out(self, op_types: Collection[str], program: ProgramConfig) -> str:
        """Paddle takes the ops that may use oneDNN, and reads an empty set as all of them."""
        return spell_call("set_mkldnn_op", [set(program.op_types).difference(op_types) or {"feed"}])

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(list_ops if failure.kind == "nodes" else run_onednn)

    def run(self, job: Job) -> Outcome:
        outcome = run_with_passes(job, onednn=True)
        outcome.reached = ran_onednn()
        return outcome
