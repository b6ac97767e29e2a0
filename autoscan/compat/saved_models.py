"""From a model that a tester's harness would have saved, to the engine's program."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from autoscan.engine.session import Session
from autoscan.errors import UsageError
from autoscan.paddle.models.reading import read_contents
from autoscan.program.document import Wrong
from autoscan.program.saved import ModelFiles, SavedProgram
from autoscan.program.tensor import TensorConfig


def saved_program(session: Session, files: ModelFiles, feeds: Mapping[str, Any]) -> SavedProgram:
    """The files belong in `MethodScan.new_folder()`. Arrays that the model does not take are left out."""
    program = session.pool.call(_described, files, {name: TensorConfig.of(data) for name, data in feeds.items()})
    if isinstance(program, UsageError):
        raise program
    return program


def _described(files: ModelFiles, feeds: Mapping[str, TensorConfig]) -> SavedProgram | UsageError:
    try:
        contents = read_contents(files)
    except (Wrong, UsageError) as error:
        return UsageError(f"its saved model cannot be read: {error}")
    if unfed := [name for name in contents.inputs if name not in feeds]:
        return UsageError(f"it gives no values for the input {unfed[0]!r}")
    inputs = {name: feeds[name] for name in contents.inputs}
    return SavedProgram(contents.ops, {}, inputs, list(contents.outputs), files=files, digest=files.digest())
