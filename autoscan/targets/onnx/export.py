"""Exporting a model with Paddle2ONNX, and telling its refusals from its faults."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from packaging.version import Version

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig
from autoscan.targets.onnx.dtypes import with_true_dtypes
from autoscan.program.runs import OWN, Run
from autoscan.targets.base import Declined, Job, Missing
from autoscan.targets.machine import Machine, installed_version
from autoscan.targets.onnx.child import Child
from autoscan.targets.paddle import wheel
from autoscan.targets.paddle.builder import Model, build_model, serialise_params
from autoscan.workers.inside import printed, scratch_folder
from autoscan.workers.worker import WorkerLost
from autoscan.oracle.failure import error_signature

DEFAULT_OPSET = 13
_EXPORTER = Child()
_ERROR = re.compile(r"(?:\[ERROR\](?:\[Paddle2ONNX\])?|what\(\):)\s*([^\n\x1b]+)")


def missing_exporter(machine: Machine) -> Missing | None:
    version = installed_version("paddle2onnx")
    if version is None:
        return Missing("Paddle2ONNX is not installed", install_command(machine))
    if (Version(version).major >= 2) != machine.paddle3:
        fix = f"pip uninstall -y paddle2onnx && {install_command(machine)}"
        return Missing(f"Paddle2ONNX {version} is not for Paddle {machine.paddle}", fix)
    return None


def install_command(machine: Machine, *more_extras: str) -> str:
    """The wheel's own extra is named too, since that is what picks the version of Paddle2ONNX."""
    extras = ["cpu" if machine.paddle3 else "gpu", "onnx", *more_extras]
    return f'pip install ".[{",".join(extras)}]"'


def load_exporter() -> None:
    """The first export costs as much as thirty others, so it is done here, for every child to inherit."""
    op = OpConfig("relu", {"X": ["x"]}, {"Out": ["out"]})
    program = ProgramConfig([op], {}, {"x": TensorConfig([1])}, ["out"])
    with scratch_folder() as folder:
        _convert(build_model(program), program, DEFAULT_OPSET, folder)


def export(job: Job) -> bytes:
    """The job's model as ONNX."""
    if any(tensor.lod for tensor in job.program.inputs.values()):
        raise Declined("unsupported", "ONNX has no LoD tensors")
    model = with_true_dtypes(job.model, job.program)
    opset, start = job.variant.opset or DEFAULT_OPSET, len(printed())
    with scratch_folder() as folder:
        try:
            return _EXPORTER.call(_convert, model, job.program, opset, folder)
        except (Exception, SystemExit) as error:
            said = printed(start)
            if reason := _refusal(f"{said}\n{error}", opset):
                raise Declined("unsupported", reason) from None
            if isinstance(error, WorkerLost):
                raise _with_last_words(error, said) from None
            if isinstance(error, SystemExit):
                raise RuntimeError(f"Paddle2ONNX gave up: {_last_words(said)}") from None
            raise


def fitting_runs(job: Job, declared: Mapping[str, Sequence[Any]]) -> list[Run]:
    """The runs that the model's input shapes admit: unlike Paddle, ONNX holds a feed to its declared sizes."""

    def fits(name: str, shape: Sequence[int]) -> bool:
        sizes = zip(declared.get(name, ()), shape, job.program.inputs[name].shape)
        return all(size == own for fixed, size, own in sizes if fixed == own)

    return [run for run in job.runs if run.label == OWN or all(fits(n, t.shape) for n, t in run.feeds.items())]


def _convert(model: Model, program: ProgramConfig, opset: int, folder: Path) -> bytes:
    import paddle2onnx

    if wheel.is_paddle3():
        # Its default optimiser installs packages.
        paths, options = _save_in_new_ir(model, program, folder), {"optimize_tool": None}
    else:
        paths, options = model.save(folder), {}
    exported = paddle2onnx.export(*map(str, paths), None, opset, auto_upgrade_opset=False, verbose=True, **options)
    if not exported:
        raise RuntimeError("Paddle2ONNX gave no model")
    return exported


def _save_in_new_ir(model: Model, program: ProgramConfig, folder: Path) -> tuple[Path, Path]:
    """Paddle2ONNX 2 would translate the model itself, but through two executors, which cost more than the export."""
    paths = folder / "model.json", folder / "model.pdiparams"
    desc = wheel.core().ProgramDesc(model.program)
    translated = wheel.paddle().pir.translate_to_pir(desc)
    wheel.core().serialize_pir_program(translated, str(paths[0]))
    read = {op.attrs()["parameter_name"] for op in translated.global_block().ops if op.name() == "builtin.parameter"}
    weights = {name: tensor for name, tensor in program.weights.items() if name in read}
    paths[1].write_bytes(serialise_params(weights) if weights else b"")
    return paths


def _refusal(said: str, opset: int) -> str | None:
    """The exporter has no converter for an op, or none at this opset. To give up on an op that it has is a fault."""
    if "Due to the unsupported operators" in said:
        listed = re.search(r"not supported yet, including (.+)", said)
        return f"Paddle2ONNX has no converter for {', '.join(re.findall(r'[^, ]+', listed[1])) if listed else 'an op'}"
    if "Due to opset version" in said:
        return f"Paddle2ONNX cannot export the program at opset {opset}"
    if untranslated := re.search(r"Op (\S+) should have corresponding OpInfo", said):
        return f"Paddle2ONNX reads the new IR, which has no {untranslated[1]}"
    return None


def _last_words(said: str) -> str:
    found = _ERROR.search(said)
    return found[1].strip() if found else ""


def _with_last_words(lost: WorkerLost, said: str) -> WorkerLost:
    """Most of the exporter's deaths are aborts, which only its own words tell apart."""
    words = _last_words(said)
    message = f"in Paddle2ONNX: {lost}" + f", after saying: {words}" * bool(words)
    return WorkerLost(lost.kind, f"{lost.cause} {error_signature(words)}".strip(), message)
