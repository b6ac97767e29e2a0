"""Exporting a model with Paddle2ONNX, and telling its refusals from its faults."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from packaging.version import Version

from autoscan.oracle.failure import error_signature
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_model, serialise_params
from autoscan.paddle.models.deployed import FileModel
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.runs import OWN, Run
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant
from autoscan.targets.base import Declined, Job, Missing
from autoscan.targets.machine import Machine, installed_version
from autoscan.targets.onnx.child import Child
from autoscan.targets.onnx.dtypes import with_true_dtypes
from autoscan.workers.inside import printed, scratch_folder
from autoscan.workers.worker import WorkerLost

T = TypeVar("T")
DEFAULT_OPSET = 13
_EXPORTER = Child()
_ERROR = re.compile(r"(?:\[ERROR\](?:\[Paddle2ONNX\])?|what\(\):)\s*([^\n\x1b]+)")
_NEEDS_OPSET = re.compile(r"Due to the operator: (?:pd_op\.)?(\w+),? +requires opset_version >= (\d+)")
#: The reason for each set of ops that lacked a converter. Asking again would cost another process.
_WITHOUT_CONVERTER: dict[frozenset[str], Declined] = {}


class _Saved(NamedTuple):
    """A model in the form that the exporter reads."""

    paths: tuple[Path, Path]
    ops: frozenset[str]


def missing_exporter(machine: Machine) -> Missing | None:
    version = installed_version("paddle2onnx")
    if version is None:
        return Missing("Paddle2ONNX is not installed", install_command(machine))
    if (Version(version).major >= 2) != machine.paddle3:
        fix = f"pip uninstall -y paddle2onnx && {install_command(machine)}"
        return Missing(f"Paddle2ONNX {version} is not for Paddle {machine.paddle}", fix)
    return None


def install_command(machine: Machine, *more_extras: str) -> str:
    """The wheel's own extra picks the version of Paddle2ONNX. Beside any other build, the command names it."""
    extras = ",".join(filter(None, [machine.extra, "onnx", *more_extras]))
    exporter = "" if machine.extra else ' "paddle2onnx>=2"' if machine.paddle3 else " paddle2onnx==1.3.1"
    return f'pip install ".[{extras}]"{exporter}'


def load_exporter() -> None:
    """The first export costs as much as thirty others, so it is done here, for every child to inherit."""
    op = OpConfig("relu", {"X": ["x"]}, {"Out": ["out"]})
    program = ProgramConfig([op], {}, {"x": TensorConfig([1])}, ["out"])
    with scratch_folder() as folder:
        _convert(_save(build_model(program), program, folder), DEFAULT_OPSET)


def export(job: Job) -> bytes | str:
    """The job's model as ONNX. A saved model may be large, so it gives the path of a file in the current folder.

    It is unsupported where the exporter has no converter for an op, or none at this opset. To give up on one
    form of an op that it has is a fault.
    """
    try:
        return _exported(job)
    except Declined as declined:
        if job.options.must_export:
            raise RuntimeError(declined.reason) from None
        raise


def _exported(job: Job) -> bytes | str:
    if any(tensor.lod for tensor in job.program.inputs.values()):
        raise Declined(Status.UNSUPPORTED, "ONNX has no LoD tensors")
    opset, start = job.variant.opset or DEFAULT_OPSET, len(printed())
    with scratch_folder() as folder:
        if is_file := isinstance(job.model, FileModel):
            saved = _Saved(job.model.save(folder), frozenset(job.program.op_types))
        else:
            saved = _save(with_true_dtypes(job.model, job.program), job.program, folder)
        if saved.ops in _WITHOUT_CONVERTER:
            raise Declined(*_WITHOUT_CONVERTER[saved.ops].args)
        try:
            if is_file:
                return _EXPORTER.call(export_file, *saved.paths, opset)
            return _EXPORTER.call(_convert, saved, opset)
        except (WorkerLost, SystemExit) as ending:
            raise _explained(ending, printed(start), saved, replace(job.variant, opset=opset)) from None
        finally:
            if is_file:
                _EXPORTER.close()


def export_file(program: Path, params: Path, opset: int) -> str:
    """As a user would: the exporter gets the saved files, and makes of them what it will."""
    import paddle2onnx

    # Version 2's default optimiser installs packages.
    options = {"verbose": True, "auto_upgrade_opset": False} | ({"optimize_tool": None} if wheel.is_paddle3() else {})
    (exported := Path("exported.onnx")).unlink(missing_ok=True)
    if not params.stat().st_size:
        params.unlink()
    paddle2onnx.export(str(program), str(params) if params.exists() else "", str(exported), opset, **options)
    if not (exported.exists() and exported.stat().st_size):
        raise RuntimeError("Paddle2ONNX gave no model")
    return str(exported)


def under_paddle_names(job: Job, outputs: dict[str, T]) -> dict[str, T]:
    """The exporter may rename a saved model's outputs, and keeps their order."""
    names = job.program.outputs
    is_renamed = isinstance(job.model, FileModel) and len(outputs) == len(names) and set(outputs) != set(names)
    return dict(zip(names, outputs.values())) if is_renamed else outputs


def kept_files(model: bytes | str) -> dict[str, bytes]:
    return {"model.onnx": model} if isinstance(model, bytes) else {}


def fitting_runs(job: Job, declared: Mapping[str, Sequence[Any]]) -> list[Run]:
    """The runs that the model's input shapes admit: unlike Paddle, ONNX holds a feed to its declared sizes."""

    def fits(name: str, shape: Sequence[int]) -> bool:
        sizes = zip(declared.get(name, ()), shape, job.program.inputs[name].shape)
        return all(size == own for fixed, size, own in sizes if fixed == own)

    return [run for run in job.runs if run.label == OWN or all(fits(n, t.shape) for n, t in run.feeds.items())]


def _save(model: Model, program: ProgramConfig, folder: Path) -> _Saved:
    if not wheel.is_paddle3():
        return _Saved(model.save(folder), frozenset(program.op_types))
    # Paddle2ONNX 2 would translate the model itself, but through two executors, which cost more than the export.
    paths, translated = (folder / "model.json", folder / "model.pdiparams"), _in_new_ir(model)
    wheel.core().serialize_pir_program(translated, str(paths[0]))
    ops = translated.global_block().ops
    read = {op.attrs()["parameter_name"] for op in ops if op.name() == "builtin.parameter"}
    weights = {name: tensor for name, tensor in program.weights.items() if name in read}
    paths[1].write_bytes(serialise_params(weights) if weights else b"")
    return _Saved(paths, frozenset([*program.op_types, *(op.name() for op in ops)]))


def _in_new_ir(model: Model) -> Any:
    try:
        return wheel.paddle().pir.translate_to_pir(wheel.core().ProgramDesc(model.program))
    except SystemError as error:
        if lacking := re.search(r"Op (\S+) should have corresponding OpInfo", str(error)):
            raise Declined(Status.UNSUPPORTED, f"Paddle2ONNX reads the new IR, which has no {lacking[1]}") from None
        raise


def _convert(saved: _Saved, opset: int) -> bytes:
    import paddle2onnx

    # What it says goes into a finding's log. Version 2's default optimiser installs packages.
    options = {"verbose": True, "auto_upgrade_opset": False} | ({"optimize_tool": None} if wheel.is_paddle3() else {})
    exported = paddle2onnx.export(*map(str, saved.paths), None, opset, **options)
    if not exported:
        raise RuntimeError("Paddle2ONNX gave no model")
    return exported


def _explained(ending: WorkerLost | SystemExit, said: str, saved: _Saved, variant: Variant) -> Exception:
    """Refusals and faults alike end the exporter's process, and only its words tell them apart."""
    if "Due to the unsupported operators" in said:
        _WITHOUT_CONVERTER[saved.ops] = _without_converter(said, saved)
        return Declined(*_WITHOUT_CONVERTER[saved.ops].args)
    if "Due to opset version" in said:
        needs = {op: int(opset) for op, opset in sorted(_NEEDS_OPSET.findall(said), key=lambda need: int(need[1]))}
        why = f"Paddle2ONNX cannot export the program at opset {variant.opset}"
        why += "".join(f"; {op} needs opset {opset}" for op, opset in needs.items())
        return Declined(
            Status.UNSUPPORTED, why, replace(variant, opset=max(needs.values())) if needs else None, not needs
        )
    if lacking := re.search(r"Op (\S+) should have corresponding OpInfo", said):
        return Declined(Status.UNSUPPORTED, f"Paddle2ONNX reads the new IR, which has no {lacking[1]}")
    words = found[1].strip() if (found := _ERROR.search(said)) else ""
    if isinstance(ending, SystemExit):
        return RuntimeError(f"Paddle2ONNX gave up: {words}")
    message = f"in Paddle2ONNX: {ending}" + f", after saying: {words}" * bool(words)
    return WorkerLost(ending.kind, f"{ending.cause} {error_signature(words)}".strip(), message)


def _without_converter(said: str, saved: _Saved) -> Declined:
    """Version 2 does not say which ops they are."""
    if listed := re.search(r"not supported yet, including (.+)", said):
        ops = ", ".join(re.findall(r"[^, ]+", listed[1]))
    else:
        ops = " or ".join(sorted(name for name in saved.ops if "." not in name))
    return Declined(Status.UNSUPPORTED, f"Paddle2ONNX has no converter for {ops}", is_vague=not listed)
