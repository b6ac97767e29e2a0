"""Making a program of a saved model and the user's wishes, in a worker."""

from __future__ import annotations

from dataclasses import dataclass

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.paddle.models.contents import Declared
from autoscan.paddle.models.feeds import Wishes, feed
from autoscan.paddle.models.reading import read_contents
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.config import ProgramConfig
from autoscan.program.document import Wrong
from autoscan.program.runs import OWN, Ranges
from autoscan.program.saved import ModelFiles, SavedProgram

_WAY_AROUND = "Check it under Paddle 3, or save it with FLAGS_enable_pir_api=0 in the environment."


@dataclass
class Loaded:
    #: The saved model itself, or only a copy where this Paddle cannot load the file.
    program: ProgramConfig
    ranges: Ranges | None
    outputs: dict[str, Declared]
    #: What the user should know of how the model is fed.
    lines: list[str]
    #: Why no copy can be built, which may also be why Paddle refuses the file.
    obstacle: str | None = None

    @property
    def is_copy(self) -> bool:
        return not isinstance(self.program, SavedProgram)


def load_model(files: ModelFiles, wishes: Wishes, seed: int) -> Loaded | UsageError:
    """Nothing is run yet."""
    try:
        contents = read_contents(files)
        feeding = feed(contents.inputs, wishes, seed)
    except Wrong as error:
        return UsageError(f"{files.program}: {error}")
    except UsageError as error:
        return error
    program = ProgramConfig(contents.ops, contents.weights, feeding.feeds, list(contents.outputs))
    if wheel.is_paddle3() or not files.is_pir:
        if files.params is None:
            files = files._replace(apart={name: files.program.with_name(name) for name in contents.stored})
        program = SavedProgram(program.ops, {}, program.inputs, program.outputs, files=files, digest=files.digest())
    elif contents.obstacle:
        return UsageError(f"{files.program}: {contents.obstacle} {_WAY_AROUND}")
    return Loaded(program, feeding.ranges, contents.outputs, feeding.lines, contents.obstacle)


def why_unrunnable(loaded: Loaded) -> str | None:
    """Run it on plain Paddle, with the inputs that the user asked for."""
    program = loaded.program
    reference = run_reference(Request(program, moves=loaded.ranges is not None, ranges=loaded.ranges))
    if reference.refusal is not None:
        fed = ", ".join(f"{name} as {tensor!r}" for name, tensor in program.inputs.items())
        advice = "If it needs other sizes or values, give --shape or --data."
        return f"Paddle refuses to run it with {fed}. {advice} Paddle says: {reference.refusal}"
    if reference.unrun_ends:
        return f"--range cannot be run. Inputs that share a size each need one. {reference.unrun_ends[0]}"
    for name, array in reference.outputs.get(OWN, {}).items() if loaded.is_copy else ():
        if not (declared := loaded.outputs[name]).admits(array.shape) or array.dtype != declared.dtype:
            found = Declared(array.shape, array.dtype.name)
            return f"its translation is not the same model: {name} is {found}, not {declared}. {_WAY_AROUND}"
    return None
