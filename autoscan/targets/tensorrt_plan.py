"""What Paddle would hand to TensorRT, with no GPU and no TensorRT."""

from __future__ import annotations

from packaging.specifiers import SpecifierSet

from autoscan.errors import UsageError
from autoscan.targets.base import Declined, Job, Missing, Outcome, Target
from autoscan.targets.machine import Machine
from autoscan.targets.paddle import pass_attrs, planner, stand_in, trt_setup, wheel

NEEDS_GPU_WHEEL = 'install the gpu extra, `pip install ".[gpu]"`, in an environment without Paddle 3'


class TensorRTPlan(Target):
    name = "tensorrt-plan"
    summary = "Paddle's TensorRT passes and teller, with no GPU: node counts"
    variants = trt_setup.VARIANTS
    precisions = ("fp32", "fp16", "int8")
    computes_values = False
    is_paddle_trt = needs_ranges = True

    def missing(self, machine: Machine) -> Missing | None:
        if machine.trt_compiled is None:
            return Missing(f"Paddle {machine.paddle} was built without TensorRT", NEEDS_GPU_WHEEL)
        # A build from source calls itself 0.0.0; its symbols are checked when a worker warms up.
        if machine.paddle3 or (
            machine.paddle not in SpecifierSet("==2.6.*", prereleases=True) and machine.paddle != "0.0.0"
        ):
            return Missing(f"it knows the passes of Paddle 2.6, and this is {machine.paddle}", NEEDS_GPU_WHEEL)
        return None

    def warm_up(self) -> list[str]:
        if why := pass_attrs.why_unusable():
            raise UsageError(f"target {self.name} cannot run here: {why}. Use the tensorrt target on a GPU.")
        return [stand_in.DESCRIPTION.format(version=wheel.trt_compiled())]

    def pass_names(self, job: Job) -> list[str]:
        return trt_setup.passes_before_engines(job)

    def run(self, job: Job) -> Outcome:
        plan = planner.plan(job)
        outcome = Outcome(
            reached=bool(plan.partition.engines), partition=plan.partition, ops=plan.ops, passes=plan.passes
        )
        if job.variant.dynamic_shape and any(name not in job.ranges for name in plan.engine_inputs):
            outcome.declined = Declined("undecided", trt_setup.NO_RANGE)
        return outcome
