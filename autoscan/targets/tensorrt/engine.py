"""The Paddle-TensorRT subgraph engine, on a GPU."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.builder import build_model
from autoscan.paddle.predictor import Predictor, Setup, block_ops, computing_ops, make_config, pass_list, require_passes
from autoscan.program.runs import OWN, Arrays, Run
from autoscan.program.tensor import DTYPE_NAMES
from autoscan.program.variant import Options, Variant
from autoscan.targets.base import Answer, Declined, Job, Missing, Outcome, Reach, Repro
from autoscan.targets.machine import Machine
from autoscan.targets.tensorrt import planner, trt_pir, trt_setup
from autoscan.targets.tensorrt.common import PaddleTensorRT
from autoscan.targets.tensorrt.native import gpu
from autoscan.targets.tensorrt.native.bindings import find_bindings
from autoscan.targets.tensorrt.native.driver import is_cuda_error
from autoscan.targets.tensorrt.native.libraries import search_path
from autoscan.targets.tensorrt.native.quick_builds import KERNEL_FOLDER, QUICK, quick_builds, shortcuts
from autoscan.targets.tensorrt.nhwc import with_nhwc_ranges
from autoscan.targets.tensorrt.plan import TensorRTPlan
from autoscan.targets.tensorrt.repro import engine_repro
from autoscan.workers.inside import printed, scratch_folder

INSTALL_TENSORRT = (
    'pip install ".[gpu,tensorrt]" && pip install --python-version 3.10 --only-binary=:all: --no-deps '
    '--target "$VIRTUAL_ENV/tensorrt" tensorrt==8.5.3.1'
)
#: Paddle passes TensorRT's errors on through this file's logger, and carries on.
_TRT_ERROR = re.compile(r"^E\d+ .* helper\.h:\d+\] (.+)", re.M)
_FAILED_CHECK = re.compile(r"^F\d+ \S+ +\d+ (\S+:\d+\] .+)", re.M)
#: Paddle's plugins leave their type names in a serialised engine. So do TensorRT's own "cask" kernels.
_PLUGIN = re.compile(rb"(?<!cask)_plugin|_shift_partition_dynamic|reverse_roll_dynamic|SpmmPluginDynamic")
#: In a serialised engine: the kind of a layer, an op that is fused into another, a step of a generated kernel, and
#: the layers that TensorRT adds.
_LAYER = re.compile(rb"\) (\[\w+\]|\+ \w+)|(pwgen::\w+|\{ForeignNode|Reformatting CopyNode)")
#: The builder times a plugin by running it, so one with no kernel ends the build, and with it the process.
_PLUGIN_FAILED_TO_BUILD = re.compile(r"any implementation for node (?!\{ForeignNode)|plugin::\w+::enqueue")
NO_KERNELS = (
    "This Paddle has no kernels for this GPU. The reference runs on the CPU, and a check that needs "
    "one of Paddle's own kernels is undecided."
)


_GPU_ENVIRONMENT = {
    # TF32 would cost FP32 three digits, and Paddle has no switch for it.
    "NVIDIA_TF32_OVERRIDE": "0",
    # Keeping the builder alive makes each engine after the first some twenty times faster to build.
    "FLAGS_trt_ibuilder_cache": "1",
    "CUDA_MODULE_LOADING": "LAZY",
}
PLAN_AGREES, PLAN_DIFFERS = "tensorrt-plan gave the same node counts", "tensorrt-plan gave other node counts"


class TensorRT(PaddleTensorRT):
    name = "tensorrt"
    summary = "the Paddle-TensorRT engine: node counts, values and the reloaded engine"
    without_gpu = TensorRTPlan.name

    def missing(self, machine: Machine) -> Missing | None:
        if missing := super().missing(machine):
            return missing._replace(fix=f"use a build with WITH_TENSORRT=ON, or {missing.fix}")
        if not machine.gpus:
            return Missing("no NVIDIA GPU is visible", "use a machine with one, or count nodes with tensorrt-plan")
        if machine.trt_loaded is None:
            return Missing("TensorRT's libraries were not found", _install_tensorrt(machine))
        if machine.paddle3 and find_bindings() is None:
            return Missing("paddle.tensorrt needs TensorRT's Python package", _install_tensorrt(machine))
        return None

    def reach(self, job: Job) -> Reach:
        return Reach.SURELY if job.options.run_pir and trt_pir.is_route_of(job) else super().reach(job)

    def uses_gpu(self, machine: Machine) -> bool:
        return True

    def worker_environment(self, folder: Path, on_gpu: bool) -> Mapping[str, str]:
        import platformdirs  # Not for workers, which may be another interpreter's.

        kernels = os.environ.get(KERNEL_FOLDER) or platformdirs.user_cache_path("autoscan") / "kernels"
        on_card = _GPU_ENVIRONMENT | {KERNEL_FOLDER: os.path.abspath(kernels)}
        return search_path(folder / "links") | (on_card if on_gpu else {})

    def spoils_worker(self, failure: Failure) -> bool:
        return is_cuda_error(failure)

    def remarks_on(self, partition: Partition, others: Mapping[str, Partition]) -> list[str]:
        """Where a scan has the plan too, count how often it foretold the real partition."""
        if (planned := others.get(TensorRTPlan.name)) is None:
            return []
        left = f"it left {sorted(planned.left_to_paddle)}, the GPU {sorted(partition.left_to_paddle)}"
        return [PLAN_AGREES if partition.counts == planned.counts else f"{PLAN_DIFFERS}: {left}"]

    def warm_up(self) -> list[str]:
        """A process's first engine takes many times as long as the later ones."""
        if wheel.is_paddle3() and not gpu.has_kernels():
            return [NO_KERNELS]
        program = self.sample_program()
        self.run(Job(program, build_model(program), Variant(wheel.is_paddle3()), Options(), [Run(OWN, program.inputs)]))
        return [NO_KERNELS] * (not gpu.has_kernels()) + [QUICK] * bool(not wheel.is_paddle3() and shortcuts())

    def decline_crash(self, death: Failure, said: Sequence[str]) -> Declined | None:
        if NO_KERNELS in said and _PLUGIN_FAILED_TO_BUILD.search(death.log):
            return _needs_kernel("building a plugin")
        return None

    def logged_cause(self, log: str) -> str | None:
        found = _TRT_ERROR.search(log) or _FAILED_CHECK.search(log)
        return found[1] if found else None

    def repro(self, failure: Failure, machine: Machine) -> Repro:
        return engine_repro(failure, machine)

    def run(self, job: Job) -> Outcome:
        if trt_pir.is_route_of(job):
            return _through_new_ir(job)
        job = with_nhwc_ranges(job)
        require_passes(job.options, lambda: pass_list(trt_setup.trt_setup(job)))
        # Paddle's cache key leaves out ops, weights and ranges, so no two checks may share a folder.
        with scratch_folder() as folder:
            try:
                outcome = _build_and_run(job, folder)
            except ValueError as error:
                if "min/max/opt shape" in str(error):
                    raise Declined(Status.UNDECIDED, trt_setup.NO_RANGE) from None
                raise
        if outcome.declined is None and gpu.has_kernels():
            outcome.reference = gpu_reference(job)
        return outcome


def _install_tensorrt(machine: Machine) -> str:
    if machine.extra:
        return INSTALL_TENSORRT
    parts = "libraries and Python package" if machine.paddle3 else "libraries"
    return (
        f"install the {parts} of TensorRT {machine.trt_compiled}, which this Paddle was built against, "
        "or name their folder in AUTOSCAN_TENSORRT_DIR"
    )


def _through_new_ir(job: Job) -> Outcome:
    if not gpu.has_kernels():
        raise _needs_kernel("paddle.tensorrt's search for shape ranges")
    gpu.take_last_error()
    outcome = trt_pir.run(job)
    if cuda_error := gpu.take_last_error():
        raise RuntimeError(f"CUDA error {cuda_error} while running")
    return replace(outcome, reference=gpu_reference(job))


def gpu_reference(job: Job) -> dict[str, Arrays] | None:
    """Plain Paddle's outputs on the GPU, or None where it cannot run the program there."""
    try:
        predictor = Predictor(make_config(trt_setup.PLAIN_GPU, job.model))
        outputs = dict(predictor.run_all({run.label: run for run in job.runs}.values()))
    except Exception:  # The CPU has shown the program valid, and its outputs stand in.
        return None
    return None if gpu.take_last_error() else outputs


def _build_and_run(job: Job, folder: Path) -> Outcome:
    batches = trt_setup.batch_sizes(job)
    setup = trt_setup.trt_setup(job, max([1, *batches.values()]), folder)
    gpu.has_kernels()
    gpu.take_last_error()
    if job.options.calibrate and job.variant.precision == "int8":
        # This run is plain Paddle and checks nothing. The table is written when its predictor goes.
        Predictor(make_config(setup, job.model, folder)).run(job.program.inputs)
        _raise_on_failure("calibrating")
    with nullcontext() if job.is_confirming else quick_builds():
        return _checked(job, setup, folder, batches)


def _checked(job: Job, setup: Setup, folder: Path, batches: dict[str, int]) -> Outcome:
    predictor = Predictor(make_config(setup, job.model, folder))
    desc = predictor.program()
    partition = trt_setup.partition_of(block_ops(desc.block(0)), desc)
    engines = {path: path.stat().st_mtime_ns for path in folder.rglob("trt_serialized_*")}
    outcome = Outcome(reached=bool(partition.engines), partition=partition, ops=_listed_ops(job, desc))
    outcome.files = {f"engine-{index}.trt": path.read_bytes() for index, path in enumerate(sorted(engines))}
    outcome.kernels = frozenset(layer for engine in outcome.files.values() for layer in layers_of(engine))
    try:
        _require_runnable(job, desc, batches, outcome)
        built = len(printed())
        outcome.answers = [Answer(*answer) for answer in predictor.run_all(job.runs)]
        outcome.run_seconds = predictor.seconds
        _raise_on_failure("running", built)
        if engines:
            del predictor
            reloaded = Predictor(make_config(setup, job.model, folder))
            if any(path.stat().st_mtime_ns != stamp for path, stamp in engines.items()):
                raise RuntimeError("the serialised engine did not load, and Paddle built another in silence")
            outcome.answers.append(Answer(OWN, reloaded.run(job.program.inputs), "the reloaded engine"))
            _raise_on_failure("running the reloaded engine", built)
    except Declined as declined:
        return replace(outcome, answers=[], declined=declined)
    return outcome


def _listed_ops(job: Job, desc: Any) -> list[str] | None:
    if job.lists_ops and job.options.ops_after not in (None, planner.SUBGRAPH_PASS):
        return planner.ops_after_early_pass(job)
    return computing_ops(desc)


def _require_runnable(job: Job, desc: Any, batches: dict[str, int], outcome: Outcome) -> None:
    engines, block = trt_setup.engines_of(desc), desc.block(0)
    for engine in () if job.variant.dynamic_shape else engines:
        if len({batches[name] for name in trt_setup.engine_inputs(engine) if name in batches}) > 1:
            raise Declined(
                Status.NOT_APPLICABLE, "an engine's inputs do not share a batch size, as static shapes demand"
            )
    if gpu.has_kernels():
        return
    assert outcome.partition is not None
    edges = [name for engine in engines for name in (*trt_setup.engine_inputs(engine), *engine.output("Ys"))]
    if outcome.partition.left_to_paddle:
        raise _needs_kernel("an op that is left to Paddle")
    if any(DTYPE_NAMES.get(int(block.find_var(n.encode()).dtype())) in ("int64", "float64") for n in edges):
        raise _needs_kernel("the cast of a 64-bit tensor at an engine's edge")
    if any(has_paddle_plugin(engine) for engine in outcome.files.values()):
        raise _needs_kernel("a plugin")


def layers_of(engine: bytes) -> set[str]:
    return {b"".join(found).decode() for found in _LAYER.findall(engine)}


def has_paddle_plugin(engine: bytes) -> bool:
    return _PLUGIN.search(engine) is not None


def _raise_on_failure(stage: str, start: int = 0) -> None:
    """Neither a failed launch nor a failed enqueue raises by itself: the outputs are just stale memory."""
    cuda_error, logged = gpu.take_last_error(), _TRT_ERROR.findall(printed(start))
    if not gpu.has_kernels() and (cuda_error == gpu.NO_KERNEL_IMAGE or any("pluginV2" in line for line in logged)):
        raise _needs_kernel(stage)
    if logged:
        raise RuntimeError(f"TensorRT reported an error while {stage}: {logged[0]}")
    if cuda_error:
        raise RuntimeError(f"CUDA error {cuda_error} while {stage}")


def _needs_kernel(what: str) -> Declined:
    return Declined(Status.UNDECIDED, f"{what} needs a Paddle kernel, and the wheel has none for this GPU")
