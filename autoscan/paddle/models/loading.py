"""Reading a model and running it once, both in a worker."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from autoscan.errors import UsageError
from autoscan.oracle.values import compare_outputs
from autoscan.paddle import wheel
from autoscan.paddle.models.feeds import Feeding, Wishes, feed
from autoscan.paddle.models.files import ModelFiles
from autoscan.paddle.models.legacy import read_legacy
from autoscan.paddle.models.pir import WAY_AROUND, read_pir
from autoscan.paddle.models.saved import Declared, SavedModel
from autoscan.paddle.models.tolerance import model_tolerance
from autoscan.paddle.predictor import PLAIN_CPU, Predictor, make_config
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.config import ProgramConfig
from autoscan.program.document import Wrong
from autoscan.program.runs import OWN, Arrays, Ranges


@dataclass
class Loaded:
    program: ProgramConfig
    ranges: Ranges | None
    #: Plain Paddle's outputs, or none where an op has no CPU kernel.
    outputs: Arrays
    #: What the user should know of how the model was read and fed.
    lines: list[str]


def load_model(files: ModelFiles, wishes: Wishes, seed: int) -> Loaded | UsageError:
    try:
        saved = read_pir(files) if files.is_pir else read_legacy(files)
        return _run_once(files, saved, feed(saved.inputs, wishes, seed))
    except Wrong as error:
        return UsageError(f"{files.program}: {error}")
    except UsageError as error:
        return error


def _run_once(files: ModelFiles, saved: SavedModel, feeding: Feeding) -> Loaded:
    program = ProgramConfig(saved.ops, saved.weights, feeding.feeds, list(saved.outputs))
    reference = run_reference(Request(program))
    if reference.refusal is not None:
        fed = ", ".join(f"{name} as {tensor!r}" for name, tensor in program.inputs.items())
        advice = "If it needs other sizes or values, give --shape or --data."
        raise Wrong(f"Paddle refuses to run it with {fed}. {advice} Paddle says: {reference.refusal}")
    loaded = Loaded(program, feeding.ranges, reference.outputs.get(OWN, {}), feeding.lines)
    if files.is_pir:
        loaded.lines.append(f"The model was translated into legacy ops; {_check_translation(files, saved, loaded)}.")
    return loaded


def _check_translation(files: ModelFiles, saved: SavedModel, loaded: Loaded) -> str:
    """Says how far the translation could be checked."""
    outputs, different = loaded.outputs, "its translation into legacy ops is not the same model"
    if not outputs:
        return "the CPU cannot run them, so that is unchecked"
    if original := _run_original(files, loaded.program):
        expected = dict(zip(saved.outputs, original))
        if failure := compare_outputs(expected, outputs, model_tolerance("fp32", expected)):
            raise Wrong(f"{different}: {failure.message.splitlines()[0]}. {WAY_AROUND}")
        return "they give the outputs of the original"
    for name, declared in saved.outputs.items():
        if not declared.admits(outputs[name].shape) or outputs[name].dtype != declared.dtype:
            found = Declared(outputs[name].shape, outputs[name].dtype.name)
            raise Wrong(f"{different}: {name} is {found}, not {declared}. {WAY_AROUND}")
    return "this Paddle cannot run the original, so only the outputs' shapes and dtypes were held against it"


def _run_original(files: ModelFiles, program: ProgramConfig) -> list[np.ndarray] | None:
    if not wheel.is_paddle3():
        return None
    config = make_config(PLAIN_CPU)
    config.set_model(str(files.program), str(files.params or ""))
    try:
        return list(Predictor(config).run(program.inputs).values())
    except Exception:  # The user is told that the values went unchecked.
        return None
