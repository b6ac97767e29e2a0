"""Whether known faults explain a failure. docs/known-faults.md says what counts as a proof."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, islice, product
from typing import NamedTuple

import numpy as np

from autoscan.engine.check.agreement import agrees, differing_outputs
from autoscan.engine.check.runner import Invalid, Runner, target_for
from autoscan.engine.results import Evidence, Failures, program_of_run
from autoscan.engine.triage.cutter import Cutter, check_for, other_runs
from autoscan.engine.triage.plain_answers import PlainLayouts, plain_outputs
from autoscan.faults.prediction import Prediction, Suspect, Unpredicted, rewritten, suspects_of
from autoscan.faults.rewrites import NotFetched
from autoscan.faults.rule import Excuse, FailedCheck, KnownFault, Rewriter, Rule
from autoscan.oracle.failure import WRONG_OUTPUTS, Failure
from autoscan.oracle.numpy_ops import Undefined
from autoscan.oracle.status import DECLINED
from autoscan.oracle.values import any_values
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.cutting import constant_names, downstream, fetching, with_ops_between, without_unread
from autoscan.program.runs import Arrays

#: Limits on the work for one check. Past them its failure stays a finding.
_MOST_CHECKS, _MOST_PREDICTIONS = 64, 96
#: With more ops that one rule suspects, all are cut out without asking which of them matter.
_MOST_SORTED_OUT = 12


class Unexplained(NamedTuple):
    """A failure of the check, or of what is left of its program without the known faults."""

    failure: Failure
    evidence: Evidence


class Proof:
    """For the failures of one check."""

    def __init__(
        self,
        runner: Runner,
        rules: Sequence[Rule],
        holds: Callable[[Rule], bool] = lambda rule: True,
        expected: Callable[[Failure], KnownFault | None] = lambda failure: None,
    ) -> None:
        """`holds` says whether this build has a rule's fault. `expected` gives the tester's own for a failure."""
        self.runner, self.holds, self._rules, self._expected = runner, holds, rules, expected
        self.run_plainly = partial(plain_outputs, runner)
        self._attempts: dict[str, Failures | None] = {}
        self._budget = _MOST_CHECKS

    def explain(self, failures: Failures) -> Excuse | Unexplained:
        excuse = Excuse()
        for failure, evidence in failures:
            if own := self._expected(failure):
                found: Excuse | Unexplained = Excuse((own,), on_trust=True)
            else:
                found = self.of_settings(failure, evidence) or _Inquiry(self, failure, evidence).explain()
            if isinstance(found, Unexplained):
                return found
            excuse = excuse.and_also(found)
        return excuse

    def of_settings(self, failure: Failure, evidence: Evidence) -> Excuse | None:
        """The failure is in the words of a fault at no op. Without its settings the check has passed."""
        if not evidence.check.variant.settings:
            return None
        rules = [r for r in self._rules if r.is_of_settings_alone and r.admits(failure) and r.is_said_by(failure)]
        check = replace(evidence.check, target=target_for(evidence.check.target, evidence.program).name)
        suspects = Proof(self.runner, rules).suspects(failure, replace(evidence, check=check))
        return next((Excuse((suspect.rule,)) for suspect in suspects if self.holds(suspect.rule)), None)

    def suspects(self, failure: Failure, evidence: Evidence) -> list[Suspect]:
        check, present = evidence.check, set(evidence.program.op_types)
        rules = [
            rule
            for rule in self._rules
            if rule.is_on(check.target, failure) and (not rule.op_types or present.intersection(rule.op_types))
        ]
        found: dict[tuple[Rule, int], Suspect] = {}
        # An error or a crash does not say in which run it happened.
        runs = [run for run in check.runs or () if failure.run in (None, run.label)]
        for feeds in ([run.feeds for run in runs] or [{}]) if rules else ():
            program = evidence.program.with_inputs(feeds)
            layouts = PlainLayouts(self.runner, program)
            failed = FailedCheck(program, check.variant, check.target, failure, layouts, check.runs or ())
            for suspect in (suspect for rule in rules for suspect in suspects_of(rule, failed)):
                found.setdefault((suspect.rule, suspect.place), suspect)
        return list(found.values())

    def attempt(self, program: ProgramConfig, check: Check) -> Failures | None:
        """The failures of another check. None where it decides nothing."""
        if (key := program.fingerprint()) not in self._attempts:
            self._attempts[key] = None
            with suppress(Invalid):
                attempt = self.runner.of(program).attempt(check)
                if attempt.failures or attempt.verdict.status not in DECLINED:
                    self._attempts[key] = attempt.failures
        return self._attempts[key]

    def may_go_on(self) -> bool:
        self._budget -= 1
        return self._budget >= 0


class _Inquiry:
    """Into one failure."""

    def __init__(self, proof: Proof, failure: Failure, evidence: Evidence) -> None:
        self._proof, self._failure, self._evidence = proof, failure, evidence
        self._program, self._has_outputs = evidence.program, failure.kind in WRONG_OUTPUTS
        self._suspects = proof.suspects(failure, evidence)
        self._cutter = Cutter(evidence, proof.run_plainly)

    def explain(self) -> Excuse | Unexplained:
        """A fault that hid behind a known one is a better finding than the two together."""
        hidden = None
        for found in chain(self._predicted(), self._recognised(), self._shown_alone()):
            if isinstance(found, Excuse):
                return found
            hidden = hidden or found
        return hidden or Unexplained(self._failure, self._evidence)

    def _predicted(self) -> Iterator[Excuse | Unexplained]:
        """With the suspects rewritten, plain Paddle gives every output as the target did."""
        evidence = self._evidence
        if not self._has_outputs or self._failure.unstable or evidence.actual is None or evidence.expected is None:
            return
        program, actual = program_of_run(evidence, self._failure), evidence.actual
        suspects = [suspect for suspect in self._suspects if suspect.rule.instead and self._proof.holds(suspect.rule)]
        renaming = [s.rule for s in self._suspects if self._is_renamed_by(s.rule) and self._proof.holds(s.rule)]
        for steps in islice(_combinations(suspects, bool(renaming)), _MOST_PREDICTIONS):
            # A rule's function can meet shapes that another suspect's rewrite has made, or that are too large for it.
            with suppress(Unpredicted, Undefined, NotFetched, ValueError, LookupError):
                prediction = Prediction(program, steps, actual, self._proof.run_plainly)
                given = _under_old_names(prediction.outputs, actual) if renaming else actual
                if not evidence.has_values:
                    given = _with_open_sizes(prediction.outputs, evidence.expected, given)
                if agrees(evidence, prediction.program, prediction.outputs, given, prediction.run_alike):
                    rules = dict.fromkeys([*(suspect.rule for suspect, _ in steps), *renaming[:1]])
                    excuse = Excuse(tuple(rules), prediction.is_on_trust)
                    # A parameter that is read off one element fits any output, so the op must pass without it.
                    fitted = [s for s, _ in steps if prediction.is_on_trust and s.rule.avoided_by]
                    yield from self._if_rest_passes(fitted[:1], excuse) if fitted else [excuse]

    def _is_renamed_by(self, rule: Rule) -> bool:
        return self._failure.signature.startswith("outputs") and rule.is_said_by(self._failure)

    def _recognised(self) -> Iterator[Excuse | Unexplained]:
        """The failure is in a rule's words, or the rule calls it unpredictable; and the rest of the program passes."""
        # Cutting out the suspects of a broad rule would also take away the fault of a narrow one.
        for rule in sorted(dict.fromkeys(s.rule for s in self._suspects), key=lambda r: len(r.op_types) or math.inf):
            is_hang = rule.may_hang_as(self._failure)
            is_stated = not (self._has_outputs or is_hang) and rule.has_words
            if (is_stated or is_hang or rule.unpredictable) and rule.admits(self._failure) and self._proof.holds(rule):
                suspects = [suspect for suspect in self._suspects if suspect.rule is rule]
                yield from self._if_rest_passes(suspects, Excuse((rule,), on_trust=not is_stated))

    def _shown_alone(self) -> Iterator[Excuse | Unexplained]:
        """A suspect alone goes wrong as its rule states, in a way that its readers cannot be predicted on."""
        for suspect in self._suspects:
            rule, places = suspect.rule, with_ops_between(self._program, suspect.group)
            spoils_outputs = rule.instead or (rule.unpredictable and set(rule.kinds) & set(WRONG_OUTPUTS))
            can_show = spoils_outputs or (rule.has_words and not self._has_outputs)
            if not (can_show and len(places) < len(self._program.ops) and self._proof.holds(rule)):
                continue
            part = self._cutter.part(places)
            if part is None or not part.outputs or not self._proof.may_go_on():
                continue
            failures = self._proof.attempt(part, self._cutter.check_of(part)) or []
            excuse = self._proof.explain(failures)
            if isinstance(excuse, Excuse) and rule in excuse.faults and self._can_follow_from(failures, excuse):
                yield from self._if_rest_passes([suspect], excuse)

    def _can_follow_from(self, failures: Failures, excuse: Excuse) -> bool:
        """Readers can do anything with a wrong shape or dtype, or a wrong index. Wrong floats only flow on."""
        for failure, evidence in failures:
            if failure.kind in ("shape", "dtype") and not failure.signature.startswith("outputs"):
                return True
            if failure.kind in ("error", "crash") and not self._has_outputs:  # Any reader may be the first to complain.
                return True
            if failure.kind == "value" and self._has_outputs and excuse.on_trust:
                return True
            if failure.kind == "value" and not self._has_outputs and evidence.actual and failure.output:
                return evidence.actual[failure.output].dtype.kind != "f"
        return False

    def _if_rest_passes(self, suspects: list[Suspect], excuse: Excuse) -> Iterator[Excuse | Unexplained]:
        if not self._proof.may_go_on():
            return
        if suspects[0].rule.damages_heap:
            self._proof.runner.pair.cpu.stop()
        suspects = self._without_bystanders(suspects)
        failures = self._rest(suspects)
        found = self._proof.explain(failures or [])
        if isinstance(found, Unexplained):
            yield found
        elif self._others_agree(suspects, failures or []):
            is_unchecked = failures is None or (len(self._program.ops) > 1 and bool(self._evidence.check.comparator))
            yield excuse.and_also(found).and_also(Excuse(on_trust=is_unchecked))

    def _without_bystanders(self, suspects: list[Suspect]) -> list[Suspect]:
        """An op that is cut out goes unchecked, so one stays in unless it brings the failure back."""
        rule = suspects[0].rule
        for suspect in list(suspects) if len(suspects) <= _MOST_SORTED_OUT and not rule.avoided_by else ():
            if fewer := [other for other in suspects if other is not suspect]:
                failures = self._rest(fewer)
                if failures is not None and not any(rule.admits(failure) for failure, _ in failures):
                    suspects = fewer
        return suspects

    def _rest(self, suspects: Sequence[Suspect]) -> Failures | None:
        """The failures of the program without the fault. None where that cannot be checked."""
        program, like, places = self._program, self._evidence.check, {suspect.place for suspect in suspects}
        if avoid := suspects[0].rule.avoided_by:
            with suppress(Unpredicted):
                rest = without_unread(rewritten(program, [(suspect, avoid) for suspect in suspects])[0])
                check = check_for(like, rest, other_runs(self._evidence, rest))
                if (failures := self._proof.attempt(rest, _unless_compared(check, like))) is not None:
                    return failures
        if (failures := self._without(places)) is not None:
            return failures
        # Plain Paddle may be what cannot run the op, or this machine what cannot judge its readers or what feeds it.
        affected = downstream(program, places)
        spoilt = {name for place in affected for name in program.ops[place].output_names}
        spared = [name for name in program.outputs if name not in spoilt]
        return self._without(affected) or self._for_outputs(spared, affected) or None

    def _for_outputs(self, names: list[str], affected: set[int]) -> Failures | None:
        """Of the ops that these need. One output that cannot be judged must not keep the others from it."""
        needed = {id(op) for op in fetching(self._program, names).ops}
        failures = self._without(affected | {at for at, op in enumerate(self._program.ops) if id(op) not in needed})
        if failures is None and (half := len(names) // 2) and self._proof.may_go_on():
            return self._for_outputs(names[:half], affected) or self._for_outputs(names[half:], affected)
        return failures

    def _without(self, places: set[int]) -> Failures | None:
        program = self._program
        if (part := self._cutter.part([place for place in range(len(program.ops)) if place not in places])) is None:
            return None
        constant = constant_names(part).difference(program.outputs)
        part = fetching(part, [name for name in part.outputs if name not in constant])
        check = _unless_compared(self._cutter.check_of(part), self._evidence.check)
        return self._proof.attempt(part, check) if part.ops else []

    def _others_agree(self, suspects: Sequence[Suspect], rest: Failures) -> bool:
        """The outputs that do not depend on the suspects are right, unless they are wrong without them too."""
        evidence, program = self._evidence, program_of_run(self._evidence, self._failure)
        if evidence.expected is None or evidence.actual is None:
            return True
        affected = downstream(program, {place for suspect in suspects for place in suspect.group})
        exempt = {name for place in affected for name in program.ops[place].output_names}
        exempt.update(name for _, other in rest for name in differing_outputs(other))
        expected = {name: array for name, array in evidence.expected.items() if name not in exempt}
        actual = {name: array for name, array in evidence.actual.items() if name in expected}
        plain = replace(evidence, check=_unless_compared(evidence.check, evidence.check))
        return agrees(plain, fetching(program, expected), expected, actual, self._proof.run_plainly)


def _combinations(suspects: Sequence[Suspect], may_be_empty: bool) -> Iterator[list[tuple[Suspect, Rewriter]]]:
    """A condition says only where a fault can be. So: each suspect alone, all together, then those between."""
    few = range(1, len(suspects) + 1) if len(suspects) <= _MOST_SORTED_OUT else ()
    sizes = [size for pair in zip(few, reversed(few)) for size in pair] or range(len(suspects), 0, -1)
    for size in dict.fromkeys([*[0] * may_be_empty, *sizes]):
        for chosen in combinations(suspects, size):
            for rewriters in product(*(suspect.rule.instead for suspect in chosen)):
                yield list(zip(chosen, rewriters))


def _under_old_names(expected: Arrays, actual: Arrays) -> Arrays:
    """Each missing output is taken for the likest of those that came."""

    def likest(want: np.ndarray) -> np.ndarray:
        alike = [got for got in actual.values() if got.shape == want.shape] or list(actual.values())[:1]
        return min(alike, key=lambda got: got.shape == want.shape and int((~np.isclose(got, want)).sum()))

    return {name: actual[name] if name in actual else likest(want) for name, want in expected.items() if actual}


def _with_open_sizes(predicted: Arrays, right: Arrays, built: Arrays) -> Arrays:
    """A target that only builds gives the reference's size, or 1 at another rank, for one that it leaves open."""

    def sized(name: str, array: np.ndarray) -> np.ndarray:
        if name not in predicted or array.ndim != predicted[name].ndim:
            return array
        fillers = right[name].shape if right[name].ndim == array.ndim else [1] * array.ndim
        sizes = zip(array.shape, fillers, predicted[name].shape)
        return np.empty([wanted if size == filler else size for size, filler, wanted in sizes], array.dtype)

    return {name: sized(name, array) for name, array in built.items()}


def _unless_compared(check: Check, like: Check) -> Check:
    """A tester's comparator knows only its own outputs, and the tolerance was not meant for them."""
    return check if like.comparator is None else replace(check, comparator=any_values)
