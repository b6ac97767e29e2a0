"""`OPConvertAutoScanTest`, the base class of Paddle2ONNX's auto-scan tests. Its Layers become traced programs."""

from __future__ import annotations

import copy
import itertools
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import hypothesis
import numpy as np
from hypothesis import strategies as st

from autoscan.compat.adapted_test import AdaptedTest
from autoscan.compat.method_scan import MethodScan
from autoscan.compat.onnxbase import randtool
from autoscan.compat.tasks import placement_of
from autoscan.engine.session import Session
from autoscan.engine.trial import Task, Trial
from autoscan.errors import UsageError
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.program.check import Check, Tolerance
from autoscan.program.runs import Arrays, Feeds, Ranges, ShapeRange
from autoscan.program.traced import TracedProgram
from autoscan.program.variant import Options, Variant
from autoscan.strategies.tracing import traced

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

_KEYS = ("op_names", "test_data_shapes", "test_data_types", "opset_version", "input_spec_shape")
#: The first is what the testers are for. The other runs where it is named.
_EXPORTING = ("onnxruntime", "tensorrt-onnx")


@cache
def base_net() -> type:
    """Made on first use, since Paddle's other testers need not import Paddle."""

    def initialise(self: Any, config: Any) -> None:
        layer.__init__(self)
        self.config = copy.copy(config)

    layer = wheel.paddle().nn.Layer
    return type("BaseNet", (layer,), {"__init__": initialise, "__module__": "autoscan.compat.auto_scan_test"})


class _Part(NamedTuple):
    """One of a sample's models, with one choice of dtypes."""

    config: Mapping[str, Any]
    model: Any
    opsets: Sequence[int]
    dtypes: tuple[str, ...]


class OPConvertAutoScanTest(AdaptedTest):
    _family = _EXPORTING[0]

    def sample_convert_config(self, draw: DrawFn) -> Any:
        raise UsageError("it has no programs: define sample_convert_config(self, draw)")

    def run_and_statis(
        self,
        max_examples: int = 100,
        opset_version: Any = None,
        reproduce: Callable[..., Any] | None = None,
        min_success_num: int = 25,
        max_duration: float = -1,
    ) -> None:
        """`opset_version` changes nothing, as on its own harness: each sample names its opsets."""
        if os.environ.get("CE_STAGE") == "ON":
            max_examples, min_success_num, max_duration = 10 * max_examples, 10 * min_success_num, -1
        wheel.paddle().disable_static()
        with self._scanning() as scan:
            started = time.monotonic()
            if reproduce is not None:
                scan.reproduce(lambda draw: _parts_of(self.sample_convert_config(draw)), _Hooks(scan), reproduce)
            elif type(self).run_test is not OPConvertAutoScanTest.run_test:
                self._draw_for_override(scan, max_examples)
            else:
                self._draw(scan, max_examples, min_success_num)
            if 0 < max_duration < (seconds := time.monotonic() - started):
                scan.fail(f"it took {seconds:.1f} s, and its max_duration is {max_duration} s.")

    def run_test(self, configs: Any) -> None:
        with self._scanning() as scan:
            scan.enumerate([_parts_of(configs)], _Hooks(scan))

    def _draw(self, scan: MethodScan, examples: int, least: int) -> None:
        """A trial is one model, so the same samples are drawn again for their second part, their third and so on."""
        hooks, most = _Hooks(scan), 1

        def sample(place: int, draw: DrawFn) -> list[_Part]:
            nonlocal most
            parts = _parts_of(self.sample_convert_config(draw))
            most = max(most, len(parts))
            return parts[place : place + 1]

        for place in itertools.takewhile(lambda place: place < most, itertools.count()):
            scan.draw(partial(sample, place), hooks, examples, 0 if place else least)

    def _draw_for_override(self, scan: MethodScan, examples: int) -> None:
        @hypothesis.settings(max_examples=examples)
        @hypothesis.given(st.composite(lambda draw: self.sample_convert_config(draw))())
        def check(configs: Any) -> None:
            self.run_test(configs=configs)

        with scan.around(check):
            check()


def _parts_of(sample: Any) -> list[_Part]:
    if not (isinstance(sample, (tuple, list)) and len(sample) == 2 and isinstance(sample[0], Mapping)):
        raise UsageError(f"sample_convert_config must return (config, models), not {sample!r}")
    config, models = sample[0], _listed(sample[1])
    if absent := [key for key in _KEYS if key not in config]:
        raise UsageError(f"its config has no {absent[0]!r}: it needs {', '.join(_KEYS)}")
    opsets = _listed(config["opset_version"])
    opsets = opsets if opsets and isinstance(opsets[0], (list, tuple)) else [opsets]
    opsets = opsets * len(models) if len(opsets) == 1 else opsets
    if len(_listed(config["op_names"])) != len(models) or len(opsets) < len(models) or not all(opsets):
        raise UsageError(f"its config needs a name in op_names and an opset_version for each of {len(models)} models")
    choices = _dtype_choices(config["test_data_types"], len(config["test_data_shapes"]))
    return [_Part(config, model, own, dtypes) for model, own in zip(models, opsets) for dtypes in choices]


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, (list, tuple)) else [value]


def _dtype_choices(given: Sequence[Any], inputs: int) -> list[tuple[str, ...]]:
    """Several lists hold each input's choices. A lone list holds one dtype for each input."""
    if len(given) > 1:
        choices = list(itertools.product(*map(_listed, given)))
    elif given and not isinstance(given[0], str):
        choices = [tuple(given[0])]
    else:
        choices = [(given[0] if given else "float32",) * inputs]
    if not choices or len(choices[0]) < inputs:
        raise UsageError(f"its test_data_types, {given!r}, do not give a dtype for each of its {inputs} inputs")
    return list(dict.fromkeys(choice[:inputs] for choice in choices))


class _Hooks:
    def __init__(self, scan: MethodScan) -> None:
        self._session, self._seed = scan.session, scan.session.settings.effective_seed % (1 << 32)
        #: The testers' decorators choose the IR by switching this process's.
        self._new_ir = wheel.is_in_new_ir()

    def is_valid(self, program: list[_Part]) -> bool:
        return bool(program)

    def trials(self, program: list[_Part]) -> list[Trial]:
        return list(map(self._trial, program))

    def _trial(self, part: _Part) -> Trial:
        config, selection = part.config, self._session.selection
        np.random.seed(self._seed)
        made = traced(part.model, *map(_data, config["test_data_shapes"], part.dtypes))
        assert isinstance(made, TracedProgram)
        tolerance = Tolerance(float(config.get("delta", 1e-5)), float(config.get("rtol", 1e-5)))
        # That is how these testers say that their op draws random numbers.
        is_loose = tolerance.atol >= 1
        ranges = _ranges(made.inputs, config["input_spec_shape"])
        check = Check(
            "",
            Variant(dynamic_shape=ranges is not None),
            Options(must_export=True),
            tolerance=tolerance,
            comparator=partial(_are_close, tolerance) if is_loose else None,
            ranges=ranges,
        )
        call = replace(made.call, new_ir=self._new_ir, place=_place_of(part.model) or made.call.place)
        program = TracedProgram(call, partial(selection.tracer, may_be_random=is_loose))
        return Trial(program, selection.applied_to(_tasks(self._session, check, part.opsets)))


def _tasks(session: Session, check: Check, opsets: Sequence[int]) -> list[Task]:
    families = [name for name in _EXPORTING if name in session.settings.target] or _EXPORTING[:1]
    return [
        Task(
            replace(check, target=target, variant=replace(check.variant, opset=int(opset))),
            (Status.UNSUPPORTED, obstacle) if obstacle else None,
        )
        for targets, obstacle in map(partial(placement_of, session), families)
        for target in targets
        for opset in opsets
    ]


def _data(shape: Any, dtype: str) -> np.ndarray:
    """`shape` may be a function that gives the values."""
    if callable(shape):
        return np.asarray(shape()).astype(dtype)
    kind, bound = ("int", 20) if "int" in dtype else ("bool" if "bool" in dtype else "float", 2)
    return np.asarray(randtool(kind, -bound, bound, shape)).astype(dtype)


def _ranges(feeds: Feeds, specs: Sequence[Sequence[int | None]]) -> Ranges | None:
    """Each size that is declared open is run doubled too."""
    ranges = {}
    for (name, tensor), spec in zip(feeds.items(), specs):
        own = tuple(map(int, tensor.shape))
        if len(spec) != len(own) or any(declared not in (-1, None, size) for declared, size in zip(spec, own)):
            raise UsageError(f"its input_spec_shape declares {list(spec)} for an input of shape {list(own)}")
        ranges[name] = ShapeRange(own, own, tuple(size * (1 + (at != size)) for at, size in zip(spec, own)))
    return ranges if any(ends.min != ends.max for ends in ranges.values()) else None


def _place_of(model: Any) -> tuple[str, int] | None:
    code = getattr(getattr(model, "forward", model), "__code__", None)
    return code and (code.co_filename, code.co_firstlineno)


def _are_close(tolerance: Tolerance, expected: Arrays, actual: Arrays) -> None:
    """Unlike the engine's own test, it lets integers differ."""
    for name, wanted in expected.items():
        np.testing.assert_allclose(actual[name].astype(float), wanted.astype(float), tolerance.rtol, tolerance.atol)
