"""Saving the programs that a PassTest builds, exactly as they are: nothing is pruned, and no pass has run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Declared
from autoscan.program.runs import Arrays
from autoscan.program.saved import ModelFiles
from autoscan.targets.pir.pass_manager import deserialised, parameter_ops, weight_names

#: What the name of each output starts with.
OUTPUT = "fetch"


def started(entry: Any, executor: Any) -> tuple[Any, Any]:
    """The main and the startup program of what `sample_program` yielded, once the latter has made the weights."""
    paddle = wheel.paddle()
    try:
        (main, startup), is_legacy = entry
    except (TypeError, ValueError):
        form = "([main_program, startup_program], need_translate_to_pir)"
        raise UsageError(f"sample_program must yield {form}, not {type(entry).__name__} {entry!r:.80}") from None
    with paddle.pir_utils.IrGuard() if isinstance(startup, paddle.pir.Program) else paddle.pir_utils.OldIrGuard():
        executor.run(startup)
    return paddle.pir.translate_to_pir(main.desc) if is_legacy else main, startup


def add_fetches(main: Any, fetch_list: Sequence[Any] | None) -> None:
    """One of the harnesses fetches the last value, so its testers may have left a list of another program's."""
    paddle, values = wheel.paddle(), main.list_vars()
    wanted = [value for value in fetch_list or () if isinstance(value, paddle.pir.Value)]
    fetched = [value for value in wanted if any(map(value.is_same, values))] or values[-1:]
    with paddle.static.program_guard(main):
        for column, value in enumerate(fetched):
            paddle._pir_ops.fetch(value, f"{OUTPUT}{column}", column).persistable = True


def feeds_of(main: Any, given: Mapping[str, Any] | None) -> Arrays:
    """An Executor refuses what does not suit a data op, which would be reported as the passes' fault."""
    feeds = {}
    for op in (op for op in main.global_block().ops if op.name() == "pd_op.data"):
        name, value = op.attrs()["name"], op.result(0)
        declared = Declared(tuple(value.shape), wheel.paddle().base.data_feeder.convert_dtype(value.dtype))
        if name not in (given := given or {}):
            raise UsageError(f"self.feeds has no values for the input {name!r}")
        feeds[name] = array = np.array(given[name], None if hasattr(given[name], "shape") else declared.dtype)
        if not declared.admits(array.shape) or array.dtype != declared.dtype:
            raise UsageError(f"self.feeds gives {name!r} as {Declared(array.shape, array.dtype.name)}, not {declared}")
    return feeds


def saved(main: Any, stem: Path) -> ModelFiles:
    for op in parameter_ops(main):
        if op.attrs()["parameter_name"].endswith("_non_persistable"):  # An RNN's dropout state, which no model holds.
            op.result(0).persistable = False
    names, scope = weight_names(main), wheel.paddle().static.global_scope()
    if unset := [name for name in names if scope.find_var(name) is None]:
        raise UsageError(f"its startup program gives the parameter {unset[0]!r} no values")
    files = ModelFiles(stem.with_suffix(".json"), stem.with_suffix(".pdiparams") if names else None)
    wheel.core().serialize_pir_program(main, str(files.program))
    if names:
        tensors = [scope.find_var(name).get_tensor() for name in names]
        wheel.core().save_combine_func(tensors, names, str(files.params), True, False, False)
    return files


def as_text(program: Any, folder: Path) -> str | None:
    """None where Paddle cannot load it again, as with oneDNN's ops."""
    path = folder / "rewritten.json"
    try:
        wheel.core().serialize_pir_program(program, str(path))
        deserialised(path)
    except (ValueError, RuntimeError):
        return None
    return path.read_text("utf-8")
