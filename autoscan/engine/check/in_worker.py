"""The parts of a check that run inside the worker."""

from __future__ import annotations

import traceback
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from autoscan.errors import UsageError
from autoscan.oracle.failure import NOT_IN_USE, NOT_REACHED, Failure, error_signature
from autoscan.paddle.builder import build_model
from autoscan.paddle.models.reading import with_weights
from autoscan.paddle.reference import Reference, Request, run_reference, with_declared_dtypes
from autoscan.paddle.wheel import error_summary
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import NEW, OWN, Run, feed_ranges, schedule_of
from autoscan.program.variant import Options, Variant
from autoscan.targets.base import Declined, Job, Outcome, Reach, Target
from autoscan.targets.registry import is_built_in
from autoscan.targets.repro import run_watching_feeds
from autoscan.workers.inside import printed
from autoscan.workers.worker import LOG_TAIL, WorkerLost

#: The last program that the reference ran here. Its checks need not send it again, nor make its values again.
_kept: list[tuple[ProgramConfig, Reference]] = []
#: The targets that have taken their sample program here.
_working: set[type] = set()


class JobSpec(NamedTuple):
    """What a job has beyond its program's reference."""

    variant: Variant
    options: Options
    repeats: int
    lists_ops: bool
    reruns: bool
    is_confirming: bool = False

    def runs(self, reference: Reference) -> list[Run]:
        if self.variant.dynamic_shape:
            return [run for run in reference.runs if run.label != NEW]
        return [run for run in reference.runs if run.label == OWN or (run.label == NEW and self.reruns)]

    def job(self, program: ProgramConfig, reference: Reference) -> Job:
        variant, runs = self.variant, self.runs(reference)
        model = reference.moving_model if variant.dynamic_shape and not variant.concrete_dims else reference.model
        assert model is not None
        schedule = schedule_of(runs, variant.dynamic_shape)
        ranges = (reference.ranges, reference.value_ranges) if variant.dynamic_shape else ({}, {})
        return Job(
            program, model, variant, self.options, schedule * self.repeats, *ranges, self.lists_ops, self.is_confirming
        )


def run_and_keep_reference(request: Request) -> Reference:
    """The answer lacks the program's own feeds: the caller has them, and they may be large."""
    _kept.clear()
    reference = run_reference(request)
    _kept.append((with_declared_dtypes(request.program, reference.undeclared_dtypes), replace(reference, outputs={})))
    reference.runs = [Run(OWN, {}) if run.label == OWN else run for run in reference.runs]
    return reference


def run_kept(target: Target, spec: JobSpec) -> Outcome | Failure | UsageError:
    return run_job(target, spec.job(*_kept[0]))


def run_job(target: Target, job: Job) -> Outcome | Failure | UsageError:
    if not is_built_in(target.name):  # It may read the ops and weights, where ours load the files.
        job = replace(job, program=with_weights(job.program))
    try:
        outcome = run_watching_feeds(target.run, job) if target.computes_values else target.run(job)
    except Declined as declined:
        return Outcome(declined=declined)
    except UsageError as error:
        return error
    except WorkerLost as lost:  # A process that the target started for itself.
        return Failure(lost.kind, str(lost), lost.cause, log=printed()[-LOG_TAIL:])
    except (Exception, SystemExit) as error:
        message = error_summary(error)
        log = printed()[-LOG_TAIL:] + traceback.format_exc()
        return Failure("error", message, error_signature(message), log=log)
    if not isinstance(outcome, Outcome):
        return UsageError(f"target {target.name} gave {type(outcome).__name__}, but its run must give an Outcome")
    if not outcome.reached and outcome.declined is None:
        outcome.absence = _absence(target, job)
    return outcome


def _absence(target: Target, job: Job) -> Failure | None:
    """A back end can agree with Paddle by leaving everything to Paddle."""
    if (reach := target.reach(job)) is Reach.NO:
        return None
    if not _takes_its_sample(target):
        message = f"{target.name} took no part in this program, nor in the simplest one that it takes: it is not in use"
        return Failure("nodes", message, NOT_IN_USE)
    message = f"{target.name} left {', '.join(job.program.op_types)} to Paddle, although it has a kernel for it"
    return Failure("nodes", message, NOT_REACHED) if reach is Reach.SURELY else None


def _takes_its_sample(target: Target) -> bool:
    if type(target) not in _working:
        program = target.sample_program()
        runs = [Run(OWN, program.inputs)]
        job = Job(
            program, build_model(program), Variant(dynamic_shape=True), Options(), runs, feed_ranges(program, runs)
        )
        with suppress(Exception):  # A sample that fails shows nothing either way, and leaves the check as it was.
            if not target.run(job).reached:
                return False
        _working.add(type(target))
    return True


def warm_up(target: Target) -> list[str] | UsageError:
    try:
        return list(target.warm_up() or ())
    except UsageError as error:
        return error
    except Exception as error:
        return UsageError(f"target {target.name} does not start: {error_summary(error)}")
