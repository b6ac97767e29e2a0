"""Parsing, building and running an ONNX model with TensorRT's or TensorRT-RTX's Python package."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Collection, Sequence
from functools import cache
from importlib import import_module, util
from typing import Any

import numpy as np

from autoscan.oracle.status import Status
from autoscan.program.runs import OWN, Run, ShapeRange
from autoscan.targets.base import Answer, Declined
from autoscan.targets.tensorrt.native.bindings import find_bindings, import_tensorrt
from autoscan.targets.tensorrt.native.driver import probe_gpus
from autoscan.targets.tensorrt.native.libraries import find_libraries
from autoscan.workers.inside import printed

_LOGGED_ERROR = re.compile(r"\[TRT\] \[[EF]\] (.+)")
#: Limits that the parser reports as an invalid node.
_LIMIT = re.compile(r"Plugin not found|must have type|requires inputs with type|UInt8|is not a constant")
_WRONG_GPU = "The engine cannot run on this GPU"
_NO_RUNTIME = "running an engine needs libcudart: install nvidia-cuda-runtime, or nvidia-cuda-runtime-cu12 for CUDA 12"


def has_rtx() -> bool:
    return util.find_spec("tensorrt_rtx_bindings") is not None


def has_tensorrt() -> bool:
    return find_bindings() is not None


@cache
def has_gpu() -> bool:
    return bool(probe_gpus())


@cache
def _trt() -> Any:
    """TensorRT where it can run, and otherwise TensorRT-RTX. Polygraphy is told the same."""
    is_rtx = not (has_gpu() and has_tensorrt())
    os.environ.update(POLYGRAPHY_USE_TENSORRT_RTX=str(int(is_rtx)), POLYGRAPHY_AUTOINSTALL_DEPS="0")
    if not is_rtx:
        return import_tensorrt()
    if util.find_spec("tensorrt_rtx_libs"):
        import_module("tensorrt_rtx_libs")
    return sys.modules.setdefault("tensorrt_rtx", import_module("tensorrt_rtx_bindings"))


@cache
def _logger() -> Any:
    return _trt().Logger(_trt().Logger.WARNING)


@cache
def builder() -> Any:
    return _trt().Builder(_logger())


def lacking_dtypes() -> set[str]:
    return {name for name in ("float64", "int64", "int16") if not hasattr(_trt(), name)}


class Network:
    def __init__(self, model: bytes | str) -> None:
        """Takes the model, or its path."""
        explicit_batch = getattr(_trt().NetworkDefinitionCreationFlag, "EXPLICIT_BATCH", None)
        self._network = builder().create_network(0 if explicit_batch is None else 1 << int(explicit_batch))
        # The parser owns the weights, so it has to live as long as the network.
        self._parser = _trt().OnnxParser(self._network, _logger())
        if not (self._parser.parse(model) if isinstance(model, bytes) else self._parser.parse_from_file(model)):
            raise self._parse_error()
        self._inputs = [self._network.get_input(index) for index in range(self._network.num_inputs)]

    def input_shapes(self, feeds: Collection[str]) -> dict[str, tuple[int, ...]]:
        return {_feed_of(tensor.name, feeds): tuple(tensor.shape) for tensor in self._inputs}

    def build(self, runs: Sequence[Run], workspace_size: int) -> Any:
        """A serialised engine whose profile spans the runs."""
        config, start = builder().create_builder_config(), len(printed())
        config.set_memory_pool_limit(_trt().MemoryPoolType.WORKSPACE, workspace_size)
        config.add_optimization_profile(self._profile(runs))
        engine = builder().build_serialized_network(self._network, config)
        if engine is None:
            raise _logged_error("build the engine", start)
        return engine

    def output_layouts(self, run: Run) -> dict[str, tuple[tuple[int, ...], Any]]:
        """The shape and dtype of each output at a run's input shapes. A size that depends on values is -1."""
        for tensor in self._inputs:
            tensor.shape = _fed(run, tensor.name).shape
        outputs = [self._network.get_output(index) for index in range(self._network.num_outputs)]
        return {tensor.name: (tuple(tensor.shape), _trt().nptype(tensor.dtype)) for tensor in outputs}

    def _profile(self, runs: Sequence[Run]) -> Any:
        profile, own = builder().create_optimization_profile(), next(run for run in runs if run.label == OWN)
        for tensor in self._inputs:
            arrays = [_fed(run, tensor.name) for run in (own, *runs)]
            if tensor.is_shape_tensor:
                values = [array.ravel().tolist() for array in arrays]
                profile.set_shape_input(tensor.name, *ShapeRange.around(values[0], values))
            else:
                profile.set_shape(tensor.name, *ShapeRange.around(arrays[0].shape, (a.shape for a in arrays)))
        return profile

    def _parse_error(self) -> Exception:
        error = self._parser.get_error(0)
        reason = _plain(error.desc())
        # An axis that is out of range gets an UNSUPPORTED code too, though it is the model that is wrong.
        is_refusal = error.code().name.startswith("UNSUPPORTED") and "must be in the range" not in reason
        if is_refusal or _LIMIT.search(reason):
            return Declined(Status.UNSUPPORTED, f"TensorRT's parser: {reason}")
        return RuntimeError(f"TensorRT could not parse the model: {reason}")


def run_engine(serialised: Any, runs: Sequence[Run]) -> list[Answer]:
    runtime, start = _trt().Runtime(_logger()), len(printed())
    engine = runtime.deserialize_cuda_engine(serialised)
    if engine is None and _WRONG_GPU in printed(start):
        raise Declined(Status.UNDECIDED, "TensorRT-RTX does not run on this GPU's compute capability")
    if engine is None:
        raise _logged_error("load the engine", start)
    show_cuda_runtime()
    from polygraphy.backend.trt import TrtRunner

    answers, names = [], input_names(engine)
    with TrtRunner(engine) as runner:
        for run in runs:
            outputs = runner.infer({name: _fed(run, name) for name in names})
            # The runner writes the next run's outputs over these.
            answers.append(Answer(run.label, {name: np.array(array) for name, array in outputs.items()}))
    return answers


def _fed(run: Run, name: str) -> np.ndarray:
    return run.feeds[_feed_of(name, run.feeds)].data


def _feed_of(name: str, feeds: Collection[str]) -> str:
    """The parser renames an input that is an output too."""
    return name if name in feeds else name.removeprefix("__")


def input_names(engine: Any) -> list[str]:
    names = map(engine.get_tensor_name, range(engine.num_io_tensors))
    return [name for name in names if engine.get_tensor_mode(name) == _trt().TensorIOMode.INPUT]


@cache
def show_cuda_runtime() -> None:
    """Polygraphy searches the variable itself, so that also works in a script, which has no folder of links."""
    if (runtime := find_libraries().get("libcudart")) is None:
        raise Declined(Status.UNDECIDED, _NO_RUNTIME)
    folders = [*filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(os.pathsep)), str(runtime.parent)]
    os.environ["LD_LIBRARY_PATH"] = os.pathsep.join(dict.fromkeys(folders))


def _logged_error(step: str, start: int) -> RuntimeError:
    logged = _LOGGED_ERROR.search(printed(start))
    return RuntimeError(f"TensorRT could not {step}: {_plain(logged[1]) if logged else 'it gave no reason'}")


def _plain(error: str) -> str:
    """An error without the places in NVIDIA's source, and without the complaints about the missing GPU."""
    return " ".join(re.sub(r"In \S+ at /_src\S+|\[checkMacros.*", "", error).split())
