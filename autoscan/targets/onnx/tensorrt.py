"""Paddle2ONNX, then NVIDIA's own builder: TensorRT-RTX with no GPU, either it or TensorRT with one."""

from __future__ import annotations

import numpy as np

from autoscan.oracle.failure import Failure
from autoscan.oracle.status import Status
from autoscan.paddle.builder import infer_layouts
from autoscan.paddle.reference import run_plainly
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Arrays, Run
from autoscan.program.saved import SavedProgram
from autoscan.program.variant import Variant
from autoscan.targets.base import Answer, Declined, Job, Missing, Outcome, Repro, Target
from autoscan.targets.machine import Machine
from autoscan.targets.onnx import nvidia
from autoscan.targets.onnx.export import (
    DEFAULT_OPSET,
    export,
    fitting_runs,
    install_command,
    kept_files,
    load_exporter,
    missing_exporter,
    under_paddle_names,
)
from autoscan.targets.onnx.repro import run_tensorrt
from autoscan.targets.tensorrt.native.driver import is_cuda_error

_BUILD_ONLY = "With no GPU, tensorrt-onnx builds each engine and checks names, shapes and dtypes, but no values."
_OPEN_SIZE = "TensorRT leaves the size of an output open until it runs, so that size was not checked"


class TensorRTOnnx(Target):
    name = "tensorrt-onnx"
    summary = "Paddle2ONNX, then TensorRT or TensorRT-RTX: builds, shapes and dtypes; values with a GPU"
    packages = (
        "paddle2onnx",
        "tensorrt",
        *(f"tensorrt{rtx}_cu{cuda}_bindings" for rtx in ("", "_rtx") for cuda in (12, 13)),
    )
    variants = (Variant(opset=DEFAULT_OPSET), Variant(dynamic_shape=True, opset=DEFAULT_OPSET))

    def missing(self, machine: Machine) -> Missing | None:
        if not (nvidia.has_rtx() or (machine.gpus and nvidia.has_tensorrt())):
            why = "TensorRT-RTX is not installed, and TensorRT's Python package would need to be, with a GPU"
            return Missing(why, install_command(machine, "rtx"))
        return missing_exporter(machine)

    def uses_gpu(self, machine: Machine) -> bool:
        return bool(machine.gpus)

    def spoils_worker(self, failure: Failure) -> bool:
        return is_cuda_error(failure)

    def warm_up(self) -> list[str]:
        load_exporter()
        nvidia.builder()
        return [] if nvidia.has_gpu() else [_BUILD_ONLY]

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return Repro(run_tensorrt)

    def run(self, job: Job) -> Outcome:
        _require_dtypes(job.program)
        model = export(job)
        network = nvidia.Network(model)
        runs = fitting_runs(job, network.input_shapes(job.program.inputs))
        engine = network.build(runs, job.options.workspace_size)
        outcome = Outcome(reached=True, files=kept_files(model))
        if nvidia.has_gpu():
            try:
                answers = nvidia.run_engine(engine, runs)
                outcome.answers = [Answer(answer.run, under_paddle_names(job, answer.outputs)) for answer in answers]
                return outcome
            except Declined as declined:
                outcome.declined = declined
        outcome.has_values = False
        for run in {run.label: run for run in runs}.values():
            outcome.answers.append(Answer(run.label, _blank_outputs(network, job, run, outcome.notes)))
        return outcome


def _require_dtypes(program: ProgramConfig) -> None:
    """TensorRT narrows the dtypes that it lacks, by design, and would then differ from Paddle in every such program."""
    if isinstance(program, SavedProgram):
        made = {name: dtype for op in program.ops for name, dtype in op.outputs_dtype.items()}
        dtypes = made | {name: tensor.dtype.name for name, tensor in program.inputs.items()}
    else:
        dtypes = {name: dtype for name, (_, dtype) in infer_layouts(program).items()}
    for name in (*program.tensors, *program.outputs):
        if dtypes.get(name) in nvidia.lacking_dtypes():
            raise Declined(Status.UNSUPPORTED, f"this TensorRT has no {dtypes[name]}")


def _blank_outputs(network: nvidia.Network, job: Job, run: Run, notes: list[str]) -> Arrays:
    """Arrays of the shapes and dtypes that TensorRT infers for a run."""
    layouts, known = under_paddle_names(job, network.output_layouts(run)), {}
    if any(-1 in shape for shape, _ in layouts.values()):
        known = run_plainly([job.program.with_inputs(run.feeds)])[0] or {}
        notes[:] = [_OPEN_SIZE]
    outputs = {}
    for name, (shape, dtype) in layouts.items():
        sizes = known[name].shape if name in known and known[name].ndim == len(shape) else [1] * len(shape)
        outputs[name] = np.empty([theirs if size < 0 else size for size, theirs in zip(shape, sizes)], dtype)
    return outputs
