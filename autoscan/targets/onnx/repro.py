"""The part of a finding's script for the targets that go through ONNX."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.paddle import wheel
from autoscan.paddle.builder import serialise_params
from autoscan.paddle.models.deployed import FileModel
from autoscan.targets.base import Answer, Job, Outcome
from autoscan.targets.onnx import nvidia
from autoscan.targets.onnx.dtypes import with_true_dtypes
from autoscan.targets.onnx.export import DEFAULT_OPSET, export_file, fitting_runs, under_paddle_names
from autoscan.targets.repro import plain_outputs


def run_onnxruntime(job: Job) -> Outcome:
    model = export_to_onnx(job)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"], enable_fallback=False)
    inputs = {tensor.name: tensor.shape for tensor in session.get_inputs()}
    outputs = [tensor.name for tensor in session.get_outputs()]
    answers = []
    for run in fitting_runs(job, inputs):
        arrays = session.run(outputs, {name: run.feeds[name].data for name in inputs})
        answers.append(Answer(run.label, under_paddle_names(job, dict(zip(outputs, arrays)))))
    return Outcome(answers)


def run_tensorrt(job: Job) -> Outcome:
    network = nvidia.Network(export_to_onnx(job))
    runs = fitting_runs(job, network.input_shapes(job.runs[0].feeds))
    engine = network.build(runs, job.options.workspace_size)
    if nvidia.has_gpu():
        return Outcome([Answer(a.run, under_paddle_names(job, a.outputs)) for a in nvidia.run_engine(engine, runs)])
    # With no GPU there are only the shapes and dtypes that TensorRT infers. A size that it leaves open is Paddle's.
    answers, known = [], plain_outputs(job)
    for run in runs:
        outputs, plain = {}, known[run.label]
        for name, (shape, dtype) in under_paddle_names(job, network.output_layouts(run)).items():
            sizes = plain[name].shape if name in plain and plain[name].ndim == len(shape) else [1] * len(shape)
            outputs[name] = np.empty([theirs if size < 0 else size for size, theirs in zip(shape, sizes)], dtype)
        answers.append(Answer(run.label, outputs))
    return Outcome(answers, has_values=False)


def export_to_onnx(job: Job) -> bytes | str:
    import paddle2onnx

    opset = job.variant.opset or DEFAULT_OPSET
    if isinstance(job.model, FileModel):
        return export_file(*job.model.save(Path.cwd()), opset)
    model = with_true_dtypes(job.model, job.program)
    program_file, params_file = model.save(Path.cwd())
    options: dict[str, Any] = {"auto_upgrade_opset": False, "verbose": True}
    if wheel.is_paddle3():
        options["optimize_tool"] = None  # The default tool installs packages.
        program = wheel.paddle().pir.translate_to_pir(wheel.core().ProgramDesc(model.program))
        program_file = program_file.with_suffix(".json")
        wheel.core().serialize_pir_program(program, str(program_file))
        read = {op.attrs()["parameter_name"] for op in program.global_block().ops if op.name() == "builtin.parameter"}
        weights = {name: tensor for name, tensor in job.program.weights.items() if name in read}
        params_file.write_bytes(serialise_params(weights) if weights else b"")
    exported = paddle2onnx.export(str(program_file), str(params_file), None, opset, **options)
    if not exported:
        raise RuntimeError("Paddle2ONNX gave no model")
    return exported
