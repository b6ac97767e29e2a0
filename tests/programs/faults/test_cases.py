"""Every known fault's case fails as its rule states, and the rule excuses nothing else.

oneDNN and OpenVINO choose kernels by processor, so give a case sizes that fail with AVX2 and with AVX-512.
ONEDNN_MAX_CPU_ISA=AVX2 tries the first on a processor that has both.
"""

from dataclasses import replace
from importlib import metadata
from pathlib import Path

import pytest
from support.wrong_outputs import wrong_outputs

from autoscan import OpConfig, ProgramConfig, TensorConfig, catalogue
from autoscan.engine.check.runner import Runner
from autoscan.engine.sources.cases import case_trial
from autoscan.faults.rule import REFERENCE, SIDES
from autoscan.oracle.status import Status
from autoscan.program.case_reader import load_case
from autoscan.program.runs import Run
from autoscan.targets.registry import load_target, target_names
from autoscan.versions import parse_range

FAULTS = catalogue.known_faults()
#: Faults that a processor with a certain feature does not have.
CURED_BY = {
    "self_attention_kernel_needs_avx512": "avx512f",
    "openvino_int8_layer_saturates": "vnni",
    "onednn_int8_fc_saturates": "vnni",
}
#: Faults that only a processor with a certain feature has.
NEEDS = {"onednn_product_misreads_transposed_column": "avx512f"}

each_fault_on_each_target = pytest.mark.parametrize(
    ("fault", "name"),
    [
        pytest.param(fault, name, id=f"{name}-{fault.name}", marks=[pytest.mark.gpu] * (name == "tensorrt"))
        for fault in FAULTS
        for name in fault.targets
    ],
)


@pytest.fixture
def target(shared_session, needs_target, fault, name):
    needs_target(runs_on := "passes" if name == REFERENCE else name)
    if not fault.versions.hold_for(shared_session.machine.versions):
        pytest.skip("the fault was not seen on this wheel")
    if fault.versions.onnxruntime and metadata.version("onnxruntime") not in parse_range(fault.versions.onnxruntime):
        pytest.skip("the fault was not seen on this ONNX Runtime")
    features = Path("/proc/cpuinfo").read_text()
    if CURED_BY.get(fault.name, "no such feature") in features or NEEDS.get(fault.name, "") not in features:
        pytest.skip("this processor does not have the fault")
    return load_target(runs_on)


def verdicts(session, case, target, confirms=False):
    return session.examiner.examine("case", case_trial(case, [target]), confirms).verdicts


def with_unrelated_output(case):
    x = TensorConfig.of([[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]])
    op, old = OpConfig("abs", {"X": ["unrelated_input"]}, {"Out": ["unrelated"]}), case.program
    program = ProgramConfig(
        [*old.ops, op], old.weights, old.inputs | {"unrelated_input": x}, [*old.outputs, "unrelated"]
    )
    check = case.check and replace(case.check, expected_nodes=None, expected_ops=None)
    if check and check.runs:
        check = replace(check, runs=tuple(Run(run.label, run.feeds | {"unrelated_input": x}) for run in check.runs))
    return replace(case, program=program, check=check)


def test_each_fault_has_a_note_a_case_and_real_targets():
    for fault in FAULTS:
        assert fault.note and fault.side in SIDES, fault.name
        assert set(fault.targets) <= {*target_names(), REFERENCE}, fault.name
        assert set(fault.op_types) & set(load_case(fault.case).program.op_types) or not fault.op_types, fault.name


def test_each_case_belongs_to_a_fault():
    assert set(FAULTS[0].case.parents[2].glob("*/cases/*.json")) == {fault.case for fault in FAULTS} | {
        fault.load_case().program.files.program for fault in FAULTS if fault.is_native
    }


def test_each_rule_states_its_failure_and_few_are_unpredictable():
    assert not [fault.name for fault in FAULTS if fault.unstated_kinds]
    assert sum(bool(fault.unpredictable) for fault in FAULTS) <= len(FAULTS) / 10


@each_fault_on_each_target
def test_a_case_fails_as_stated_and_hides_no_other_output(configure, fault, name, target):
    session, case = configure(), load_case(fault.case)
    found = [(v.status, v.failure and v.failure.message) for v in verdicts(session, case, target, True)]
    with session.pool.pair() as pair:
        runner = Runner(pair, session.examiner.timeouts, case.program)
        assert session.examiner.cases.holds(runner, target.name, fault), found
    assert Status.FAILED not in dict(found), found
    if target.computes_values:
        # No op can be added to a saved model, so its last output is one that the fault has no part in.
        with wrong_outputs(target.name, only=case.program.outputs[-1] if fault.is_native else "unrelated"):
            planted = verdicts(session, case if fault.is_native else with_unrelated_output(case), target)
        statuses = {verdict.status for verdict in planted}
        assert not statuses & {Status.KNOWN, Status.PASSED}
        assert Status.FAILED in statuses or target.uses_gpu(session.machine)
