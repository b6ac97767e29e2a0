"""What the engine and its plan share."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from autoscan.paddle import wheel
from autoscan.paddle.predictor import Setup, pass_list
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.config_calls import spell_call
from autoscan.program.tensor import TensorConfig
from autoscan.targets.base import Job, Missing, Reach, Target
from autoscan.targets.machine import Machine
from autoscan.targets.tensorrt import planner, trt_pir, trt_setup

NEEDS_GPU_WHEEL = 'make another environment for Paddle 2.6.2, and run `pip install ".[gpu]"` there'


class PaddleTensorRT(Target):
    variants = trt_setup.VARIANTS
    precisions = ("fp32", "fp16", "int8")
    is_paddle_trt = needs_ranges = has_own_reference = takes_config = True
    handover_passes = (planner.SUBGRAPH_PASS,)

    def missing(self, machine: Machine) -> Missing | None:
        if machine.trt_compiled is None:
            return Missing(f"Paddle {machine.paddle} was built without TensorRT", NEEDS_GPU_WHEEL)
        return None

    def sample_program(self) -> ProgramConfig:
        """A shuffle, which builds faster than any other layer."""
        op = OpConfig("transpose2", {"X": ["x"]}, {"Out": ["out"]}, {"axis": [0, 2, 1]})
        return ProgramConfig([op], {}, {"x": TensorConfig([1, 2, 3])}, ["out"])

    def reach(self, job: Job) -> Reach:
        """Which ops it takes is for the tester's node counts to say."""
        return Reach.PERHAPS

    def editable_passes(self) -> Sequence[str]:
        return pass_list(Setup([("enable_use_gpu", 1), ("enable_tensorrt_engine",)])) if wheel.trt_compiled() else ()

    def call_keeping_out(self, op_types: Collection[str], program: ProgramConfig) -> str:
        return spell_call("exp_disable_tensorrt_ops", [sorted(op_types)])

    def call_keeping_fp32(self, op_types: Collection[str]) -> str:
        return spell_call("disable_tensorrt_half_ops", [set(op_types)])

    def pass_names(self, job: Job) -> list[str]:
        return list(trt_pir.PASSES) if trt_pir.is_route_of(job) else trt_setup.passes_before_engines(job)
