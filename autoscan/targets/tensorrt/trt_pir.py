"""Paddle 3's route to TensorRT, through `paddle.tensorrt`.

No wheel on PyPI has that package, so the call of it follows Paddle's source and has not been run.
"""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.models.deployed import FileModel, is_pir_file
from autoscan.paddle.models.reading import with_weights
from autoscan.paddle.predictor import Predictor, Setup, make_config
from autoscan.program.config_calls import parse_call
from autoscan.program.runs import OWN, Run
from autoscan.program.saved import ModelFiles
from autoscan.targets.base import Answer, Declined, Job, Outcome
from autoscan.targets.repro import raise_logged_error
from autoscan.targets.tensorrt.native.bindings import import_tensorrt
from autoscan.targets.tensorrt.pir_names import pir_names
from autoscan.workers.inside import printed, scratch_folder

#: What it runs before it makes engines, and lets a caller leave out.
PASSES = ("constant_folding_pass", "conv2d_add_fuse_pass")
NO_COUNTS = "paddle.tensorrt's node counts were not compared: a tester's are those of the subgraph engine"
_ENGINE_OP = "pd_op.tensorrt_engine"


def is_route_of(job: Job) -> bool:
    """Paddle 3 still has the subgraph engine, for a legacy model whose tester asks for it or for a part of it."""
    options = job.options
    if not wheel.is_paddle3() or is_pir_file(job.model):
        return wheel.is_paddle3()
    if options.run_pir is not None:
        return options.run_pir
    return options.passes is None and options.ops_after is None and not options.calibrate


def run(job: Job) -> Outcome:
    return run_on(job, on_gpu=True)


def run_on(job: Job, on_gpu: bool) -> Outcome:
    """An engine op does not list its ops, and constants are ops here, so the outcome has no partition."""
    _require_convertible(job)
    paddle = wheel.paddle()
    place = paddle.CUDAPlace(0) if on_gpu else paddle.CPUPlace()
    with scratch_folder() as folder, paddle.pir_utils.IrGuard():
        program, scope = _translated(job, place, folder)
        program = _converted(job, program, scope, folder / "converted")
        engines, built = sorted(folder.rglob("*.trt")), len(printed())
        outcome = Outcome(_answers(job, program, scope, place), notes=[NO_COUNTS])
        outcome.reached = any(op.name() == _ENGINE_OP for op in program.global_block().ops)
        outcome.files = {f"engine-{index}.trt": path.read_bytes() for index, path in enumerate(engines)}
        if outcome.reached:
            outcome.answers.append(_reloaded(job, list(_fetched(program)), folder / "converted", on_gpu))
        raise_logged_error(r"helper\.h", built)
    return outcome


def _require_convertible(job: Job) -> None:
    if not job.variant.dynamic_shape:
        raise Declined(Status.NOT_APPLICABLE, "paddle.tensorrt has dynamic shapes only")
    if not job.program.inputs:
        raise Declined(Status.NOT_APPLICABLE, "paddle.tensorrt needs a program with a feed")
    if any(tensor.lod for tensor in job.program.inputs.values()):
        raise Declined(Status.UNSUPPORTED, "paddle.tensorrt takes no LoD tensors")


def _translated(job: Job, place: Any, folder: Path) -> tuple[Any, Any]:
    """The job's model in the new IR, and a scope that holds its weights."""
    scope, static = wheel.core().Scope(), wheel.paddle().static
    if is_pir_file(job.model):
        with static.scope_guard(scope):
            prefix = job.model.save(folder)[0].with_suffix("")
            return static.load_inference_model(str(prefix), static.Executor(place))[0], scope
    for name, weight in with_weights(job.program).weights.items():
        scope.var(name).get_tensor().set(weight.data, place)
    try:
        return wheel.paddle().pir.translate_to_pir(wheel.core().ProgramDesc(job.model.program)), scope
    except SystemError as error:
        if lacking := re.search(r"Op (\S+) should have corresponding OpInfo", str(error)):
            raise Declined(Status.UNSUPPORTED, f"the new IR has no {lacking[1]}") from None
        raise


def _converted(job: Job, program: Any, scope: Any, prefix: Path) -> Any:
    import_tensorrt()
    export, options = import_module("paddle.tensorrt.export"), job.options
    feeds = [op.attrs()["name"] for op in program.global_block().ops if op.name() in ("pd_op.data", "pd_op.feed")]
    config = export.TensorRTConfig(
        inputs=[_input(export.Input, name, job.runs) for name in feeds],
        min_subgraph_size=max(1, options.min_subgraph_size),
        # Both the folder of the engines and the prefix of the converted model.
        save_model_dir=str(prefix),
        disable_ops=pir_names(options.disabled_ops, job.model),
        precision_mode=export.PrecisionMode[job.variant.precision.upper()],
        disable_passes=list(options.deleted_passes),
        workspace_size=options.workspace_size,
        **_settings_for_calls(job),
    )
    with _as_in_new_process(prefix.parent):
        return export.convert_to_trt(program, config, scope)


def _input(kind: Any, name: str, runs: Sequence[Run]) -> Any:
    """Paddle finds the ranges by running these. Its own random data would be no valid indices or shapes."""
    data = {run.label: run.feeds[name].data for run in runs}
    if "warmup_data" in inspect.signature(kind).parameters:
        return kind(warmup_data=tuple(data.values()), name=name)
    # The first releases take inputs by position, and ask each for three arrays.
    low, own, high = (data.get(label, data[OWN]) for label in ("min", OWN, "max"))
    made = kind(min_input_shape=low.shape, optim_input_shape=own.shape, max_input_shape=high.shape)
    made.generate_input_data = lambda: (low, own, high)
    return made


def _settings_for_calls(job: Job) -> dict[str, Any]:
    """Two calls of `Config` have a counterpart in `TensorRTConfig`."""
    settings: dict[str, Any] = {}
    for text in job.options.config_calls:
        name, arguments, named = parse_call(text)
        match name, [*arguments, *named.values()]:
            case "set_tensorrt_optimization_level", [level]:
                settings["optimization_level"] = level
            case "disable_tensorrt_half_ops", [op_types]:
                settings.setdefault("ops_run_float", []).extend(pir_names(op_types, job.model))
            case _:
                raise Declined(Status.UNSUPPORTED, f"paddle.tensorrt has no Config for {text}")
    return settings


@contextmanager
def _as_in_new_process(folder: Path) -> Iterator[None]:
    """The package keeps its first configuration for good, and after an error it keeps collecting shapes."""
    for manager in vars(import_module("paddle.tensorrt.util")).values():
        if isinstance(manager, type) and hasattr(manager, "_instance"):
            manager._instance = None
    home = os.path.expanduser("~")
    os.environ["HOME"] = str(folder)  # The first releases write engines to ~/.pp_trt_cache, whatever they are told.
    try:
        yield
    finally:
        os.environ["HOME"] = home
        wheel.paddle().set_flags({"FLAGS_enable_collect_shape": False})
        wheel.core().clear_shape_info()


def _fetched(program: Any) -> dict[str, Any]:
    fetches = [op for op in program.global_block().ops if op.name() == "pd_op.fetch"]
    return {op.attrs()["name"]: op.operand_source(0) for op in fetches}


def _answers(job: Job, program: Any, scope: Any, place: Any) -> list[Answer]:
    executor, fetched, answers = wheel.paddle().static.Executor(place), _fetched(program), []
    for run in job.runs:
        feed = {name: tensor.data for name, tensor in run.feeds.items()}
        outputs = executor.run(program, feed=feed, fetch_list=list(fetched.values()), scope=scope)
        answers.append(Answer(run.label, dict(zip(fetched, outputs))))
    return answers


def _reloaded(job: Job, names: list[str], prefix: Path, on_gpu: bool) -> Answer:
    """As a deployment runs the converted model. Saving it renames the outputs, and keeps their order."""
    program, params = prefix.with_suffix(".json"), prefix.with_suffix(".pdiparams")
    model = FileModel(program.read_bytes(), b"", ModelFiles(program, params if params.exists() else None))
    setup = Setup([("enable_use_gpu", 64, 0) if on_gpu else ("disable_mkldnn",)])
    outputs = Predictor(make_config(setup, model)).run(job.program.inputs)
    return Answer(OWN, dict(zip(names, outputs.values())), "the reloaded engine")
