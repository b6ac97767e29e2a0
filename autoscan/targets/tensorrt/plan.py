"""What Paddle would hand to TensorRT, with no GPU and no TensorRT."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from autoscan.errors import UsageError
from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.targets.base import Declined, Job, Missing, Outcome, Repro
from autoscan.targets.machine import Machine
from autoscan.targets.tensorrt import planner, trt_setup
from autoscan.targets.tensorrt.common import NEEDS_GPU_WHEEL, PaddleTensorRT
from autoscan.targets.tensorrt.native import pass_attrs, stand_in
from autoscan.targets.tensorrt.native.libraries import links_folder
from autoscan.targets.tensorrt.nhwc import with_nhwc_ranges
from autoscan.targets.tensorrt.repro import run_plan, stand_in_for_tensorrt


class TensorRTPlan(PaddleTensorRT):
    name = "tensorrt-plan"
    summary = "Paddle's TensorRT passes and teller, with no GPU: node counts"
    computes_values = False

    def missing(self, machine: Machine) -> Missing | None:
        if missing := super().missing(machine):
            return missing
        if machine.paddle3:  # Any other build has its symbols checked when a worker warms up.
            return Missing(f"it knows the passes of Paddle 2.6, and this is {machine.paddle}", NEEDS_GPU_WHEEL)
        return None

    def worker_environment(self, folder: Path, on_gpu: bool) -> Mapping[str, str]:
        # The teller's reasons exist only in the log.
        return {} if on_gpu else {"GLOG_vmodule": planner.TELLER_LOG}

    def preload(self) -> None:
        stand_in.install(links_folder())

    def warm_up(self) -> list[str]:
        if why := pass_attrs.why_unusable():
            raise UsageError(f"target {self.name} cannot run here: {why}. Use the tensorrt target on a GPU.")
        return [stand_in.DESCRIPTION.format(version=wheel.trt_compiled())]

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_plan, prepare=stand_in_for_tensorrt)

    def run(self, job: Job) -> Outcome:
        job = with_nhwc_ranges(job)
        plan = planner.plan(job)
        outcome = Outcome(
            reached=bool(plan.partition.engines), partition=plan.partition, ops=plan.ops, passes=plan.passes
        )
        if job.variant.dynamic_shape and any(name not in job.ranges for name in plan.engine_inputs):
            outcome.declined = Declined(Status.UNDECIDED, trt_setup.NO_RANGE)
        return outcome
