"""Saving a tester's function with `paddle.jit.save`, as its user would."""

from __future__ import annotations

import os
import reprlib
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Contents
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
    return self.fetched(self.function(*arguments, **keywords))
"""


def save_traced(call: Call, moving: Axes | None) -> SavedProgram | Untraceable:
    """The model declares -1 on the `moving` axes. Its files are in a temporary folder, which is the caller's."""
    # The converter leaves a file under ~/.cache for each function, and removes none in a worker.
    with scratch_folder() as folder, mock.patch.dict(os.environ, HOME=str(folder)), wheel.in_ir(call.new_ir):
        saving = _Saving(call, moving or frozenset(), folder)
        try:
            files = saving.files()
            contents = _contents(files)
            if files.is_pir and set(contents.outputs) & {*contents.inputs, *contents.stored}:
                # Paddle 3 fetches an input itself for `x` and even for `x + 1`, and then cannot run the model.
                contents = _contents(files := saving._replace(copies_outputs=True).files())
        except (Exception, SystemExit) as error:
            return _refusal(call, error)
        _drop_call_stacks(files)
        digest, kept = files.digest(), files.program.parent.replace(tempfile.mkdtemp(prefix="traced-"))
    files = ModelFiles(kept / files.program.name, files.params and kept / files.params.name)
    inputs = {name: _held_to(call.inputs[name], name, moving) for name in contents.inputs}
    return SavedProgram(contents.ops, {}, inputs, list(contents.outputs), files=files, digest=digest)


class _Saving(NamedTuple):
    call: Call
    moving: Axes
    folder: Path
    copies_outputs: bool = False

    def files(self) -> ModelFiles:
        """Paddle refuses to keep an input that is not used, and has to be told which are."""
        try:
            return self._saved()
        except ValueError as error:
            if _UNUSED not in str(error):
                raise
        return self._saved(list(filter(self._is_used, self.call.inputs)))

    def _is_used(self, name: str) -> bool:
        try:
            self._saved([name])
        except ValueError as error:
            return _UNUSED not in str(error)
        return True

    def _saved(self, used: list[str] | None = None) -> ModelFiles:
        paddle, prefix = wheel.paddle(), Path(tempfile.mkdtemp(dir=self.folder), "model")
        specs = [self._spec(name, tensor) for name, tensor in self.call.inputs.items()]
        with _fresh_names():
            layer = self._layer() if used is None else paddle.jit.to_static(self._layer(), specs, full_graph=True)
            specs = [spec for spec in specs if used is None or spec.name in used]
            paddle.jit.save(layer, str(prefix), specs, **({} if self.call.is_pruned else {"skip_prune_program": True}))
        return find_model(prefix)

    def _spec(self, name: str, tensor: TensorConfig) -> Any:
        shape = [-1 if (name, axis) in self.moving else int(size) for axis, size in enumerate(tensor.shape)]
        return wheel.paddle().static.InputSpec(shape, tensor.dtype.name, name, stop_gradient=True)

    def _layer(self) -> Any:
        unpacked, layer = unpack(self.call), _layer_class(len(self.call.inputs))()
        layer.function = unpacked.function
        # The converter leaves a lambda alone, and all that it calls.
        layer.given = lambda feeds: unpacked.given(dict(zip(self.call.inputs, feeds)))
        layer.fetched = lambda outputs: _fetched(outputs, self.copies_outputs)
        for weight in unpacked.weights:  # Paddle cannot save those of a function, unless some Layer owns them.
            if weight._is_initialized():
                (layer.add_parameter if hasattr(weight, "trainable") else layer.register_buffer)(weight.name, weight)
        return layer


@contextmanager
def _fresh_names() -> Iterator[None]:
    """Or the names of tensors and of Layers would count all that this worker has traced."""
    framework = wheel.paddle().base.framework
    layers = getattr(framework, "NameStruct", object)()
    with wheel.paddle().utils.unique_name.guard(), mock.patch.object(framework, "_name_struct", layers, create=True):
        yield


def _fetched(outputs: Any, copies: bool) -> list[Any]:
    paddle = wheel.paddle()
    tensors = [output for output in paddle.utils.flatten(outputs) if type(output).__module__.startswith("paddle")]
    if not tensors:
        raise TypeError(f"it returns {reprlib.repr(outputs)}, and no tensor")
    return list(map(paddle.assign, tensors)) if copies else tensors


def _contents(files: ModelFiles) -> Contents:
    try:
        return read_contents(files)
    except (Wrong, UsageError) as error:
        raise TypeError(error) from None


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
    reason = wheel.error_summary(wrapped.error_value if wrapped else error)
    if "no attribute 'get_tensor'" in reason:  # All that Paddle 3 says of a weight that has no values.
        reason += ". Make a Layer with weights before gen.traced, and not inside the function"
    return Untraceable.at(place, reason)
