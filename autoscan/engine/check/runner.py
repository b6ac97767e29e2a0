"""Running one trial's checks on one pair of workers."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from autoscan.engine.check import in_worker
from autoscan.engine.check.judge import Disagreement, against_written, judge, tolerance_of
from autoscan.engine.check.warming import warm_up
from autoscan.engine.pool import WorkerPair
from autoscan.engine.results import Evidence, Verdict, program_of_run
from autoscan.errors import UsageError
from autoscan.oracle.bounds import Bounds, absolute_floors, for_network, is_mostly_jumps
from autoscan.oracle.conditioning import is_ill_conditioned
from autoscan.oracle.failure import CHANGED_INPUT, Failure
from autoscan.oracle.quantisation import beyond_quantising
from autoscan.oracle.status import Status
from autoscan.paddle.models.reading import floors_of_file, rebuilt
from autoscan.paddle.reference import Reference, Request, run_plainly, with_declared_dtypes
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import OWN, Arrays, Run, program_through_half
from autoscan.program.saved import SavedProgram, is_pir_model
from autoscan.program.traced import TracedProgram, Untraceable
from autoscan.targets.base import Outcome, Target
from autoscan.targets.registry import is_built_in, load_target
from autoscan.workers.worker import CallFailed, Worker, WorkerLost, call_patiently

T = TypeVar("T")
_OUTSIDE_KILLS = 5


class Timeouts(NamedTuple):
    check: float
    #: What a check on a GPU gets on top, to build its engines.
    build: float


class Invalid(Exception):
    """The reference refuses the program."""


@dataclass
class Attempt:
    """One check's run: its verdict if nothing went wrong, and all that did."""

    verdict: Verdict
    failures: list[tuple[Failure, Evidence]]


class Runner:
    """Runs checks of one program. They share its reference runs."""

    def __init__(
        self, pair: WorkerPair, timeouts: Timeouts, program: ProgramConfig, checks: Sequence[Check] = ()
    ) -> None:
        self.pair, self.timeouts, self.program, self._checks = pair, timeouts, program, checks
        self._references: dict[Any, tuple[ProgramConfig, Reference | Failure]] = {}
        self.notices: list[str] = []
        #: Whether the target is to take no shortcuts.
        self.is_confirming = False
        #: Whether its program is a form of a tester's traced function.
        self.is_traced = False
        self._bounds: dict[tuple[str, str], Bounds] = {}
        self._forms: dict[int, Runner] = {}
        #: What plain Paddle said of other programs, by question. One check's proof asks much the same as the next's.
        self.plain_answers: dict[tuple[str, str], Any] = {}

    def attempt(self, check: Check) -> Attempt:
        target, verdict = target_for(check.target, self.program), Verdict(check)
        program, reference = self._reference(check)
        if isinstance(reference, Failure):
            return Attempt(verdict, [(reference, Evidence(program, check))])
        if reference.refusal is not None:
            raise Invalid(reference.refusal)
        spec = _spec(check)._replace(is_confirming=self.is_confirming)
        evidence = Evidence(program, replace(check, runs=tuple(spec.runs(reference))))
        wrong = against_written(check, reference.outputs[OWN]) if OWN in reference.outputs else None
        if wrong and (failure := self._beyond_rounding(wrong, evidence, verdict)):
            shown = replace(evidence, expected=wrong.expected, actual=wrong.actual)
            return Attempt(verdict, [(replace(failure, in_reference=True), shown)])
        verdict.unrun_ends = reference.unrun_ends if check.variant.dynamic_shape else []
        verdict.remarks += reference.remarks + ["an end of the declared range was not run"] * bool(verdict.unrun_ends)
        if reference.without_kernel:
            verdict.remarks.append(f"{reference.without_kernel} has no CPU kernel, so the CPU did not run the program")
            if target.computes_values and not target.has_own_reference:
                return Attempt(replace(verdict, status=Status.UNSUPPORTED, note=verdict.remarks.pop()), [])
        outcome = self._run(target, spec, program, reference)
        if isinstance(outcome, Failure):
            return Attempt(verdict, [(replace(outcome, logged_cause=target.logged_cause(outcome.log)), evidence)])
        return self._judged(verdict, evidence, reference, outcome)

    def of(self, program: ProgramConfig, checks: Sequence[Check] = ()) -> Runner:
        """A runner of another program, on the same workers."""
        other = Runner(self.pair, self.timeouts, program, checks)
        other.notices, other.plain_answers = self.notices, self.plain_answers
        return other

    def for_check(self, check: Check) -> Runner:
        """A traced function is saved in a form for static shapes and in one for dynamic ones. Each has its runner."""
        if not isinstance(traced := self.program, TracedProgram):
            return self
        try:
            if traced.call.is_generated:  # Reports ask about this form, whichever the checks have.
                traced.form_for(replace(check, variant=replace(check.variant, dynamic_shape=False)))
            if id(form := traced.form_for(check)) not in self._forms:
                self._forms[id(form)] = self.of(form, [c for c in self._checks if traced.form_for(c) is form])
                self._forms[id(form)].is_traced = True
        except Untraceable as refusal:
            raise Invalid(str(refusal)) if traced.call.is_generated else refusal from None
        return self._forms[id(form)]

    def runs_of(self, check: Check) -> list[Run]:
        """The runs of a check that has been attempted."""
        reference = self._reference(check)[1]
        return [] if isinstance(reference, Failure) else _spec(check).runs(reference)

    def run_plainly(self, programs: Sequence[ProgramConfig]) -> list[Arrays | None]:
        try:
            return self.call_cpu(run_plainly, programs)
        except WorkerLost:
            return []

    def call_cpu(self, function: Callable[..., T], *arguments: Any) -> T:
        self._make_room(self.pair.cpu)
        return call_patiently(self.pair.cpu, function, *arguments, timeout=self.timeouts.check)

    def _make_room(self, worker: Worker) -> None:
        """Paddle and the back ends keep the memory that a model's weights once had."""
        if isinstance(self.program, SavedProgram) and self.program.is_large:
            worker.stop()

    def _judged(self, verdict: Verdict, evidence: Evidence, reference: Reference, outcome: Outcome) -> Attempt:
        judgement = judge(evidence.check, reference.outputs, outcome)
        verdict.values_compared, verdict.nodes_compared = judgement.values_compared, judgement.nodes_compared
        verdict.reached, verdict.partition = outcome.reached, outcome.partition
        verdict.remarks += outcome.notes
        verdict.passes, verdict.kernels, verdict.run_seconds = outcome.passes, outcome.kernels, outcome.run_seconds
        if _rightly_made_no_engine(evidence.check, outcome):
            verdict.remarks.append("no engine was made, as expected, so there were no values to compare")
        elif outcome.declined is not None:
            verdict.status, verdict.note = outcome.declined.status, outcome.declined.reason
            verdict.instead, verdict.is_refusal_vague = outcome.declined.instead, outcome.declined.is_vague
        elif outcome.answers and not (outcome.reference or reference.outputs):
            verdict.status, verdict.note = Status.UNDECIDED, "no reference could run the program"
        elif outcome.answers and not outcome.has_values:
            verdict.built = True
        failures, log = [], self.pair.worker_for(verdict.check.target).log() if judgement.disagreements else ""
        for found in judgement.disagreements:
            is_open = bool(reference.outputs) or found.failure.tolerance is not None
            if failure := self._beyond_rounding(found, evidence, verdict) if is_open else found.failure:
                shown = replace(
                    evidence,
                    expected=found.expected,
                    actual=found.actual,
                    files=outcome.files,
                    has_values=outcome.has_values,
                )
                failures.append((replace(failure, log=log), shown))
                if isinstance(self.program, SavedProgram) and failure.kind == "value":
                    break  # The bounds of another run would cost as much again, and add nothing.
        return Attempt(verdict, failures)

    def _beyond_rounding(self, found: Disagreement, evidence: Evidence, verdict: Verdict) -> Failure | None:
        """Where rounding explains the difference, and could so explain a wrong answer, the verdict is set aside."""
        failure, check, expected, actual = found.failure, evidence.check, found.expected, found.actual
        if failure.kind != "value" or failure.unstable or expected is None or actual is None:
            return failure
        is_saved = isinstance(self.program, SavedProgram)
        is_quantised = has_quantising_bounds(check)
        if is_quantised or failure.tolerance or (is_saved and not (check.tolerance or check.comparator)):
            if broken := self._broken_bound(evidence, failure, expected, actual):
                where = re.split(r"\d+ of \d+ elements", failure.message)[0]
                return replace(
                    failure, message=where + broken.message, output=broken.output, tolerance=broken.tolerance
                )
            if not is_mostly_jumps(expected, actual):
                return None
        elif is_saved or not (found.may_be_rounding and self._is_rounding(found, evidence)):
            return failure
        verdict.status, verdict.note = Status.SET_ASIDE, "ill-conditioned: rounding explains the difference"
        verdict.values_compared = False
        return None

    def _broken_bound(self, evidence: Evidence, failure: Failure, expected: Arrays, actual: Arrays) -> Failure | None:
        program, precision = program_of_run(evidence, failure), evidence.check.variant.precision
        tolerance = tolerance_of(evidence.check, expected)
        if has_quantising_bounds(evidence.check) and (ops := self._as_ops(program)):
            return beyond_quantising(ops, expected, actual, tolerance, self.run_plainly)
        floors = partial(absolute_floors, program, precision, tolerance.atol)
        if isinstance(program, SavedProgram):
            floors = partial(self.call_cpu, floors_of_file, program, precision, tolerance.atol)
            tolerance = for_network(tolerance, precision)
        if (key := (program.fingerprint(), precision)) not in self._bounds:
            self._bounds[key] = Bounds(program, precision, self.run_plainly, floors)
        return self._bounds[key].broken_by(expected, actual, tolerance)

    def _as_ops(self, program: ProgramConfig) -> ProgramConfig | None:
        """Noise cannot be put between the ops of a file, so its copy gives the bounds."""
        if not isinstance(program, SavedProgram):
            return program
        with suppress(WorkerLost, CallFailed):
            return self.call_cpu(rebuilt, program)
        return None

    def _is_rounding(self, found: Disagreement, evidence: Evidence) -> bool:
        assert found.expected is not None and found.actual is not None
        check, program = evidence.check, program_of_run(evidence, found.failure)
        tolerance = tolerance_of(check, found.expected)
        return is_ill_conditioned(
            program, check.variant.precision, tolerance, found.expected, found.actual, self.run_plainly
        )

    def _reference(self, check: Check) -> tuple[ProgramConfig, Reference | Failure]:
        renews = any(map(_reruns, (check, *self._checks)))
        if not check.variant.dynamic_shape:  # It needs only the program's own run, which every reference has.
            alike = (other for other in self._checks if other.variant.dynamic_shape and other.runs is check.runs)
            check = next((other for other in alike if _rounding(other) == _rounding(check)), check)
        key = _reference_key(check)
        if key not in self._references:
            sharing = [other for other in (check, *self._checks) if _reference_key(other) == key]
            dynamic = [load_target(other.target) for other in sharing if other.variant.dynamic_shape]
            program = program_through_half(self.program, rounding) if (rounding := _rounding(check)) else self.program
            request = Request(
                program,
                # A declared range says where the shapes go, and only a target that computes needs the runs.
                moves=any(target.computes_values or check.ranges is None for target in dynamic),
                ranges=check.ranges,
                runs=check.runs,
                observes=any(target.needs_ranges for target in dynamic),
                rounding=rounding,
                renews=renews,
            )
            reference = self._ask_reference(request)
            if isinstance(reference, Reference):
                program = with_declared_dtypes(program, reference.undeclared_dtypes)
            self._references[key] = program, reference
        return self._references[key]

    def _ask_reference(self, request: Request) -> Reference | Failure:
        self.pair.cpu.kept = None
        try:
            reference = self.pair.cpu.kept = self.call_cpu(in_worker.run_and_keep_reference, request)
        except WorkerLost as lost:
            if (request.moves or request.renews) and request.runs is None:
                # Nobody claimed that the other shapes and values are valid, so dying on them is no finding.
                still = self._ask_reference(replace(request, moves=False, renews=False))
                if isinstance(still, Reference):
                    still.remarks.append(
                        "the reference died at other shapes or values, so only the program's own were run"
                    )
                return still
            return _failure(lost, in_reference=True)
        reference.runs = [Run(OWN, request.program.inputs) if run.label == OWN else run for run in reference.runs]
        return reference

    def _run(
        self, target: Target, spec: in_worker.JobSpec, program: ProgramConfig, reference: Reference
    ) -> Outcome | Failure:
        worker = self.pair.worker_for(target.name)
        self._make_room(worker)
        on_gpu = worker is not self.pair.cpu
        timeout = self.timeouts.check + (self.timeouts.build if on_gpu else 0)
        for remaining in reversed(range(_OUTSIDE_KILLS)):
            worker = self._warm_worker(target, on_gpu)
            said = worker.warmed[target.name]
            try:
                # A vendor's target may change its job, so it gets a copy of its own.
                if worker.kept is reference and is_built_in(target.name):
                    outcome = worker.call(in_worker.run_kept, target, spec, timeout=timeout)
                else:
                    outcome = worker.call(in_worker.run_job, target, spec.job(program, reference), timeout=timeout)
                break
            except WorkerLost as lost:
                if not (lost.from_outside and remaining):
                    declined = target.decline_crash(_failure(lost), said)
                    return _failure(lost) if declined is None else Outcome(declined=declined)
        if isinstance(outcome, UsageError):
            raise outcome
        if on_gpu and isinstance(outcome, Failure) and target.spoils_worker(outcome):
            worker.stop()
        if isinstance(outcome, Outcome) and any(found.signature == CHANGED_INPUT for found in outcome.breaches):
            worker.stop()  # It keeps the values that it has made.
        return outcome

    def _warm_worker(self, target: Target, on_gpu: bool) -> Worker:
        worker = self.pair.gpu_or_standby(partial(warm_up, target)) if on_gpu else self.pair.cpu
        if target.name not in worker.warmed:
            self.notices += warm_up(target, worker)
        return worker


def target_for(name: str, program: ProgramConfig) -> Target:
    """A .json model runs in the new IR, also under the configuration of a legacy target."""
    target = load_target(name)
    # A vendor's target that only inherits this would never run, and so would pass.
    is_meant = is_built_in(name) or "in_new_ir" in vars(type(target))
    is_moved = is_pir_model(program) and is_meant
    return load_target(target.in_new_ir or name) if is_moved else target


def _rightly_made_no_engine(check: Check, outcome: Outcome) -> bool:
    """Then it does not matter that this machine cannot run what is left."""
    is_undecided = outcome.declined is not None and outcome.declined.status is Status.UNDECIDED
    counts = outcome.partition.counts if outcome.partition and not outcome.partition.engines else ()
    return is_undecided and check.expected_nodes == counts


def _spec(check: Check) -> in_worker.JobSpec:
    lists_ops = check.expected_ops is not None
    return in_worker.JobSpec(check.variant, check.options, check.repeats, lists_ops, _reruns(check))


def _reruns(check: Check) -> bool:
    if check.variant.dynamic_shape or not load_target(check.target).computes_values:
        return False
    # An engine that is calibrated on the program's own values owes nothing on others.
    return check.runs is not None or (check.reruns and not check.options.calibrate)


def _rounding(check: Check) -> str | None:
    precision = check.variant.precision
    return precision if precision in ("fp16", "bf16") and load_target(check.target).computes_values else None


def has_quantising_bounds(check: Check) -> bool:
    is_default = check.tolerance is None and check.comparator is None
    return is_default and check.variant.precision == "int8" and load_target(check.target).requantises


def _reference_key(check: Check) -> tuple[Any, ...]:
    return _rounding(check), check.ranges and tuple(sorted(check.ranges.items())), id(check.runs)


def _failure(lost: WorkerLost, in_reference: bool = False) -> Failure:
    return Failure(lost.kind, str(lost), lost.cause, log=lost.log, in_reference=in_reference)
