"""Running a predictor on the caller's own tensors, which it could overwrite, where `Predictor` hands it copies."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np

from autoscan.oracle.failure import Failure, changed_input, changed_output, unlike_handle
from autoscan.paddle import wheel
from autoscan.program.runs import Arrays
from autoscan.program.tensor import TensorConfig

#: The others are copied.
_SHAREABLE = ("float32", "float64", "int32", "int64")


class SharingPredictor:
    def __init__(self, config: Any, passes_tensors: bool) -> None:
        """With `passes_tensors` a run takes tensors and gives tensors. Otherwise only the inputs are shared."""
        self._predictor, self._passes_tensors = wheel.core().create_predictor(config), passes_tensors
        #: Each tensor that is the caller's, with what it held and the failure that a change of it is.
        self._held: list[tuple[Any, np.ndarray, Failure]] = []
        #: Each one once, in the order in which they showed.
        self.breaches: list[Failure] = []
        self.seconds: float | None = None

    def clone(self) -> SharingPredictor:
        other = copy.copy(self)
        other._predictor, other._held, other.breaches = self._predictor.clone(), [], []
        return other

    def run(self, feeds: Mapping[str, TensorConfig]) -> Arrays:
        tensors = {name: _paddle_tensor(name, feeds[name]) for name in self._predictor.get_input_names()}
        self._held += [(tensor, feeds[name].data, changed_input(name)) for name, tensor in tensors.items()]
        predictor, returned = self._predictor, dict[str, Any]()
        if self._passes_tensors:
            returned = dict(zip(predictor.get_output_names(), predictor.run(list(tensors.values()))))
        else:
            self._share(tensors, feeds)
            predictor.run()
        outputs = {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}
        found = [failure for tensor, held, failure in self._held if not _holds(tensor, held)]
        found += [unlike_handle(name) for name, tensor in returned.items() if not _holds(tensor, outputs[name])]
        self._held += [(tensor, np.array(tensor.numpy()), changed_output(name)) for name, tensor in returned.items()]
        self.breaches += [failure for failure in found if failure not in self.breaches]
        return outputs

    def _share(self, tensors: Mapping[str, Any], feeds: Mapping[str, TensorConfig]) -> None:
        for name, tensor in tensors.items():
            handle = self._predictor.get_input_handle(name)
            if feeds[name].dtype.name in _SHAREABLE:
                handle.share_external_data(tensor)
            else:
                handle.copy_from_cpu(feeds[name].data)
            if feeds[name].lod:
                handle.set_lod(feeds[name].lod)


def _holds(tensor: Any, values: np.ndarray) -> bool:
    """By value: fetching an input scales it by 1 in place, which changes nothing but the sign of a zero."""
    return np.array_equal(tensor.numpy(), values, equal_nan=True)


def _paddle_tensor(name: str, feed: TensorConfig) -> Any:
    tensor = wheel.core().eager.Tensor(value=feed.data, place=wheel.core().CPUPlace(), zero_copy=False, name=name)
    if feed.lod:
        tensor.get_tensor().set_lod(feed.lod)
    return tensor
