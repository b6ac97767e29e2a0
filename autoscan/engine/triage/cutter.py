"""Checks of the parts of one program, each fed what plain Paddle computed for it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from autoscan.engine.results import Evidence
from autoscan.oracle.conditioning import RunPlainly
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.cutting import cut, fetching, intermediates, outside_names
from autoscan.program.runs import OWN, Feeds, Run
from autoscan.program.tensor import TensorConfig
from autoscan.targets.registry import load_target

Places = tuple[int, ...]


class Cutter:
    def __init__(self, evidence: Evidence, run_plainly: RunPlainly) -> None:
        self._program, self._check, self._run_plainly = evidence.program, evidence.check, run_plainly
        #: The tensors of each run, as far as they are recorded.
        self._values: dict[str, Feeds] = {run.label: dict(run.feeds) for run in self._check.runs or ()}
        self._values[OWN] = dict(self._program.inputs)
        self._unrecorded = intermediates(self._program)

    def part(self, places: Sequence[int]) -> ProgramConfig | None:
        """Those ops alone. None where plain Paddle cannot compute what they read."""
        program = self._program
        wanted = [name for name in outside_names(program.ops[p] for p in places) if name not in program.weights]
        if missing := [name for name in wanted if name not in self._values[OWN]]:
            # All at once is the cheapest, but fails where it is the reference that crashes further on.
            everything, self._unrecorded = self._unrecorded, []
            if not (everything and self._record(everything)):
                self._record(missing)
        return cut(program, places, self._values[OWN]) if all(name in self._values[OWN] for name in wanted) else None

    def check_of(self, part: ProgramConfig) -> Check:
        runs = [
            Run(label, {name: values[name] for name in part.inputs})
            for label, values in self._values.items()
            if label != OWN
        ]
        return check_for(self._check, part, runs)

    def _record(self, names: Sequence[str]) -> bool:
        source = fetching(self._program, names)
        programs = [source.with_inputs({n: values[n] for n in source.inputs}) for values in self._values.values()]
        results = self._run_plainly(programs)
        if not results or None in results:
            return False
        for values, outputs in zip(self._values.values(), filter(None, results)):
            values.update({name: TensorConfig.of(array) for name, array in outputs.items()})
        return True


def check_for(like: Check, program: ProgramConfig, runs: Sequence[Run] | None) -> Check:
    """A check of another program, with none of the expectations that were about the first.

    `runs` are those beside the program's own. With None, the reference finds some.
    """
    own = (Run(OWN, program.inputs),)
    ranges = {name: shapes for name, shapes in (like.ranges or {}).items() if runs and name in program.inputs}
    return replace(
        like,
        expected_nodes=load_target(like.target).expected_nodes(program)
        or (None if like.expected_nodes is None else "any"),
        expected_ops=None,
        expected_outputs=None,
        comparator=None,
        ranges=ranges or None,
        runs=None if runs is None else (*own, *runs),
    )


def other_runs(evidence: Evidence, program: ProgramConfig) -> list[Run] | None:
    """The feeds of the runs beside the own, for a program changed from the evidence's. None if they no longer fit."""
    runs, before = [run for run in evidence.check.runs or () if run.label != OWN], evidence.program.tensors
    if runs and any(
        (t.shape, t.dtype) != (before[n].shape, before[n].dtype) for n, t in program.tensors.items() if n in before
    ):
        return None
    return [Run(run.label, {name: run.feeds[name] for name in program.inputs}) for run in runs]
