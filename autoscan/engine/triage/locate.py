"""Finding every place at which a whole model goes wrong."""

from __future__ import annotations

import time
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from autoscan.engine.check.runner import Invalid, Runner
from autoscan.engine.results import Evidence
from autoscan.engine.triage.copies import Copy, roughly_equal
from autoscan.engine.triage.cutter import Cutter, Places, check_for
from autoscan.engine.triage.probe import OutOfTime
from autoscan.engine.triage.simplify import fewer_places
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure, Wording
from autoscan.program.cutting import intermediates
from autoscan.program.saved import SavedProgram
from autoscan.targets.registry import load_target

#: Fetching a tensor can stop a fusion, so the model is checked in stretches of this many ops, which overlap by half.
_STRETCH = 24


class Locator:
    """Each stretch of the copy is fed what plain Paddle computed for it, so that one fault hides no other."""

    def __init__(self, copy: Copy, deadline: float) -> None:
        self._failure, self._evidence = copy.failures[0]
        self._runner, self._deadline, self._ops = copy.runner, deadline, self._evidence.program.ops
        # A tolerance that was fitted to the model's outputs does not suit its layers. The user's own is kept.
        check = replace(self._evidence.check, tolerance=None) if self._failure.tolerance else self._evidence.check
        self._cutter = Cutter(replace(self._evidence, check=check), copy.runner.run_plainly)
        self._answers: dict[Places, bool] = {}
        self._found: list[Places] = []
        #: False once the time has run out.
        self.is_complete = True

    def trials(self) -> list[Trial]:
        """A check of the fewest ops that go wrong, for each place."""
        cleared = list(range(len(self._ops)))
        try:
            for start in [*range(0, max(len(self._ops) - _STRETCH // 2, 1), _STRETCH // 2), None]:
                # Last comes all that is left, for a fault of ops that lie far apart.
                while self._fails(places := tuple(p for p in cleared if start is None or 0 <= p - start < _STRETCH)):
                    self._found.append(self._fewest(places))
                    cleared.remove(self._found[-1][-1])
        except OutOfTime:
            self.is_complete = False
        parts = filter(None, map(self._cutter.part, self._found))
        return [Trial(part, [Task(self._cutter.check_of(part))]) for part in parts]

    def _fewest(self, places: Places) -> Places:
        if repeat := next(filter(self._fails, self._repeats(places)), None):
            return repeat
        count = 2
        while len(places) > 1:
            if step := next((step for step in fewer_places(places, count) if self._fails(step[0])), None):
                places, count = step[0], min(step[1], len(step[0]))
            elif count == len(places):
                break
            else:
                count = min(2 * count, len(places))
        return places

    def _repeats(self, places: Places) -> Iterator[Places]:
        """A network repeats its layers, and so their faults."""
        layouts = {tuple((place - found[0], self._ops[place].type) for place in found) for found in self._found}
        for layout in sorted(layouts):
            for first in places:
                if all(first + step in places and self._ops[first + step].type == kind for step, kind in layout):
                    yield tuple(first + step for step, _ in layout)

    def _fails(self, places: Places) -> bool:
        if places not in self._answers:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self._answers[places] = False
            if (part := self._cutter.part(places)) and part.outputs and part.inputs:
                check = replace(self._cutter.check_of(part), comparator=roughly_equal)
                with suppress(Invalid):
                    failures = self._runner.of(part).attempt(check).failures
                    self._answers[places] = any(may_explain(failure, self._failure) for failure, _ in failures)
        return self._answers[places]


def may_explain(part: Failure, whole: Failure) -> bool:
    """Cutting can bring in a fault of its own, with a 0-D feed, say. Wrong values may hide behind any failure."""
    if part.in_reference != whole.in_reference:
        return False
    if part.kind in WRONG_OUTPUTS:
        return part.kind == "value" or (part.kind, part.signature) == (whole.kind, whole.signature)
    return part.kind == whole.kind and Wording.of(whole).fits(part)


def fails_on_any_program(runner: Runner, failure: Failure, evidence: Evidence) -> bool:
    """Whether it is the configuration that fails, so that no op is at fault."""
    sample = load_target(evidence.check.target).sample_program()
    failures = runner.of(sample).attempt(check_for(evidence.check, sample, [])).failures
    return any(other.kind == failure.kind and may_explain(other, failure) for other, _ in failures)


def first_failing_op(runner: Runner, failure: Failure, evidence: Evidence, deadline: float) -> int | None:
    """With no copy to cut, ever longer beginnings of the file are run as they were saved."""
    program = evidence.program
    if not isinstance(program, SavedProgram) or failure.kind == "nodes":
        return None
    plain = {*intermediates(program), *program.outputs}
    comparator = roughly_equal if failure.kind == "value" else None
    check = replace(evidence.check, expected_nodes=None, expected_outputs=None, comparator=comparator)

    def fails(last: int) -> bool:
        if time.monotonic() > deadline:
            raise OutOfTime
        wanted = {*program.outputs, *(name for op in program.ops[last + 1 :] for name in op.input_names)} & plain
        outputs = dict.fromkeys(name for op in program.ops[: last + 1] for name in op.output_names if name in wanted)
        beginning = replace(program, ops=program.ops[: last + 1], outputs=list(outputs), first_ops=last + 1)
        with suppress(Invalid):
            failures = runner.of(beginning).attempt(check).failures if outputs else []
            return any(other.kind == failure.kind and may_explain(other, failure) for other, _ in failures)
        return False

    with suppress(OutOfTime):
        place = bisect_left(range(len(program.ops)), True, key=fails)
        # An error from the very first op on may be the configuration's alone.
        is_doubtful = place == 0 and failure.kind not in WRONG_OUTPUTS and check.options.config_calls
        return None if is_doubtful or place == len(program.ops) else place
    return None
