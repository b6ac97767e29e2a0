"""Paddle 3's route to TensorRT, through `paddle.tensorrt`.

No released wheel on PyPI has that package, so `_converted` follows Paddle's source and has not been run.
"""

from __future__ import annotations

from importlib import import_module
from pathlib import Path
from typing import Any

from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.models.reading import with_weights
from autoscan.program.runs import Run
from autoscan.targets.base import Answer, Declined, Job, Outcome
from autoscan.targets.pir.pipeline import computing_pir_ops

_ENGINE_OP = "tensorrt_engine"


def run(job: Job) -> Outcome:
    if not job.variant.dynamic_shape:
        raise Declined(Status.NOT_APPLICABLE, "paddle.tensorrt has dynamic shapes only")
    if job.options.config_calls:
        raise Declined(Status.UNSUPPORTED, f"paddle.tensorrt has no Config for {job.options.config_calls[0]}")
    place = wheel.paddle().CUDAPlace(0)
    with wheel.paddle().pir_utils.IrGuard():
        program, scope = translated(job, place)
        given = _ops(program)
        program = _converted(job, program, scope)
        return executed(job, program, scope, place, given)


def translated(job: Job, place: Any) -> tuple[Any, Any]:
    """The job's model in the new IR, and a scope that holds its weights."""
    scope = wheel.core().Scope()
    if is_pir_file(job.model):
        static, prefix = wheel.paddle().static, job.model.save(Path.cwd())[0].with_suffix("")
        with static.scope_guard(scope):
            return static.load_inference_model(str(prefix), static.Executor(place))[0], scope
    for name, weight in with_weights(job.program).weights.items():
        scope.var(name).get_tensor().set(weight.data, place)
    return wheel.paddle().pir.translate_to_pir(wheel.core().ProgramDesc(job.model.program)), scope


def executed(job: Job, program: Any, scope: Any, place: Any, given: list[str]) -> Outcome:
    """Run a program that had the ops `given` before its conversion."""
    ops = _ops(program)
    left = [op for op in ops if op != _ENGINE_OP]
    # An engine op does not list its ops, so each stands for all those that are gone.
    engines = [[op for op in given if op not in left]] * ops.count(_ENGINE_OP)
    edges = ["feed"] * len(job.program.inputs) + ["fetch"] * len(job.program.outputs)
    fetches = {
        op.attrs()["name"]: op.operand_source(0) for op in program.global_block().ops if op.name() == "pd_op.fetch"
    }
    executor = wheel.paddle().static.Executor(place)

    def answer(run: Run) -> Answer:
        feed = {name: tensor.data for name, tensor in run.feeds.items()}
        outputs = executor.run(program, feed=feed, fetch_list=list(fetches.values()), scope=scope)
        return Answer(run.label, dict(zip(fetches, outputs)))

    answers = list(map(answer, job.runs))
    return Outcome(answers, reached=bool(engines), partition=Partition(engines, left + edges), ops=ops)


def _converted(job: Job, program: Any, scope: Any) -> Any:
    export, options = import_module("paddle.tensorrt.export"), job.options
    # Paddle finds the ranges by running these. Its own random data would be no valid indices or shapes.
    inputs = [
        export.Input(warmup_data=tuple(run.feeds[name].data for run in job.runs), name=name)
        for name in job.program.inputs
    ]
    config = export.TensorRTConfig(
        inputs=inputs,
        min_subgraph_size=max(1, options.min_subgraph_size),
        disable_ops=[f"pd_op.{op}" for op in options.disabled_ops],
        precision_mode=export.PrecisionMode[job.variant.precision.upper()],
        disable_passes=list(options.deleted_passes),
        workspace_size=options.workspace_size,
    )
    return export.convert_to_trt(program, config, scope)


def _ops(program: Any) -> list[str]:
    return computing_pir_ops([op.name() for op in program.global_block().ops])
