"""The parts of one failing program, each fed what plain Paddle computed for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from autoscan.engine.results import Verdict, failed_parts
from autoscan.engine.triage.probe import Probe
from autoscan.paddle.reference import run_plainly
from autoscan.program.cutting import cut, fetching, intermediates, outside_names
from autoscan.program.runs import OWN, Feeds, Run
from autoscan.program.tensor import TensorConfig

Places = tuple[int, ...]


class Subprograms:
    def __init__(self, probe: Probe, verdict: Verdict) -> None:
        evidence = failed_parts(verdict)[1]
        self._probe, self._program, self._check = probe, evidence.program, evidence.check
        self.everything: Places = tuple(range(len(self._program.ops)))
        self._verdicts: dict[Places, Verdict | None] = {self.everything: verdict}
        #: The tensors of each run, as far as they are recorded.
        self._values: dict[str, Feeds] = {run.label: dict(run.feeds) for run in self._check.runs or ()}
        self._values[OWN] = dict(self._program.inputs)
        self._unrecorded = intermediates(self._program)

    def failing(self, places: Iterable[int]) -> Verdict | None:
        """The verdict on those ops alone, if they fail as the whole does."""
        key = tuple(places)
        if key not in self._verdicts:
            self._verdicts[key] = self._run(key)
        return self._verdicts[key]

    def _run(self, places: Places) -> Verdict | None:
        program = self._program
        wanted = [name for name in outside_names(program.ops[p] for p in places) if name not in program.weights]
        if missing := [name for name in wanted if name not in self._values[OWN]]:
            # All at once is the cheapest, but fails where it is the reference that crashes further on.
            everything, self._unrecorded = self._unrecorded, []
            if not (everything and self._record(everything)):
                self._record(missing)
        if any(name not in self._values[OWN] for name in wanted):
            return None
        part = cut(program, places, self._values[OWN])
        runs = [
            Run(label, {name: values[name] for name in part.inputs})
            for label, values in self._values.items()
            if label != OWN
        ]
        return self._probe.failing(part, self._probe.check_for(self._check, part, runs)) if part.outputs else None

    def _record(self, names: Sequence[str]) -> bool:
        source = fetching(self._program, names)
        programs = [source.with_inputs({n: values[n] for n in source.inputs}) for values in self._values.values()]
        results = self._probe.call(run_plainly, programs)
        if results is None or None in results:
            return False
        for values, outputs in zip(self._values.values(), filter(None, results)):
            values.update({name: TensorConfig.of(array) for name, array in outputs.items()})
        return True
