"""A network as data: the text of a Layer class, and its weights. Only a worker turns it into a Layer."""

from __future__ import annotations

import hashlib
import linecache
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from autoscan.program.tensor import TensorConfig


@dataclass(frozen=True)
class Network:
    #: A module that defines the class `Network`.
    source: str
    #: By their keys in its state_dict.
    weights: Mapping[str, TensorConfig]
    #: For the weights that are not among those.
    seed: int

    def __call__(self, **feeds: Any) -> Any:
        return self.layer()(**feeds)

    def __reduce__(self) -> tuple[Any, ...]:
        """It arrives in a worker as its Layer."""
        return _layer_of, (self.source, self.weights, self.seed)

    def layer(self) -> Any:
        # Paddle finds the `if` and `while` of a function by reading its source.
        file = f"<network {hashlib.sha256(self.source.encode()).hexdigest()[:12]}>"
        linecache.cache[file] = len(self.source), None, self.source.splitlines(keepends=True), file
        module: dict[str, Any] = {"__name__": "network"}
        exec(compile(self.source, file, "exec"), module)
        layer, random = module["Network"](), np.random.default_rng(self.seed)
        for key, tensor in layer.state_dict().items():
            if key in self.weights:
                tensor.set_value(self.weights[key].data.reshape(tensor.shape))
            elif tensor.is_floating_point():  # A layer's own start, a bias of 0, would hide a lost bias.
                low, high = (0.05, 3.0) if key.endswith("variance") else (-0.5, 0.5)
                tensor.set_value(random.uniform(low, high, tensor.shape).astype(tensor.numpy().dtype))
        layer.eval()
        return layer


def _layer_of(*fields: Any) -> Any:
    return Network(*fields).layer()
