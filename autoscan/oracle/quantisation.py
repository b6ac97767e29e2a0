"""Each element's bound, for a back end that reads a quantised program's scales and then rounds where it likes.

Plain Paddle rounds and clips exactly where the program says. Such a back end may leave that out, do it for other
readers of the tensor too, and round the weights anew. So plain Paddle runs again with a level's worth of noise at each
of those places, and with each clip moved.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from autoscan.oracle.conditioning import RunPlainly, distance, with_errors
from autoscan.oracle.failure import Failure
from autoscan.oracle.values import describe, mismatches
from autoscan.program.check import Tolerance
from autoscan.program.config import ProgramConfig
from autoscan.program.cutting import constant_names, fetching
from autoscan.program.quantised import Quantiser, quantisers
from autoscan.program.runs import Arrays
from autoscan.program.tensor import TensorConfig

_TOP_LEVEL = 127
_PRODUCTS = re.compile(r"fc|mul|matmul(_v2)?|(depthwise_)?conv2d(_transpose)?")
#: Noise is drawn in rounds, for as long as an element is out of bounds.
_ROUNDS, _DRAWS_A_ROUND = 4, 6
#: The bound, in standard deviations of that noise. Rounding itself has a third of the noise's, or less.
_DEVIATIONS = 3


def beyond_quantising(
    program: ProgramConfig, expected: Arrays, actual: Arrays, tolerance: Tolerance, run_plainly: RunPlainly
) -> Failure | None:
    """The first output with an element that differs by more than quantising can cause."""
    wrong = {name: mismatches(want, actual[name], tolerance) for name, want in expected.items()}
    with np.errstate(all="ignore"):
        for within in _Noise(program, expected, run_plainly).explained(actual):
            wrong = {name: places & ~within[name] for name, places in wrong.items()}
            if not any(places.any() for places in wrong.values()):
                return None
    name = next((name for name, places in wrong.items() if places.any()), None)
    if name is None:
        return None
    return Failure("value", describe(name, expected[name], actual[name], wrong[name], tolerance), output=name)


class _Noise:
    def __init__(self, program: ProgramConfig, expected: Arrays, run_plainly: RunPlainly) -> None:
        self._program, self._expected, self._run_plainly = program, expected, run_plainly
        self._quantisers = list(quantisers(program))
        constant, products = constant_names(program), (op for op in program.ops if _PRODUCTS.fullmatch(op.type))
        self._factors = [name for op in products for name in op.input_names[:2] if name in constant]
        self._thresholds = {
            name: abs(op.attrs["out_threshold"])
            for op in program.ops
            if op.attrs.get("out_threshold")
            for name in op.main_outputs
        }

    def explained(self, actual: Arrays) -> Iterator[Arrays]:
        """The elements that are within bounds, by ever more draws."""
        expected, random = self._expected, np.random.default_rng(0)
        clipped, noisy = self._outputs(list(self._with_clips_moved())), list[Arrays]()
        for _ in range(_ROUNDS if self._steps else 0):
            noisy += self._outputs([self._with_noise(random) for _ in range(_DRAWS_A_ROUND)])
            yield {name: _is_within(want, actual[name], name, clipped, noisy) for name, want in expected.items()}

    def _outputs(self, programs: list[ProgramConfig]) -> list[Arrays]:
        return list(filter(None, self._run_plainly(programs))) if programs else []

    @cached_property
    def _values(self) -> Arrays:
        """Of each float tensor that may be rounded."""
        given = self._program.tensors
        names = dict.fromkeys([*(each.source for each in self._quantisers), *self._factors, *self._thresholds])
        values = {name: given[name].data for name in names if name in given}
        if computed := [name for name in names if name not in given]:
            values |= next(iter(self._outputs([fetching(self._program, computed)])), {})
        return {name: array for name, array in values.items() if array.dtype.kind == "f" and array.size}

    @cached_property
    def _steps(self) -> dict[str, float]:
        """The distance between two levels."""
        ranges = {name: float(np.abs(self._values[name]).max()) for name in self._factors if name in self._values}
        ranges |= self._thresholds | {each.source: self._range(each) for each in self._quantisers}
        return {name: top / _TOP_LEVEL for name, top in ranges.items() if name in self._values}

    def _range(self, quantiser: Quantiser) -> float:
        return float(np.abs(self._program.weights[quantiser.scale].data).max(initial=0))

    def _with_noise(self, random: np.random.Generator) -> ProgramConfig:
        signs = {name: random.choice([-1, 1], self._values[name].shape) for name in self._steps}
        return self._with_added({name: step * signs[name] for name, step in self._steps.items()})

    def _with_clips_moved(self) -> Iterator[ProgramConfig]:
        """Where a tensor leaves its range: clipped for all its readers, and for none. The last lifts every clip."""
        program, lifted = self._program, dict[str, TensorConfig]()
        for name, top in [*self._thresholds.items(), *((each.source, self._range(each)) for each in self._quantisers)]:
            if name in self._values and np.abs(values := self._values[name]).max() > top:
                yield self._with_added({name: values.clip(-top, top) - values})
        for each in (each for each in self._quantisers if each.source in self._values):
            scale = program.weights[each.scale].data
            if (factor := np.abs(self._values[each.source]).max() / np.abs(scale).min()) > 1:
                wider = TensorConfig.of((scale * factor).astype(scale.dtype))
                readers = (op for op in program.ops if set(each.op.output_names).intersection(op.input_names))
                undoing = [op.inputs["Scale"][0] for op in readers if op.type == "dequantize_linear"]
                lifted |= (own := {name: wider for name in (each.scale, *undoing) if name in program.weights})
                yield replace(program, weights=program.weights | own)
        if lifted:
            yield replace(program, weights=program.weights | lifted)

    def _with_added(self, errors: Arrays) -> ProgramConfig:
        program, errors = self._program, {n: np.asarray(e, self._values[n].dtype) for n, e in errors.items()}

        def moved(tensors: dict[str, TensorConfig]) -> dict[str, TensorConfig]:
            return {name: t.with_data(t.data + errors[name]) if name in errors else t for name, t in tensors.items()}

        inner = {name: error for name, error in errors.items() if name not in program.tensors}
        return with_errors(replace(program, inputs=moved(program.inputs), weights=moved(program.weights)), inner)


def _is_within(want: np.ndarray, got: np.ndarray, name: str, clipped: list[Arrays], noisy: list[Arrays]) -> np.ndarray:
    """A moved clip widens the bound on its own side alone."""
    clips, noise = ([other[name] for other in each if other[name].shape == want.shape] for each in (clipped, noisy))
    if not noise:
        return np.zeros(want.shape, bool)
    reach = _DEVIATIONS * np.sqrt(np.mean([distance(want, other) ** 2 for other in noise], axis=0))
    gap = distance(want, got)
    for other in clips:
        reach = reach + np.where((other > want) == (got > want), distance(want, other), 0)
    return (gap <= reach) & (np.isfinite(reach) | np.isinf(gap))
