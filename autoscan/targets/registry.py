"""The targets by name, and which to use when none is named."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from importlib import metadata

from autoscan.errors import UsageError, did_you_mean
from autoscan.targets.base import Target
from autoscan.targets.machine import Machine

ENTRY_POINT_GROUP = "autoscan.targets"
_BUILT_IN = {
    "tensorrt": "autoscan.targets.tensorrt:TensorRT",
    "tensorrt-plan": "autoscan.targets.tensorrt_plan:TensorRTPlan",
    "onednn": "autoscan.targets.onednn:OneDNN",
    "passes": "autoscan.targets.passes:Passes",
    "pir": "autoscan.targets.pir:Pir",
    "pir-onednn": "autoscan.targets.pir_onednn:PirOneDNN",
    "openvino": "autoscan.targets.openvino:OpenVINO",
    "onnxruntime": "autoscan.targets.onnxruntime:OnnxRuntime",
    "tensorrt-onnx": "autoscan.targets.tensorrt_onnx:TensorRTOnnx",
}


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    ours = {name: metadata.EntryPoint(name, value, ENTRY_POINT_GROUP) for name, value in _BUILT_IN.items()}
    return ours | {e.name: e for e in metadata.entry_points(group=ENTRY_POINT_GROUP) if e.name not in ours}


def target_names() -> list[str]:
    return list(_entry_points())


def is_built_in(name: str) -> bool:
    return name in _BUILT_IN


@cache
def load_target(name: str) -> Target:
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
    usable = [t for t in map(load_target, ("tensorrt-plan", "onednn")) if t.missing(machine) is None]
    return usable, f"TensorRT's values were not checked: {missing.why}."
