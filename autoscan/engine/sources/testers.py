"""An OpTester as a source: its hooks become checks."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import hypothesis
from hypothesis import Verbosity
from hypothesis.errors import UnsatisfiedAssumption

from autoscan import catalogue
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.cases import case_trial, needs_comparator
from autoscan.engine.sources.deployments import with_drawn_settings
from autoscan.engine.sources.plan import PlannedSource
from autoscan.engine.sources.seeding import seed_paddle
from autoscan.engine.sources.selection import Selection
from autoscan.engine.sources.statistics import RemarkedTrial, Statistics, remarks_of
from autoscan.engine.sources.steering import SteeredTrial, chosen_tasks, lessons_of
from autoscan.engine.trial import KnownCase, Task, Trial
from autoscan.errors import UsageError, describe_error, did_you_mean
from autoscan.faults.rule import REFERENCE, ExpectedFailure, KnownFault
from autoscan.oracle.status import Status
from autoscan.paddle.spelling import Declared, declared_names, remarks_on_spelling
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check, Comparator
from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig
from autoscan.program.runs import Arrays, new_feeds
from autoscan.program.saved import SavedProgram
from autoscan.program.traced import TracedProgram, Untraceable
from autoscan.program.variant import Variant
from autoscan.targets.base import Target
from autoscan.targets.registry import registered_name, target_names
from autoscan.tester.answers import Answers
from autoscan.tester.comparator import TriedComparator
from autoscan.tester.hypothesis_internals import Remarks, listening, seed_on, settings_on
from autoscan.tester.op_tester import OpTester, overrides
from autoscan.tester.slips import require_no_slip
from autoscan.tester.steered import SteeredTester
from autoscan.tester.tellers import SkipRule, as_names, rules_of

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

    from autoscan.engine.pool import WorkerPool
    from autoscan.engine.results import Result


class TesterSource(PlannedSource):
    __test__ = False

    def __init__(self, selection: Selection, name: str, tester: OpTester) -> None:
        require_no_slip(tester)
        _require_known_targets(tester)
        self.name, self._selection, self._tester = name, selection, tester
        self._answers = Answers(tester, partial(selection.tracer, may_be_random=overrides(type(tester), "compare")))
        tester.versions, tester.profile = selection.machine.versions, selection.profile
        self._targets = selection.targets_for(None if tester.targets is None else as_names(tester.targets))
        if not selection.machine.versions.match(paddle=tester.paddle):
            self._targets, self.skip_reason = [], f"it is for Paddle {tester.paddle}"
        self._targets = list(dict.fromkeys(self._targets))
        self.targets = [target.name for target in self._targets]
        self.draws = overrides(type(tester), "sample_program_config")
        self.has_examples = overrides(type(tester), "examples")
        self._steered = tester if isinstance(tester, SteeredTester) else SteeredTester()
        self._steered.is_timed = selection.is_timed
        self._steered.is_on_gpu = any(target.uses_gpu(selection.machine) for target in self._targets)
        self._faults = tuple(
            replace(fault, targets=tuple(map(_rule_target, fault.targets)), condition=partial(self._holds, method))
            for fault, method in rules_of(tester, ExpectedFailure)
        )
        self._comparator = TriedComparator(tester) if overrides(type(tester), "compare") else None
        self._filters = overrides(type(tester), "is_program_valid") or any(rules_of(tester, SkipRule))
        is_particular = overrides(type(tester), "variants") or tester.passes is not None
        self._takes_settings = not (selection.names_settings or is_particular)
        self._declared: dict[str, Declared | None] = {}
        self.own_settings, self.own_seed = _own_settings(tester), seed_on(type(tester).sample_program_config)
        self.statistics = Statistics()
        #: What `note` said of each program that showed a new finding.
        self.notes: list[str] = []

    def known_cases(self) -> Iterator[KnownCase]:
        machine = self._selection.machine
        for fault in self._faults:
            if fault.case and fault.versions.hold_for(machine.versions):
                case, own = load_case(fault.case), replace(fault, condition=partial(_holds_of_case, fault))
                for target in self._targets_of(fault):
                    trial = case_trial(case, [target], (own,))
                    yield KnownCase(own, self._with_comparator(trial) if needs_comparator(case) else trial)
        for rule in catalogue.known_faults():
            if rule.case and rule.op_types[:1] == (self.name,) and not rule.versions.are_newer_than(machine.versions):
                # On a GPU a case can cost a minute, so there it waits until its rule is needed.
                for target in (target for target in self._targets_of(rule) if not target.uses_gpu(machine)):
                    yield KnownCase(rule, case_trial(load_case(rule.case), [target]))

    def _targets_of(self, fault: KnownFault) -> list[Target]:
        return (
            self._targets[:1] if REFERENCE in fault.targets else [t for t in self._targets if t.name in fault.targets]
        )

    def _with_comparator(self, trial: Trial) -> Trial:
        assert trial.program is not None
        comparator_for = partial(self._comparator_for, Remarks(), trial.program)
        checks = [replace(task.check, comparator=comparator_for(task.check.variant)) for task in trial.tasks]
        return replace(trial, tasks=[replace(task, check=check) for task, check in zip(trial.tasks, checks)])

    def listed(self) -> Iterator[Trial]:
        if not self.draws and not self.has_examples:
            raise UsageError("it has no programs: define sample_program_config(self, draw) or examples(self)")
        seed_paddle(self.plan.seed, self.seed_name)
        examples = self._answers.examples()
        while trial := self._remarked(lambda: next(examples, None)):
            yield trial

    def draw(self, draw: DrawFn) -> Trial:
        hook = self._tester.sample_program_config
        trial = self._remarked(
            lambda: (self._answers.program("sample_program_config", hook(draw)), None), is_drawn=True
        )
        assert trial is not None
        return trial

    def vet(self, trial: Trial, pool: WorkerPool) -> list[str]:
        """Refuses a program that misspells a slot or an attribute, and gives remarks. Only a worker knows the ops."""
        remarks: list[str] = []
        if trial.program is None or trial.filtered or isinstance(trial.program, SavedProgram):
            return remarks
        for op in _ops_in(trial.program.ops):
            if op.type not in self._declared:
                self._declared[op.type] = pool.call(declared_names, op.type)
            try:
                if declared := self._declared[op.type]:
                    remarks += remarks_on_spelling(op, declared, as_names(self._tester.undeclared))
            except UsageError as error:
                raise UsageError(f"in {'sample_program_config' if trial.origin else 'examples'}: {error}") from None
        return [f"{self.name}: {remark}" for remark in remarks]

    def keep_notes(self, trial: Trial) -> list[str]:
        """Call it for a program that showed a new finding. Gives the text to show, unless it has been shown."""
        notes = "\n".join(remarks_of(trial).notes)
        text = f"Notes on a failing program of {self.name}, before it was reduced:\n{notes}"
        if not notes or text in self.notes or self.plan.verbosity is Verbosity.quiet:
            return []
        self.notes.append(text)
        return [text]

    def finish(self) -> None:
        """Call it after the last result."""
        if self._comparator is not None:
            self._comparator.require_an_objection()

    def observe(self, result: Result) -> None:
        self.statistics.count(result)
        # An end that is too large passes a limit of ours, which is no slip. It is counted as a remark.
        if ends := [end for verdict in result.verdicts for end in verdict.unrun_ends if not end.endswith("too large")]:
            raise UsageError(f"shape_ranges gives a range that cannot be run. {ends[0]}")
        if isinstance(result.trial, SteeredTrial):
            result.trial.candidate.observe(lessons_of(result))

    def time_share(self) -> float:
        return self._steered.time_share()

    def with_checks(self, trial: Trial) -> Trial:
        if not isinstance(trial, SteeredTrial):
            return trial
        return replace(trial, tasks=self._tasks_on(trial, *self.targets))

    def worth_the_time(self, trial: Trial) -> Trial | None:
        if not isinstance(trial, SteeredTrial):
            return trial
        tasks = chosen_tasks(trial.candidate, self.targets, partial(self._tasks_on, trial))
        return None if tasks is None else replace(trial, tasks=tasks)

    def _tasks_on(self, trial: SteeredTrial, *names: str) -> list[Task]:
        assert trial.program is not None
        targets = [target for target in self._targets if target.name in names]
        return self._tasks(targets, trial.remarks, trial.program, None, is_drawn=True)

    def admits(self, trial: Trial, program: ProgramConfig, check: Check) -> bool:
        try:
            with listening(Remarks()):
                is_valid = self._answers.holds("is_program_valid", program)
                return is_valid and not self._answers.skipped_by(program, check.variant, check.target)
        except Exception:  # Its hooks are written for whole programs of its own, so they have no word on this one.
            return True

    def _holds(self, method: str, program: ProgramConfig, variant: Variant) -> bool:
        with listening(Remarks()):
            return self._answers.holds(method, program, variant)

    def _comparator_for(self, remarks: Remarks, program: ProgramConfig, variant: Variant) -> Comparator | None:
        return partial(self._comparator, remarks, program, variant) if self._comparator else None

    def _remarked(
        self, make: Callable[[], tuple[ProgramConfig, Arrays | None] | None], is_drawn: bool = False
    ) -> Trial | None:
        remarks = Remarks()
        try:
            with listening(remarks):
                made = make()
                return made and self._trial(remarks, *made, is_drawn)
        except UnsatisfiedAssumption:
            return RemarkedTrial(None, filtered=True, remarks=remarks)

    def _trial(self, remarks: Remarks, program: ProgramConfig, outputs: Arrays | None, is_drawn: bool) -> Trial:
        if not self._answers.holds("is_program_valid", program):
            return RemarkedTrial(program, filtered=True, remarks=remarks)
        if is_drawn and self._steered.is_timed and (candidate := self._steered.candidate):
            return SteeredTrial(program, avoids_known_crashes=True, remarks=remarks, candidate=candidate)
        return RemarkedTrial(program, self._tasks(self._targets, remarks, program, outputs, is_drawn), remarks=remarks)

    def _tasks(
        self,
        targets: list[Target],
        remarks: Remarks,
        program: ProgramConfig,
        outputs: Arrays | None,
        is_drawn: bool,
    ) -> list[Task]:
        ranges = self._answers.ranges(program)
        tasks = [
            self._task(program, target, variant, remarks, expected_outputs=outputs, ranges=ranges)
            for target in targets
            for variant in self._answers.variants(program, self._selection.variants_of(target, program))
            if variant.precision in target.precisions_for(program) and set(variant.settings) <= set(target.settings)
        ]
        if is_drawn and self._takes_settings:
            with suppress(Untraceable):  # Its check says so, or counts it as invalid.
                tasks = with_drawn_settings(program, tasks, draws_all=self._steered.takes_every_setting)
        remarks.notes[:] = dict.fromkeys(remarks.notes)  # A hook is called for each check.
        return self._selection.applied_to(tasks)

    def _task(self, program: ProgramConfig, target: Target, variant: Variant, remarks: Remarks, **shared: Any) -> Task:
        answers = self._answers
        if isinstance(program, TracedProgram):
            fixed, program = program, program.under(variant, shared["ranges"])
            if written := shared["expected_outputs"]:  # Each form has its own names for them.
                names = dict(zip(fixed.outputs, program.outputs))
                shared["expected_outputs"] = {names[name]: array for name, array in written.items()}
        if rule := answers.skipped_by(program, variant, target.name):
            return Task(Check(target.name, variant), withheld=(Status.SKIPPED, str(rule)))
        check = Check(
            target.name,
            variant,
            expected_ops=answers.ops(program, variant, target.name),
            tolerance=answers.tolerance(program, variant),
            options=answers.options(program, variant),
            expected_nodes=answers.nodes(program, variant) if target.is_paddle_trt else target.expected_nodes(program),
            comparator=self._comparator_for(remarks, program, variant),
            repeats=int(self._tester.repeats),
            compares_new_values=self._comparator is None,
            **shared,
        )
        return Task(replace(check, reruns=self._admits_new_values(program, check)), known_faults=self._faults)

    def _admits_new_values(self, program: ProgramConfig, check: Check) -> bool:
        """A tester may filter or skip by the values of the feeds."""
        is_asked = self._filters and not check.variant.dynamic_shape
        return not is_asked or self.admits(Trial(program), program.with_inputs(new_feeds(program)), check)


class UnusableSource(Source):
    def __init__(self, name: str, why: str) -> None:
        self.name, self.skip_reason = name, why


def source_of(selection: Selection, name: str, make: Callable[[], OpTester]) -> Source:
    """A tester that is refused becomes an error in the scan's report, and stops no other."""
    try:
        seed_paddle(selection.seed)
        return TesterSource(selection, name, make())
    except Exception as error:
        return UnusableSource(name, describe_error(error))


def _holds_of_case(fault: ExpectedFailure, program: ProgramConfig, variant: Variant) -> Any:
    try:
        return fault.condition(program, variant)
    except LookupError:  # Reduction has cut away the tensor or the op that it asks about.
        return True


def _ops_in(ops: list[OpConfig]) -> Iterator[OpConfig]:
    for op in ops:
        yield op
        for block in (value for value in op.attrs.values() if isinstance(value, BlockConfig)):
            yield from _ops_in(block.ops)


def _own_settings(tester: OpTester) -> hypothesis.settings | None:
    """From the nearest class that has some, in its body or on its hook."""
    for members in map(vars, (tester, *type(tester).__mro__)):
        if isinstance(members.get("settings"), hypothesis.settings):
            return members["settings"]
        if on_hook := settings_on(members.get("sample_program_config")):
            return on_hook
    return None


def _rule_target(name: str) -> str:
    return REFERENCE if name.lower() == REFERENCE else registered_name(name)


def _require_known_targets(tester: OpTester) -> None:
    """A rule for a misspelt target would silently never apply."""
    names = [*target_names(), REFERENCE]
    for rule, method in (*rules_of(tester, SkipRule), *rules_of(tester, ExpectedFailure)):
        for name in rule.targets or ():  # type: ignore[attr-defined]
            if _rule_target(name) not in names:
                raise UsageError(f"its rule {method} names the unknown target {name!r}.{did_you_mean(name, names)}")
