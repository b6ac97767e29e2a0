"""A function of Paddle's API with its inputs. It becomes a saved model when that is first needed."""

from __future__ import annotations

import copy
import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autoscan.errors import UsageError
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Feeds, Ranges
from autoscan.program.saved import SavedProgram
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Variant


class Feed(NamedTuple):
    """Stands for an input among a call's arguments."""

    name: str


class Weight(NamedTuple):
    """A tensor that the function holds, and the model stores."""

    #: None for one that has no values yet, as an RNN's dropout state.
    data: np.ndarray | None
    dtype: str
    is_parameter: bool = True
    #: Paddle goes by the end of a name to tell what is never saved.
    suffix: str = ""


@dataclass(frozen=True)
class Call:
    """What a worker needs to trace."""

    #: Two pickles: (function, arguments, keywords), then the Layers among them. They refer to `weights` by place.
    pickled: bytes
    weights: list[Weight]
    inputs: Feeds
    #: The files of the user's own code.
    files: frozenset[str]
    #: The file and line at which the tester asked for it.
    place: tuple[str, int]
    #: Whether Paddle 3 saves it in the new IR. None leaves that to the worker's Paddle.
    new_ir: bool | None = None
    #: Whether the model is saved without what no output needs.
    is_pruned: bool = True
    #: Nobody wrote the function, so one that Paddle cannot save is an invalid program, and not a tester's error.
    is_generated: bool = False

    @property
    def seed(self) -> int:
        keys = [tensor.key() for tensor in self.inputs.values()]
        return int.from_bytes(hashlib.sha256(repr(keys).encode()).digest()[:3], "big")


class Untraceable(UsageError):
    """With Paddle's reason and the tester's line."""

    @classmethod
    def at(cls, place: tuple[str, int], reason: str) -> Untraceable:
        return cls(f"its function cannot be traced: {reason} ({place[0]}, line {place[1]})")


#: Takes the call, whether sizes may move, and the ranges that are declared for them.
Saver = Callable[[Call, bool, Ranges | None], SavedProgram]


class TracedProgram(SavedProgram):
    """It has its `inputs` at once. The rest is that of a saved model, which is made on first use.

    So a tester that looks only at inputs never waits for a worker, and its programs are traced side by side.
    """

    def __init__(self, call: Call, save: Saver | None = None) -> None:
        self.call, self.inputs, self._save = call, call.inputs, save
        self._forms: dict[str, SavedProgram] = {}
        #: The form that it stands for: whether sizes move, and within which declared ranges.
        self._shown: tuple[bool, Ranges | None] = False, None

    def saved_by(self, save: Saver) -> TracedProgram:
        return TracedProgram(self.call, save)

    def under(self, variant: Variant, ranges: Ranges | None) -> TracedProgram:
        """Under dynamic shapes the model declares -1 for each size that moves, as one of ops does."""
        other, moves = copy.copy(self), variant.dynamic_shape and not variant.concrete_dims
        other._shown = moves, ranges if moves else None
        return other

    def form_for(self, check: Check) -> SavedProgram:
        return self.under(check.variant, check.ranges)._form()

    def with_inputs(self, inputs: Mapping[str, TensorConfig]) -> ProgramConfig:
        return self._form().with_inputs({name: inputs[name] for name in inputs if name in self._form().inputs})

    def fingerprint(self) -> str:
        feeds = [(name, tensor.key()) for name, tensor in self.inputs.items()]
        weights = (weight.data.tobytes() for weight in self.call.weights if weight.data is not None)
        return hashlib.sha256(b"".join([self.call.pickled, repr(feeds).encode(), *weights])).hexdigest()

    def _form(self) -> SavedProgram:
        if self._save is None:
            raise UsageError("gen.traced's program has only its inputs until it is returned. The hooks see the rest.")
        if (key := repr(self._shown)) not in self._forms:
            self._forms[key] = self._save(self.call, *self._shown)
        return self._forms[key]

    def __getattr__(self, name: str) -> Any:
        if name not in ("ops", "weights", "outputs", "files", "digest"):
            raise AttributeError(f"a program has no attribute {name!r}")
        return getattr(self._form(), name)

    def __repr__(self) -> str:
        return f"traced({self.inputs})"

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """Hypothesis would read every field."""
        printer.text(repr(self))
