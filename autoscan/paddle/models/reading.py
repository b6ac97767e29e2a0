"""What is inside a saved model's files, for what needs more than a predictor's answers."""

from __future__ import annotations

from dataclasses import replace

from autoscan.errors import UsageError
from autoscan.oracle.bounds import absolute_floors
from autoscan.paddle.models.contents import Contents
from autoscan.paddle.models.legacy import read_legacy
from autoscan.paddle.models.pir import read_pir
from autoscan.program.config import ProgramConfig
from autoscan.program.document import Wrong
from autoscan.program.saved import ModelFiles, SavedProgram


def rebuilt(program: SavedProgram) -> ProgramConfig | None:
    """The model as legacy ops with their weights, if it can be had. It may explain a failure, and decides none."""
    try:
        contents = None if program.files is None else read_contents(program.files)
    except (Wrong, UsageError):
        return None
    if contents is None or contents.obstacle:
        return None
    return ProgramConfig(contents.ops, contents.weights, program.inputs, program.outputs)


def with_weights(program: ProgramConfig) -> ProgramConfig:
    """For what needs the weights themselves, in either form."""
    if isinstance(program, SavedProgram) and program.files is not None:
        return replace(program, weights=read_contents(program.files).weights)
    return program


def floors_of_file(program: SavedProgram, precision: str, atol: float) -> dict[str, float]:
    return absolute_floors(with_weights(program), precision, atol)


def read_contents(files: ModelFiles) -> Contents:
    return read_pir(files) if files.is_pir else read_legacy(files)
