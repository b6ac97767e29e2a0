"""The targets by name, and which to use when none is named."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from importlib import metadata

from autoscan.errors import UsageError, did_you_mean
from autoscan.options import plain_target_name
from autoscan.targets.base import Target
from autoscan.targets.machine import Machine

ENTRY_POINT_GROUP = "autoscan.targets"
_BUILT_IN = {
    "tensorrt": "autoscan.targets.tensorrt.engine:TensorRT",
    "tensorrt-plan": "autoscan.targets.tensorrt.plan:TensorRTPlan",
    "gpu": "autoscan.targets.gpu.target:Gpu",
    "onednn": "autoscan.targets.onednn.target:OneDNN",
    "passes": "autoscan.targets.passes.target:Passes",
    "pir": "autoscan.targets.pir.target:Pir",
    "pir-onednn": "autoscan.targets.onednn.pir:PirOneDNN",
    "openvino": "autoscan.targets.openvino.target:OpenVINO",
    "onnxruntime": "autoscan.targets.onnx.runtime:OnnxRuntime",
    "tensorrt-onnx": "autoscan.targets.onnx.tensorrt:TensorRTOnnx",
}


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    ours = {name: metadata.EntryPoint(name, value, ENTRY_POINT_GROUP) for name, value in _BUILT_IN.items()}
    return ours | {e.name: e for e in metadata.entry_points(group=ENTRY_POINT_GROUP) if e.name not in ours}


def target_names() -> list[str]:
    return list(_entry_points())


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


def registered_name(name: str) -> str:
    """The name of the target that a user means, or else the name as they typed it."""
    alike = (known for known in _entry_points() if plain_target_name(known) == plain_target_name(name))
    return name if name in _entry_points() else next(alike, name)


@cache
def load_target(name: str) -> Target:
    if registered_name(name) != name:
        return load_target(registered_name(name))
    if name not in _entry_points():
        raise UsageError(
            f"unknown target {name!r}.{did_you_mean(name, target_names())} The targets are {', '.join(target_names())}."
        )
    entry = _entry_points()[name]
    try:
        target = entry.load()()
    except Exception as error:
        raise UsageError(f"target {name} ({entry.value}) does not load: {type(error).__name__}: {error}") from None
    if not isinstance(target, Target):
        raise UsageError(f"target {name} ({entry.value}) is not a subclass of autoscan.targets.Target.")
    target.name = name
    return target


def installed_targets() -> list[Target]:
    """All that load. One that does not says why when it is asked for."""
    targets = []
    for name in target_names():
        with suppress(UsageError):
            targets.append(load_target(name))
    return targets


def defaults_without_gpu(machine: Machine) -> list[Target]:
    return [target for target in map(load_target, ("tensorrt-plan", "onednn")) if target.missing(machine) is None]


def choose_targets(names: Sequence[str], machine: Machine) -> tuple[list[Target], str | None]:
    """The targets to scan, and a line for the user when TensorRT had to be replaced."""
    for name in names:
        if missing := load_target(name).missing(machine):
            raise UsageError(f"target {name} cannot run here: {missing.why}. To fix it: {missing.fix}")
    if names:
        return [load_target(name) for name in names], None
    missing = load_target("tensorrt").missing(machine)
    if missing is None:
        return [load_target("tensorrt")], None
    return defaults_without_gpu(machine), f"TensorRT's values were not checked: {missing.why}."
