"""The side that each known fault blames, held against a calculation that uses neither Paddle nor a target.

test_cases.py shows that the two sides differ. This file shows which of them is wrong.
"""

from dataclasses import replace
from importlib import metadata

import pytest

from autoscan import OpConfig, ProgramConfig, TensorConfig, catalogue
from autoscan.engine.results import program_of_run
from autoscan.engine.sources.cases import case_trial
from autoscan.faults.rule import REFERENCE
from autoscan.oracle.numpy_ops import Undefined, calculate
from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle.models.unrolling import unrolled
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.case_reader import load_case
from autoscan.program.runs import OWN
from autoscan.targets.registry import load_target
from autoscan.versions import Versions
from autoscan.workers.worker import WorkerLost

WHEEL = next(d.version for name in ("paddlepaddle-gpu", "paddlepaddle") for d in metadata.distributions(name=name))
FAULTS = [fault for fault in catalogue.known_faults() if Versions(WHEEL).match(paddle=fault.versions.paddle)]
#: Faults with an op that has no CPU kernel, so that plain Paddle has no answer to compare.
GPU_ONLY = {"trt_token_prune_needs_dynamic_shapes"}


def for_faults(condition):
    return pytest.mark.parametrize("fault", list(filter(condition, FAULTS)), ids=lambda fault: fault.name)


def has_plain_answer(fault):
    stops_paddle = REFERENCE in fault.targets and not {"value", "shape", "dtype"} & set(fault.kinds)
    return not stops_paddle and fault.name not in GPU_ONLY


def calculated(program):
    return calculate(program, paddle=int(WHEEL.split(".")[0]))


def difference(program, outputs):
    expected = calculated(program)
    failure = compare_outputs(expected, outputs, default_tolerance("fp32", expected))
    return failure and failure.message


def plain_runs(session, case):
    """Each run that a replay would make, with plain Paddle's outputs: first the case's own, then those it finds."""
    check = case.check
    is_static = check and case.has_variant and not check.variant.dynamic_shape
    request = Request(case.program, not is_static, check and check.ranges, check and check.runs)
    try:
        reference = session.pool.call(run_reference, request)
    except WorkerLost:  # Nobody claimed that the shapes which it finds are valid.
        reference = session.pool.call(run_reference, replace(request, moves=False))
    assert reference.outputs, reference.refusal or f"{reference.without_kernel} has no CPU kernel"
    labels = {OWN, *(run.label for run in request.runs or ())}
    runs = [(run, reference.outputs[run.label]) for run in reference.runs]
    return [pair for pair in runs if pair[0].label in labels], [pair for pair in runs if pair[0].label not in labels]


def is_confirmed(program, outputs):
    try:
        return not difference(program, outputs)
    except (Undefined, ValueError, IndexError):  # Paddle takes some shapes that do not fit each other.
        return False


def showings(session, fault, runs=None):
    """The verdicts in which a target shows the fault, or None where no target that has it can run."""
    targets = [load_target(name) for name in fault.targets if name != REFERENCE]
    targets = [target for target in targets if not target.missing(session.machine)]
    if not targets or not fault.versions.hold_for(session.machine.versions):
        return None
    trial = case_trial(fault.load_case(), targets)
    trial.tasks = [replace(task, check=replace(task.check, runs=runs or task.check.runs)) for task in trial.tasks]
    verdicts = [
        v
        for v in session.examiner.examine(fault.name, trial, confirms=False).verdicts
        if v.excuse and fault in v.excuse.faults
    ]
    if "crash" in fault.kinds:  # A worker that survived may have a damaged heap.
        for pair in session.pool.pairs:
            pair.cpu.stop()
    return verdicts


@for_faults(lambda fault: fault.side in ("target", "convention") and has_plain_answer(fault))
def test_plain_paddle_is_right(configure, fault):
    session, case = configure(), load_case(fault.case)
    own, found = plain_runs(session, case)
    for run, outputs in own:
        program = session.pool.call(unrolled, case.program, run.feeds, False) if fault.is_native else case.program
        program = program or case.program  # It has nothing to unroll.
        assert not difference(program.with_inputs(run.feeds), outputs), f"in the {run.label} run"
    confirmed = [(run, outputs) for run, outputs in found if is_confirmed(case.program.with_inputs(run.feeds), outputs)]
    if len(confirmed) < len(found):
        # A found run can be invalid, or meet a fault of Paddle's own. This fault must not depend on that run.
        assert showings(session, fault, tuple(run for run, _ in own + confirmed)) != []


@for_faults(lambda fault: fault.side in ("reference", "both") and has_plain_answer(fault))
def test_plain_paddle_is_wrong(shared_session, fault):
    case = load_case(fault.case)
    own, _ = plain_runs(shared_session, case)
    assert any(difference(case.program.with_inputs(run.feeds), outputs) for run, outputs in own)


@for_faults(lambda fault: not has_plain_answer(fault))
def test_a_program_that_plain_paddle_cannot_run_has_an_answer(fault):
    assert calculated(load_case(fault.case).program)


@for_faults(lambda fault: fault.side in ("reference", "both") and fault.targets != (REFERENCE,))
def test_the_target_is_right_unless_both_are_blamed(configure, fault):
    verdicts = showings(configure(), fault)
    if verdicts is None:
        pytest.skip("needs a target that has the fault")
    stopped = [v.failure.message for v in verdicts if v.failure.kind in ("error", "crash", "timeout")]
    answered = [v for v in verdicts if v.evidence.actual is not None and v.evidence.has_values]
    if verdicts and not stopped and not answered:
        pytest.skip("the target builds the program here, but does not run it")
    wrong = [difference(program_of_run(v.evidence, v.failure), v.evidence.actual) for v in answered]
    assert verdicts and any(stopped + wrong) == (fault.side == "both"), stopped + wrong


@pytest.mark.parametrize(
    ("op_type", "attrs", "message"),
    [
        ("no_such_op", {}, "no_such_op has no definition"),
        ("relu", {"slope": 2.0}, "relu: .* 'slope'"),
        ("dropout", {"is_test": True, "dropout_implementation": "other"}, "dropout: .* not 'other'"),
    ],
)
def test_what_is_not_defined_is_refused(op_type, attrs, message):
    op = OpConfig(op_type, {"X": ["x"]}, {"Out": ["out"]}, attrs)
    with pytest.raises(Undefined, match=message):
        calculated(ProgramConfig([op], {}, {"x": TensorConfig.of([1.0])}, ["out"]))
