"""`PassTest`, the base class of Paddle's tests of the new IR's passes. Its programs become saved models."""

from __future__ import annotations

import json
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from autoscan.compat import pir_programs
from autoscan.compat.adapted_test import AdaptedTest
from autoscan.compat.forked import made_in_fork
from autoscan.compat.method_scan import MethodScan
from autoscan.compat.saved_models import saved_program
from autoscan.compat.tasks import placement_of
from autoscan.engine.session import Session
from autoscan.engine.trial import Task, Trial
from autoscan.errors import UsageError
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.program.check import Check, Comparator, Tolerance
from autoscan.program.runs import Arrays
from autoscan.program.saved import ModelFiles
from autoscan.program.variant import Options, Variant, are_pass_attrs
from autoscan.targets.pir.pass_manager import OPT_LEVEL, deserialised
from autoscan.targets.registry import load_target

#: Each kind of device, by the name of its place's class.
_DEVICES = {"CPUPlace": "CPU", "CUDAPlace": "GPU", "XPUPlace": "XPU", "IPUPlace": "IPU", "CustomPlace": "custom"}


class _Sample(NamedTuple):
    """One yield of `sample_program`, with what the tester had set on itself by then."""

    files: ModelFiles
    feeds: Arrays
    #: Its check on the CPU.
    check: Check


class PassTest(AdaptedTest):
    _family = "pir"

    feeds: dict[str, Any] | None
    fetch_list: list[Any] | None
    #: How often each op must occur after the passes, by its full name.
    valid_op_map: dict[str, int]
    pir_program: Any
    places: list[Any]
    skip_accuracy_verification: bool
    #: {name: attributes} for a pass of Paddle's, and {name: DrrPatternContext} for one written in Python.
    pass_attr_list: list[dict[str, Any]]

    @classmethod
    def setUpClass(cls) -> None:
        cls.feeds = cls.fetch_list = cls.pir_program = None
        cls.valid_op_map, cls.places, cls.pass_attr_list, cls.skip_accuracy_verification = {}, [], [], False

    def sample_program(self) -> Iterable[Any]:
        raise UsageError("it has no programs: define sample_program(self)")

    def run_pir_pass(self, program: Any) -> Any:
        """Called only where the passes cannot be sent to a worker."""
        pir = wheel.paddle().pir
        manager = pir.PassManager(opt_level=OPT_LEVEL)
        for name, given in self._passes():
            (manager.add_pass if isinstance(given, dict) else manager.register_pass)(name, given)
        manager.run(program)
        return program

    def check_fused_ops(self, program: Any) -> None:
        """Called only where a worker cannot count in its place."""
        self.assertEqual(self._counts_in(program), dict(self.valid_op_map), "the ops after the passes")

    def run_program(self, executor: Any, startup_program: Any, main_program: Any) -> list[np.ndarray]:
        """Called only where a worker cannot run it in its place."""
        return executor.run(main_program, feed=dict(self.feeds or {}))

    def compare_accuracy(
        self, baseline_data: Sequence[Any], actual_data: Sequence[Any], atol: float = 1e-5, rtol: float = 1e-5
    ) -> None:
        """An override replaces the test of values. Their number, shapes and dtypes have been compared before it."""
        self.assertEqual([a.shape for a in actual_data], [b.shape for b in baseline_data], "the outputs' shapes")
        for actual, baseline in zip(actual_data, baseline_data):
            np.testing.assert_allclose(actual, baseline, rtol, atol)

    def check_pass_correct(self, atol: float = 1e-5, rtol: float = 1e-5) -> None:
        with self._scanning() as scan:
            devices = list(dict.fromkeys(map(_device_of, self.places)))
            if why := self._why_skipped(scan, devices):
                scan.skip(why)
                return
            comparator = partial(self._compare, atol, rtol) if self._overrides("compare_accuracy") else None
            make = partial(self._samples, scan.new_folder(), scan.new_seed(), Tolerance(float(atol), float(rtol)))
            # A weight that is spelt out in the startup program can take minutes.
            seconds = scan.session.settings.timeout + scan.session.settings.build_timeout
            samples = made_in_fork(make, seconds, "it built or rewrote a program")
            scan.enumerate(samples, _SampleHooks(scan.session, devices, comparator))

    def _why_skipped(self, scan: MethodScan, devices: Sequence[str]) -> str | None:
        """Paddle's harness passes a test that has no places. Which ones it would have had shows only in its code."""
        if missing := load_target(self._family).missing(scan.session.machine):
            return f"a PassTest needs Paddle 3: {missing.why}"
        if devices:
            return None
        methods = [method for base in type(self).__mro__ if base is not PassTest for method in vars(base).values()]
        codes = [getattr(getattr(method, "__func__", method), "__code__", None) for method in methods]
        names = {name for code in codes if code is not None for name in code.co_names}
        wanted = [f"{device} ({place})" for place, device in _DEVICES.items() if place in names and device != "CPU"]
        if not wanted:
            self.fail("it checked nothing: self.places is empty")
        return f"it needs a device that this Paddle lacks, so it lists no places: {' or '.join(wanted)}"

    def _overrides(self, method: str) -> bool:
        return getattr(getattr(self, method), "__func__", None) is not _OWN[method]

    def _compare(self, atol: float, rtol: float, expected: Arrays, actual: Arrays) -> None:
        self.compare_accuracy(list(expected.values()), [actual[name] for name in expected], atol, rtol)

    def _passes(self) -> list[tuple[str, Any]]:
        entries = [entry for item in self.pass_attr_list for entry in item.items()]
        return [(name, {} if given is None else given) for name, given in entries]

    def _samples(self, folder: Path, seed: int, tolerance: Tolerance) -> Iterator[_Sample]:
        """In a fork."""
        paddle = wheel.paddle()
        paddle.seed(seed)
        np.random.seed(seed)
        warnings.simplefilter("ignore")
        for number, entry in enumerate(self.sample_program()):
            executor, stem = paddle.static.Executor(paddle.CPUPlace()), folder / str(number)
            main, startup = pir_programs.started(entry, executor)
            if not self.valid_op_map:
                raise UsageError("its valid_op_map is empty: say how often each op must occur after the passes")
            with paddle.pir_utils.IrGuard():
                pir_programs.add_fetches(main, self.fetch_list)
                files, feeds = pir_programs.saved(main, stem), pir_programs.feeds_of(main, self.feeds)
                check = self._check_of(main, files, partial(self.run_program, executor, startup), tolerance)
            yield _Sample(files, feeds, check)

    def _check_of(self, main: Any, files: ModelFiles, run: Callable[[Any], Any], tolerance: Tolerance) -> Check:
        """The passes as data. Where the tester's own code is among them, the program that they make."""
        names, attrs = tuple(name for name, _ in self._passes()), _as_json([given for _, given in self._passes()])
        is_for_onednn = re.search("onednn|mkldnn", " ".join([*names, *self.valid_op_map]))
        skips = bool(self.skip_accuracy_verification)
        options = Options(names, pass_manager=True, counted_ops=tuple(self.valid_op_map), skips_outputs=skips)
        check = Check("pir-onednn" if is_for_onednn else "pir", Variant(), tolerance=tolerance)
        counts, is_data = self.valid_op_map, attrs is not None and not self._overrides("run_pir_pass")
        if not is_data or self._overrides("check_fused_ops") or self._overrides("run_program"):
            main = self.run_pir_pass(main)
        if is_data:
            options = replace(options, pass_attrs=attrs or ())
        else:
            options = replace(options, passes=(), rewritten=pir_programs.as_text(main, files.program.parent))
        stays_here = not is_data and options.rewritten is None
        if stays_here or self._overrides("check_fused_ops"):
            self.check_fused_ops(main)
            counts = self._counts_in(main)
        if (stays_here or self._overrides("run_program")) and not skips:
            self.compare_accuracy(run(deserialised(files.program)), outputs := run(main), *tolerance)
        if not stays_here:
            return replace(check, options=options, expected_ops=tuple(sorted(Counter(counts).elements())))
        if skips:
            self.skipTest("its counts hold, but Paddle cannot load the rewritten program, so no worker checked it")
        written = {f"{pir_programs.OUTPUT}{column}": array for column, array in enumerate(outputs)}
        return replace(check, options=options, expected_outputs=written)

    def _counts_in(self, program: Any) -> dict[str, int]:
        found = Counter(op.name() for op in program.global_block().ops)
        return {name: found[name] for name in self.valid_op_map}


#: As they are now, so that a method which is patched later counts as overridden.
_OWN = dict(vars(PassTest))


@dataclass
class _SampleHooks:
    session: Session
    devices: Sequence[str]
    comparator: Comparator | None

    def is_valid(self, program: _Sample) -> bool:
        """Its testers define `is_program_valid`, but their harness never asks."""
        return True

    def trials(self, program: _Sample) -> list[Trial]:
        check, tasks = replace(program.check, comparator=self.comparator), []
        for device in self.devices:
            targets, obstacle = placement_of(self.session, check.target if device == "CPU" else device.lower())
            withheld = (Status.UNSUPPORTED, obstacle) if obstacle else None
            tasks += [Task(replace(check, target=target), withheld) for target in targets]
        saved = saved_program(self.session, program.files, program.feeds)
        return [Trial(saved, self.session.selection.applied_to(tasks))]


def _device_of(place: Any) -> str:
    if (name := type(place).__name__) not in _DEVICES:
        raise UsageError(f"self.places holds {place!r}, where a place such as paddle.CPUPlace() belongs")
    return _DEVICES[name]


def _as_json(attrs: Sequence[Any]) -> tuple[str, ...] | None:
    try:
        texts = tuple(map(json.dumps, attrs)) if any(given != {} for given in attrs) else ()
    except TypeError:
        return None
    return texts if all(map(are_pass_attrs, texts)) else None
