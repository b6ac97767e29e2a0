"""Paddle-TensorRT's part of a finding's script: the engine's, and its plan's."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from autoscan.oracle.failure import Failure
from autoscan.paddle.predictor import Predictor, block_ops, computing_ops
from autoscan.program.runs import OWN, Arrays
from autoscan.targets.base import Answer, Job, Outcome, Repro
from autoscan.targets.machine import Machine
from autoscan.targets.repro import answers_of, create_predictor, plain_outputs, raise_logged_error
from autoscan.targets.tensorrt import planner, trt_pir
from autoscan.targets.tensorrt.native import stand_in
from autoscan.targets.tensorrt.nhwc import with_nhwc_ranges
from autoscan.targets.tensorrt.trt_setup import PLAIN_GPU, batch_sizes, partition_of, trt_setup
from autoscan.workers.inside import printed


def engine_repro(failure: Failure, machine: Machine) -> Repro:
    if machine.paddle3:
        return Repro(count_by_route if failure.kind == "nodes" else run_by_route, cpu_or_gpu_outputs, turn_off_tf32)
    if failure.kind == "nodes":
        return Repro(list_ops if failure.signature == "op list" else count_nodes, prepare=turn_off_tf32)
    return Repro(run_engine, cpu_or_gpu_outputs, turn_off_tf32)


def run_by_route(job: Job) -> Outcome:
    return trt_pir.run(job) if trt_pir.is_route_of(job) else run_engine(job)


def count_by_route(job: Job) -> Outcome:
    if trt_pir.is_route_of(job):
        return trt_pir.run(job)
    return list_ops(job) if job.lists_ops else count_nodes(job)


def turn_off_tf32() -> None:
    # TensorRT, cuDNN and cuBLAS have to be on LD_LIBRARY_PATH, under names with no version such as libnvinfer.so.
    os.environ.setdefault("NVIDIA_TF32_OVERRIDE", "0")


def cpu_or_gpu_outputs(job: Job) -> dict[str, Arrays]:
    try:
        return plain_outputs(job)
    except Exception:  # An op has a kernel only on the GPU.
        return plain_outputs(job, PLAIN_GPU)


def run_engine(job: Job) -> Outcome:
    calibrate(job)
    predictor = trt_predictor(job)
    built = len(printed())
    answers = answers_of(predictor, job.runs)
    raise_logged_error(r"helper\.h", built)
    del predictor
    if engines := {path: path.stat().st_mtime_ns for path in Path.cwd().rglob("trt_serialized_*")}:
        reloaded = trt_predictor(job)
        if any(path.stat().st_mtime_ns != stamp for path, stamp in engines.items()):
            raise RuntimeError("the serialised engine did not load, and Paddle built another in silence")
        answers.append(Answer(OWN, reloaded.run(job.program.inputs), "the reloaded engine"))
        raise_logged_error(r"helper\.h", built)
    return Outcome(answers)


def count_nodes(job: Job) -> Outcome:
    calibrate(job)
    predictor = trt_predictor(job)
    desc = predictor.program()
    return Outcome(partition=partition_of(block_ops(desc.block(0)), desc), ops=computing_ops(desc))


def list_ops(job: Job) -> Outcome:
    if job.options.ops_after in (None, planner.SUBGRAPH_PASS):
        return count_nodes(job)
    return Outcome(ops=planner.ops_after_early_pass(with_nhwc_ranges(job)))


def calibrate(job: Job) -> None:
    if job.options.calibrate and job.variant.precision == "int8":
        trt_predictor(job).run(job.program.inputs)  # The table is written when this predictor goes.


def trt_predictor(job: Job) -> Predictor:
    batch = max([1, *batch_sizes(job).values()])
    return create_predictor(job, trt_setup(with_nhwc_ranges(job), batch, Path.cwd()))


def run_plan(job: Job) -> Outcome:
    """This needs no GPU: it applies Paddle's own TensorRT passes one by one."""
    plan = planner.plan(with_nhwc_ranges(job))
    return Outcome(partition=plan.partition, ops=plan.ops)


def stand_in_for_tensorrt() -> None:
    """Answer the few things that the passes ask of the machine."""
    if links := os.environ.get("STAND_IN_FOLDER"):
        stand_in.install(Path(links))
        return
    # The loader reads its search path only when a process starts.
    with tempfile.TemporaryDirectory() as links:
        os.environ.update(
            STAND_IN_FOLDER=links,
            LD_LIBRARY_PATH=os.pathsep.join(filter(None, [links, os.environ.get("LD_LIBRARY_PATH")])),
            CUDA_VISIBLE_DEVICES="",
            GLOG_vmodule=planner.TELLER_LOG,
        )
        status = subprocess.call([sys.executable, *sys.orig_argv[1:]])
    sys.exit(128 - status if status < 0 else status)
