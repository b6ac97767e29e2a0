"""Simplifying any failing program: fewer ops, then smaller shapes, default attributes and plain values."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from autoscan.engine.results import Evidence, Verdict, failed_parts, program_of_run
from autoscan.engine.triage.cutter import Places, check_for, other_runs
from autoscan.engine.triage.probe import Probe, known_name
from autoscan.engine.triage.subprograms import Subprograms
from autoscan.faults.trigger import Trigger
from autoscan.oracle.status import Status
from autoscan.paddle.definitions import Definition, definitions
from autoscan.paddle.domain import is_in_domain
from autoscan.program import simpler
from autoscan.program.config import ProgramConfig
from autoscan.program.cutting import fetching


class Simplifier:
    """Any method can raise OutOfTime, and `steps` then holds what was reached."""

    def __init__(self, probe: Probe, verdict: Verdict) -> None:
        self._probe = probe
        #: Ever simpler failing verdicts, from the one given.
        self.steps = [verdict]
        self.triggers: frozenset[Trigger] = frozenset()
        self._tried: dict[str, Verdict | None] = {}

    @property
    def _evidence(self) -> Evidence:
        return failed_parts(self.steps[-1])[1]

    @property
    def _program(self) -> ProgramConfig:
        return self._evidence.program

    def simplify(self) -> None:
        self.keep_one_run()
        self.cut_ops()
        self._fetch_one_output()
        while self._take_first(simpler.with_op_bypassed(self._program)):
            self.cut_ops()
        known = self._probe.call(definitions, {op.type for op in self._program.ops}) or {}
        reached = 0
        while reached < len(self.steps):
            reached = len(self.steps)
            self._shorten_axes()
            self._use_defaults(known)
        for name in self._program.tensors:
            self._take_first(simpler.with_plainer_values(self._program, name))

    def keep_one_run(self) -> None:
        """Most faults need only the feeds of the run that failed."""
        failure, evidence = failed_parts(self.steps[-1])
        if len(evidence.check.runs or ()) > 1:
            program = program_of_run(evidence, failure)
            if verdict := self._probe.failing(program, check_for(evidence.check, program, [])):
                self.steps.append(verdict)

    def cut_ops(self) -> None:
        """Delta debugging: keep a chunk of the ops, or else drop one, with ever smaller chunks."""
        parts = Subprograms(self._probe, self.steps[-1])
        places, count = parts.everything, 2
        while len(places) > 1:
            for fewer, next_count in fewer_places(places, count):
                if verdict := parts.failing(fewer):
                    self.steps.append(verdict)
                    places, count = fewer, min(next_count, len(fewer))
                    break
            else:
                if count == len(places):
                    return
                count = min(2 * count, len(places))

    def _fetch_one_output(self) -> None:
        program, output = self._program, failed_parts(self.steps[-1])[0].output
        if len(program.outputs) > 1:
            computed = [name for name in program.outputs if name not in program.inputs]
            self._take_first(fetching(program, [name]) for name in ([output] if output else computed[-1:]))

    def _shorten_axes(self) -> None:
        for axes in list(simpler.axis_groups(self._program)):
            while self._take_first(simpler.shortened(self._program, axes)):
                pass
        while self._take_first(simpler.with_lower_rank(self._program)):
            pass

    def _use_defaults(self, known: dict[str, Definition]) -> None:
        """What cannot be made ordinary without curing the program is what the fault needs."""
        triggers = set()
        for place, op in enumerate(self._program.ops):
            defaults, optional_inputs = known.get(op.type, Definition({}, []))
            for slot in (slot for slot in optional_inputs if op.inputs.get(slot)):
                if self._cures(simpler.without_input(self._program, place, slot)):
                    triggers.add(Trigger(op.type, "input", slot))
            for name in op.left_out:
                if self._cures(simpler.with_restored(self._program, place, name)):
                    triggers.add(Trigger(op.type, "left out", name))
            for name, value in op.attrs.items():
                if name not in defaults and isinstance(value, str) and value:
                    triggers.add(Trigger(op.type, "mode", name, value))
                elif name == "is_test" or (isinstance(value, str) and op.type.startswith(f"{value}_")):
                    continue  # The default makes another op: a dropout that is random, a nearest_interp that blends.
                elif value != (default := defaults.get(name, value)):
                    cures = self._cures(simpler.with_attribute(self._program, place, name, default))
                    # A list is geometry, which one fault needs in many forms.
                    if cures and not isinstance(default, list):
                        triggers.add(Trigger(op.type, "changed", name, default))
        dtypes = {tensor.dtype for tensor in self._program.tensors.values()}
        if dtypes and np.dtype("float32") not in dtypes and self._cures(simpler.in_float32(self._program)):
            triggers.update(Trigger(self._program.ops[0].type, "dtype", dtype.kind) for dtype in dtypes)
        self.triggers = frozenset(triggers)

    def _cures(self, program: ProgramConfig) -> bool:
        """Take the program if it still fails. It is a cure only if it runs and passes."""
        verdict = None if self._take_first([program]) else self._verdict_on(program)
        return verdict is not None and verdict.status == Status.PASSED

    def _take_first(self, programs: Iterable[ProgramConfig]) -> bool:
        for program in programs:
            verdict = self._verdict_on(program)
            if verdict is not None and self._probe.is_alike(verdict) and self._is_no_other_fault(verdict):
                self.steps.append(verdict)
                return True
        return False

    def _verdict_on(self, program: ProgramConfig) -> Verdict | None:
        key = program.fingerprint()
        if key not in self._tried and program.ops and program.outputs:
            check = check_for(self._evidence.check, program, other_runs(self._evidence, program))
            admits = self._probe.admits
            # Once ops are cut, the tester may not know the program for one of its own at all.
            is_allowed = admits(program, check) or not admits(self._program, self._evidence.check)
            self._tried[key] = self._probe.run(program, check) if is_allowed else None
        return self._tried.get(key)

    def _is_no_other_fault(self, verdict: Verdict) -> bool:
        """Paddle checks little, so a guess can leave an op's domain and fail there for a reason of its own."""
        program, last = failed_parts(verdict)[1].program, self.steps[-1]
        if known_name(verdict) != known_name(last) or not _oddities(verdict) <= _oddities(last):
            return False
        return self._probe.call(is_in_domain, program) is not False or not self._probe.call(is_in_domain, self._program)


def fewer_places(places: Places, count: int) -> Iterator[tuple[Places, int]]:
    """Each subset to try, with the number of chunks to go on with if it fails."""
    chunks = list(pairwise(len(places) * number // count for number in range(count + 1)))
    for start, stop in chunks:
        yield places[start:stop], 2
    for start, stop in chunks:
        yield places[:start] + places[stop:], max(count - 1, 2)


def _oddities(verdict: Verdict) -> set[Any]:
    evidence = failed_parts(verdict)[1]
    sides = {"expected": evidence.expected or {}, "actual": evidence.actual or {}}
    arrays = [(side, array) for side, outputs in sides.items() for array in outputs.values()]
    empty = {(side, "empty") for side, array in arrays if not array.size}
    return empty | {(side, "not finite") for side, array in arrays if not np.isfinite(array).all()}
