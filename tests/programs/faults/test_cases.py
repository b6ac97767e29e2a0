"""Every known fault's case must still fail in its way, so that a fixed fault is noticed.

oneDNN and OpenVINO choose kernels by processor, so give a case sizes that fail with AVX2 and with AVX-512.
ONEDNN_MAX_CPU_ISA=AVX2 tries the first on a processor that has both.
"""

from pathlib import Path

import pytest

from autoscan import catalogue
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.trial import KnownCase
from autoscan.faults.rule import REFERENCE
from autoscan.program.case_reader import load_case
from autoscan.targets.registry import load_target, target_names

FAULTS = catalogue.known_faults()
#: Faults that a processor with a certain feature does not have.
CURED_BY = {"self_attention_kernel_needs_avx512": "avx512f", "openvino_int8_layer_saturates": "vnni"}
#: Faults that only some builds show. Each try that misses ends in a fresh worker.
TRIES = {"trt_packed_attention_mixes_up_parts": 5, "trt_cumsum_of_vector_starts_anywhere": 5}


def test_each_fault_has_a_note_a_case_and_real_targets():
    for fault in FAULTS:
        assert fault.note and fault.side in ("target", "reference", "both", "convention"), fault.name
        assert set(fault.targets) <= {*target_names(), REFERENCE}, fault.name
        assert set(fault.op_types) & set(load_case(fault.case).program.op_types) or not fault.op_types, fault.name


def test_each_case_belongs_to_a_fault():
    assert set(FAULTS[0].case.parents[2].glob("*/cases/*.json")) == {fault.case for fault in FAULTS}


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=[pytest.mark.gpu] * (name == "tensorrt")) for name in (*target_names(), REFERENCE)],
)
def test_each_case_still_fails(configure, needs_target, name):
    target = load_target("passes" if name == REFERENCE else name)
    needs_target(target.name)
    session, gone = configure(), []
    faults = [fault for fault in FAULTS if name in fault.targets and fault.versions.hold_for(session.machine.versions)]
    features = Path("/proc/cpuinfo").read_text()
    faults = [fault for fault in faults if CURED_BY.get(fault.name, "no such feature") not in features]
    if not faults:
        pytest.skip(f"no fault of {name} is known on this wheel")
    for fault in faults:
        trial = case_trial(load_case(fault.case), [target], (fault,))
        for _ in range(TRIES.get(fault.name, 1)):
            result = session.examiner.examine_known_case(fault.name, KnownCase(fault, trial, is_binding=True))
            if any(verdict.known is fault for verdict in result.verdicts):
                break
        else:
            gone.append(
                (fault.name, result.invalid or [(v.status, v.failure and v.failure.message) for v in result.verdicts])
            )
    assert not gone
