"""The part of a finding's script that is the same for every back end. It runs there, and never in a scan."""

from __future__ import annotations

import faulthandler
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import NoReturn

from autoscan.engine.check.judge import against_written, judge
from autoscan.paddle import wheel
from autoscan.paddle.builder import Model, build_desc
from autoscan.paddle.models.deployed import FileModel, model_of
from autoscan.paddle.models.reading import with_weights
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import OWN, Arrays, Feeds, Ranges, Run
from autoscan.targets.base import Declined, Job, Outcome
from autoscan.targets.repro import plain_outputs, run_watching_feeds


@dataclass
class FailingCase:
    #: The kind of failure that was found.
    kind: str
    program: ProgramConfig
    check: Check
    #: The runs on one predictor, in order. "opt" takes the program's inputs, and the others have their feeds here.
    schedule: list[str]
    other_feeds: dict[str, Feeds] = field(default_factory=dict)
    failed_run: str | None = None
    #: Under dynamic shapes: each tensor's min, opt and max shape, and the same for the values of shape tensors.
    ranges: Ranges = field(default_factory=dict)
    value_ranges: Ranges = field(default_factory=dict)
    had_comparator: bool = False
    #: The back end agreed with Paddle only because it took no part.
    was_absent: bool = False


def show_failure(
    case: FailingCase,
    run_back_end: Callable[[Job], Outcome],
    run_reference: Callable[[Job], dict[str, Arrays]] | None = None,
) -> None:
    job = job_of(case)
    expected = run_reference(job) if run_reference else {}
    if case.ranges and not job.variant.concrete_dims and not isinstance(job.model, FileModel):
        job = with_open_sizes(job)
    try:
        outcome = run_watching_feeds(run_back_end, job)
    except Declined as declined:
        cannot_judge(declined.reason)
    judgement = judge(case.check, expected, outcome)
    if failures := [found.failure for found in judgement.disagreements]:
        failure = min(failures, key=lambda failure: (failure.kind != case.kind, failure.run != case.failed_run))
        sys.exit(f"{failure.kind}: {failure.message}")
    if outcome.declined:
        cannot_judge(outcome.declined.reason)
    if case.kind == "value" and not (outcome.answers and outcome.has_values):
        cannot_judge("the back end computed no values on this machine")
    if case.was_absent and not outcome.reached:
        cannot_judge("the outputs agree, but nothing here shows that the back end took part; `autoscan replay` tells")
    require_no_comparator(case)


def show_failure_in_paddle(case: FailingCase) -> None:
    if found := against_written(case.check, plain_outputs(job_of(case))[OWN]):
        sys.exit(f"{found.failure.kind}: {found.failure.message}")
    require_no_comparator(case)


def require_no_comparator(case: FailingCase) -> None:
    if case.had_comparator:
        cannot_judge("the tolerance finds no difference, but the tester's own comparator is not in this script")


def cannot_judge(why: str) -> NoReturn:
    print(f"Cannot judge: {why}.", file=sys.stderr)
    sys.exit(2)


def with_weights_read(case: FailingCase) -> FailingCase:
    return replace(case, program=with_weights(case.program))


def job_of(case: FailingCase) -> Job:
    program, check = case.program, case.check
    runs = [Run(label, case.other_feeds.get(label, program.inputs)) for label in case.schedule]
    return Job(
        program=program,
        model=model_of(program),
        variant=check.variant,
        options=check.options,
        runs=runs,
        ranges=case.ranges,
        value_ranges=case.value_ranges,
        lists_ops=check.expected_ops is not None,
    )


def with_open_sizes(job: Job) -> Job:
    """The model declares -1 for each size that moves."""
    shapes = {name: [a if a == b else -1 for a, b in zip(ends.min, ends.max)] for name, ends in job.ranges.items()}
    with suppress(Exception):  # Some ops cannot infer their shape from a -1, and then keep concrete sizes.
        job = replace(job, model=Model(build_desc(job.program, shapes).serialize_to_string(), job.model.params))
    return job


@contextmanager
def workspace(seconds: float | None = None, memory_mib: int | None = None) -> Iterator[None]:
    """An empty current folder, the limits of the scan, and a file for all output, since some errors are only logged."""
    if error := wheel.op_library_error():  # This imports Paddle, which must not count against the limits.
        cannot_judge(error)
    with tempfile.TemporaryDirectory() as folder, open(os.path.join(folder, "output.log"), "a+b") as log:
        os.chdir(folder)
        # It prints the log once its input is closed, as a crash also does.
        printer = subprocess.Popen(["cat", "-", log.name], stdin=subprocess.PIPE, stdout=2, start_new_session=True)
        streams = {number: os.dup(number) for number in (1, 2)}
        for number in streams:
            os.dup2(log.fileno(), number)
        if seconds is not None:
            faulthandler.dump_traceback_later(seconds, exit=True)
        if memory_mib is not None:
            resource.setrlimit(resource.RLIMIT_DATA, (memory_mib << 20, memory_mib << 20))
        try:
            yield
        finally:
            sys.stdout.flush()
            for number, stream in streams.items():
                os.dup2(stream, number)
            printer.communicate()
