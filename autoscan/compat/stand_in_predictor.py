"""A stand-in for Paddle's predictor, for a tester that runs one itself. Whoever called the tester gives the answers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from autoscan.compat.predictor_config import Config, noted
from autoscan.errors import UsageError
from autoscan.program.runs import Arrays, Feeds
from autoscan.program.tensor import TensorConfig


class Backing(NamedTuple):
    """What stands behind the predictors that are made during one call of the tester."""

    inputs: Sequence[str]
    outputs: Sequence[str]
    run: Callable[[Config, Feeds], Arrays]


_backing: ContextVar[Backing] = ContextVar("backing")


@contextmanager
def backed_by(backing: Backing) -> Iterator[None]:
    token = _backing.set(backing)
    try:
        yield
    finally:
        _backing.reset(token)


def is_backed() -> bool:
    return _backing.get(None) is not None


@dataclass
class Handle:
    data: np.ndarray | None = None
    offsets: Any = None

    def reshape(self, shape: Sequence[int]) -> None:
        """The array that is copied in brings its shape."""

    def copy_from_cpu(self, data: Any) -> None:
        self.data = np.array(data)

    def set_lod(self, lod: Any) -> None:
        self.offsets = lod

    def copy_to_cpu(self) -> np.ndarray:
        if self.data is None:
            raise UsageError("its run_test_config reads a tensor before the predictor has run")
        return self.data.copy()

    def shape(self) -> list[int]:
        return list(self.copy_to_cpu().shape)


class Predictor:
    def __init__(self, config: Any) -> None:
        if not is_backed():
            raise UsageError("it calls run_test_config itself, but predictors are run only for run_test's checks")
        self._backing, self._config = _backing.get(), Config(noted(config))
        self._inputs = {name: Handle() for name in self._backing.inputs}
        self._outputs = {name: Handle() for name in self._backing.outputs}
        self.get_input_handle, self.get_output_handle = self._inputs.__getitem__, self._outputs.__getitem__

    def get_input_names(self) -> list[str]:
        return list(self._inputs)

    def get_output_names(self) -> list[str]:
        return list(self._outputs)

    def run(self) -> None:
        if unfed := [name for name, handle in self._inputs.items() if handle.data is None]:
            raise UsageError(f"its run_test_config runs a predictor without feeding {unfed[0]!r}")
        feeds = {name: TensorConfig.of(handle.data, lod=handle.offsets) for name, handle in self._inputs.items()}
        for handle, array in zip(self._outputs.values(), self._backing.run(self._config, feeds).values()):
            handle.data = array

    def clone(self) -> Predictor:
        return Predictor(self._config)

    def try_shrink_memory(self) -> None:
        """Memory is the workers' business."""

    clear_intermediate_tensor = try_shrink_memory
