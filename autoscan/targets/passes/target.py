"""Paddle's CPU passes, without oneDNN."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from autoscan.oracle.failure import Failure
from autoscan.paddle.predictor import passes_left
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig
from autoscan.targets.base import Job, Outcome, Reach, Repro, Target
from autoscan.targets.deployment import WITHOUT_ONEDNN, usual_settings
from autoscan.targets.machine import Machine
from autoscan.targets.passes.pipeline import default_passes, run_with_passes
from autoscan.targets.passes.repro import list_ops, run_passes


class Passes(Target):
    name = "passes"
    summary = "Paddle's CPU passes: values and the op list"
    takes_config, settings = True, WITHOUT_ONEDNN
    in_new_ir, switch_off = "pir", "switch_ir_optim(False)"

    def editable_passes(self) -> Sequence[str]:
        return default_passes(onednn=False)

    def sample_program(self) -> ProgramConfig:
        """A product with a bias, which the passes make an fc of."""
        product = super().sample_program()
        add = OpConfig("elementwise_add", {"X": ["product"], "Y": ["bias"]}, {"Out": ["out"]}, {"axis": 1})
        return replace(product, ops=[product.ops[0], add], weights=product.weights | {"bias": TensorConfig([3])})

    def usual_settings(self, program: ProgramConfig) -> Sequence[str]:
        return usual_settings(self.settings, program)

    def reach(self, job: Job) -> Reach:
        return Reach.PERHAPS if len(job.program.ops) > 1 or job.options.passes else Reach.NO

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(onednn=False))

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(list_ops if failure.kind == "nodes" else run_passes)

    def run(self, job: Job) -> Outcome:
        outcome = run_with_passes(job, onednn=False)
        outcome.reached = sorted(outcome.ops or ()) != sorted(op.type for op in job.program.ops)
        return outcome
