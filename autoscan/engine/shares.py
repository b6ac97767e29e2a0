"""How a time budget is shared: the next program goes to the tester that is likeliest to show something new soon."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable

from autoscan.engine.results import Result
from autoscan.engine.triage.identity import symptom

#: What has been seen at most this often is rare.
_RARE = 2
#: Kernels and layers are many, so a rare one earns less than a fault or a pass does.
_WORTH_OF_KERNEL = 0.25
#: The most that is charged for a tester's first program, or for the first to show something. Those also pay for what
#: is done only once: imports, and the cases of rules.
_MOST_FOR_FIRST = 0.1
#: The least that is charged. A program that gets no check has still been drawn.
_LEAST_COST = 0.01

Sightings = dict[Hashable, float]


class Share:
    """One tester's. The more rare things it has shown in a second, the more it has left to show (Good and Turing)."""

    def __init__(self, weight: Callable[[], float], seen: Sightings) -> None:
        """`seen` is shared by the testers of a scan, so that a thing counts only for the first to show it."""
        self._weight, self._seen = weight, seen
        self._own: Counter[Hashable] = Counter()
        self._seconds, self._programs = 0.0, 0
        #: Worked out with each of its results, since every tester's is compared for each program of a scan.
        self._due = weight()

    def count(self, result: Result) -> bool:
        """Says whether the program was the scan's first to show something.

        Only its checks are charged. Were the reduction of findings too, finding faults would cost a tester time.
        """
        sightings = _sightings(result)
        is_first = not sightings.keys() <= self._seen.keys()
        cost = max(result.cost, _LEAST_COST)
        self._seconds += min(cost, _MOST_FOR_FIRST) if is_first or not self._programs else cost
        self._programs += 1
        self._own.update(thing for thing in sightings if thing in self._own or thing not in self._seen)
        self._seen |= sightings
        self._due = self._weight() + sum(self._seen[thing] for thing, times in self._own.items() if times <= _RARE)
        return is_first

    @property
    def seconds_a_program(self) -> float:
        """Until one is done, a guess."""
        return self._seconds / self._programs if self._programs else 1.0

    def load(self, running: int) -> tuple[float, int]:
        """The time that it has had, counting what is under way, against its due."""
        return (self._seconds + running * self.seconds_a_program) / self._due, running


def _sightings(result: Result) -> Sightings:
    """The faults that a program met, the passes that changed it and the kernels that ran it, each with its worth."""
    things: Sightings = {}
    last_op = result.trial.program.op_types[-1:] if result.trial.program else []
    for verdict in result.verdicts:
        things |= dict.fromkeys(verdict.kernels, _WORTH_OF_KERNEL)
        things |= {name: 1 for name, has_changed in verdict.passes.items() if has_changed}
        if verdict.excuse:
            things |= dict.fromkeys(verdict.excuse.faults, 1)
        elif verdict.failure:
            things[(symptom(verdict.check.target, verdict.failure, None), *last_op)] = 1
    return things
