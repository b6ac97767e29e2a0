"""Saving a tester's function with `paddle.jit.save`, as its user would."""

from __future__ import annotations

import os
import tempfile
import traceback
from functools import cache
from pathlib import Path
from typing import Any
from unittest import mock

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.paddle.models.files import find_model
from autoscan.paddle.models.reading import read_contents
from autoscan.paddle.tracing.sizes import Axes
from autoscan.paddle.tracing.unpacking import unpack
from autoscan.program.dims import Dim
from autoscan.program.document import Wrong
from autoscan.program.rebuilding import ORIGINS, Restated, empty_function
from autoscan.program.saved import ModelFiles, SavedProgram
from autoscan.program.tensor import TensorConfig
from autoscan.program.traced import Call, Untraceable
from autoscan.workers.inside import scratch_folder

#: What both wheels say of an input that no output depends on.
_UNUSED = "not involved in the target_vars calculation"
_FORWARD = """\
def forward(self, {names}):
    arguments, keywords = self.given([{names}])
    return self.function(*arguments, **keywords)
"""


def save_traced(call: Call, moving: Axes | None) -> SavedProgram | Untraceable:
    """The model declares -1 on the `moving` axes. Its files are in a temporary folder, which is the caller's."""
    # The converter leaves a file under ~/.cache for each function, and removes none in a worker.
    with scratch_folder() as folder, mock.patch.dict(os.environ, HOME=str(folder)):
        try:
            _save_used(call, moving or frozenset(), folder / "saved" / "model")
        except (Exception, SystemExit) as error:
            return _refusal(call, error)
        try:
            contents = read_contents(files := find_model(folder / "saved" / "model"))
        except (Wrong, UsageError) as error:
            return Untraceable.at(call.place, f"its model cannot be checked: {error}")
        _drop_call_stacks(files)
        digest, kept = files.digest(), files.program.parent.replace(tempfile.mkdtemp(prefix="traced-"))
    files = ModelFiles(kept / files.program.name, files.params and kept / files.params.name)
    inputs = {name: _held_to(call.inputs[name], name, moving) for name in contents.inputs}
    return SavedProgram(contents.ops, {}, inputs, list(contents.outputs), files=files, digest=digest)


def _save_used(call: Call, moving: Axes, prefix: Path) -> None:
    """Paddle refuses to keep an input that is not used, and has to be told which are."""

    def is_used(name: str) -> bool:
        try:
            _save(call, moving, prefix.parent.with_name("trial") / prefix.name, [name])
        except ValueError as error:
            return _UNUSED not in str(error)
        return True

    try:
        _save(call, moving, prefix)
    except ValueError as error:
        if _UNUSED not in str(error):
            raise
        _save(call, moving, prefix, list(filter(is_used, call.inputs)))


def _save(call: Call, moving: Axes, prefix: Path, used: list[str] | None = None) -> None:
    paddle = wheel.paddle()
    specs = [
        paddle.static.InputSpec(
            [-1 if (name, axis) in moving else int(size) for axis, size in enumerate(tensor.shape)],
            tensor.dtype.name,
            name,
            stop_gradient=True,
        )
        for name, tensor in call.inputs.items()
    ]
    with paddle.utils.unique_name.guard():  # Or the names would count all that this worker has traced.
        unpacked = unpack(call)
        layer = _layer_class(len(specs))()
        layer.function, layer.given = unpacked.function, lambda feeds: unpacked.given(dict(zip(call.inputs, feeds)))
        for weight in unpacked.weights:  # Paddle cannot save those of a function, unless some Layer owns them.
            if weight._is_initialized():
                (layer.add_parameter if hasattr(weight, "trainable") else layer.register_buffer)(weight.name, weight)
        if used is not None:
            layer = paddle.jit.to_static(layer, specs, full_graph=True)
        paddle.jit.save(layer, str(prefix), [spec for spec in specs if used is None or spec.name in used])


@cache
def _layer_class(count: int) -> Any:
    """One that calls its `function`. Paddle wants a parameter for each input, and reads the source."""
    names = "".join(f"input{number}, " for number in range(count))
    source = _FORWARD.format(names=names)
    forward = empty_function(Restated(source, __file__, {1: 1}), __name__)
    return type("Traced", (wheel.paddle().nn.Layer,), {"forward": forward})


def _drop_call_stacks(files: ModelFiles) -> None:
    """A legacy op records the temporary files that it was made in, so that no two savings would be alike."""
    if files.is_pir:
        return
    desc = wheel.paddle().base.proto.framework_pb2.ProgramDesc.FromString(files.program.read_bytes())
    for attr in (attr for block in desc.blocks for op in block.ops for attr in op.attrs):
        if attr.name == "op_callstack":
            del attr.strings[:]
    files.program.write_bytes(desc.SerializeToString())


def _held_to(tensor: TensorConfig, name: str, moving: Axes | None) -> TensorConfig:
    """A predictor would take other sizes than the model declares, with no word."""
    if moving is None:
        return tensor
    return tensor.varied(
        [size if (name, axis) in moving else Dim.fixed(size) for axis, size in enumerate(tensor.shape)]
    )


def _refusal(call: Call, error: BaseException) -> Untraceable:
    """The converter wraps what was raised, and knows where each line of its own source came from."""
    wrapped = getattr(error, "Error data about original source code information and traceback.", None)
    frames = wrapped.origin_traceback if wrapped else traceback.extract_tb(error.__traceback__)
    place = call.place
    for frame in frames:
        file, line = frame.filename, frame.lineno or 0
        if origin := wrapped and wrapped.origin_info_map.get((file, line)):
            file, line = origin.location.filepath, origin.location.lineno
        if file in ORIGINS:
            file, line = ORIGINS[file][0], ORIGINS[file][1].get(line, ORIGINS[file][1][1])
        if file in call.files:
            place = file, line
    return Untraceable.at(place, wheel.error_summary(wrapped.error_value if wrapped else error))
