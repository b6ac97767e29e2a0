"""Finding a saved model's files from whatever the user named."""

from __future__ import annotations

import os
from pathlib import Path

from autoscan.errors import UsageError
from autoscan.program.saved import ModelFiles

_SUFFIXES = (".pdmodel", ".json")
_OLD_PROGRAMS = ("__model__", "model")
_OLD_PARAMS = ("__params__", "params")


def find_model(path: Path) -> ModelFiles:
    """`path` is the program, the parameter file, the prefix of the two, or their folder."""
    program = _program(path).absolute()  # Workers run in folders of their own.
    beside = [program.with_suffix(".pdiparams"), *map(program.with_name, _OLD_PARAMS)]
    return ModelFiles(program, next(filter(os.path.isfile, beside), None))


def _program(path: Path) -> Path:
    prefix = path.with_suffix("") if path.suffix == ".pdiparams" else path
    if prefix == path and os.path.isfile(path):
        return path
    if program := next(filter(os.path.isfile, (f"{prefix}{suffix}" for suffix in _SUFFIXES)), None):
        return Path(program)
    if not os.path.isdir(path):
        raise UsageError(f"there is no model at {path}. Name its .pdmodel or .json file, their prefix or their folder.")
    jsons = [file for file in path.glob("*.json") if not file.with_suffix(".pdmodel").exists()]
    found = [
        *path.glob("*.pdmodel"),
        *(file for file in jsons if file.with_suffix(".pdiparams").exists()),
        *filter(os.path.isfile, (path / name for name in _OLD_PROGRAMS)),
    ] or jsons
    if not found:
        raise UsageError(f"{path} holds no .pdmodel, .json or __model__ file. Save the model with paddle.jit.save.")
    if len(found) > 1:
        raise UsageError(f"{path} holds several models: {', '.join(sorted(f.name for f in found))}. Name one.")
    return found[0]
