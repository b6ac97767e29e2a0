"""bfloat16 and INT8 on oneDNN: bounds that rounding stays within, and a wrong output does not."""

from pathlib import Path

import numpy as np
import pytest
from support.findings import chain, listing
from support.networks import network

from autoscan.program.runs import through_bfloat16
from autoscan.targets.deployment import NO_BFLOAT16

COUNT = 4
HAS_BFLOAT16 = "avx512bw" in Path("/proc/cpuinfo").read_text()


def counts(run_tester, target, precision):
    tester = listing(*(network(seed, precision == "int8") for seed in range(COUNT)))
    (scan,) = run_tester(tester, target, variant=(f"static-{precision}",), shrink_time=0).scans
    return scan


def test_quantised_networks_run_in_int8_and_agree(run_tester):
    scan = counts(run_tester, "onednn", "int8")
    assert (
        scan.passed + scan.known == COUNT and scan.passed >= COUNT / 2 and "no kernel computed" not in str(scan.notes)
    )


def test_a_wrong_int8_output_is_found(run_tester, register):
    assert counts(run_tester, register("deployed_targets", "Int8TooLarge"), "int8").failed >= COUNT - 1


def test_a_program_with_no_scales_has_no_int8_variant(run_tester):
    assert not run_tester(listing(chain("relu")), "onednn", variant=("int8",)).scans[0].checks


def test_rounding_to_bfloat16_is_no_finding_and_a_wrong_output_is(run_tester, register):
    right, wrong = (
        counts(run_tester, register("deployed_targets", n), "bf16") for n in ("Bfloat16", "Bfloat16TooLarge")
    )
    assert not right.failed and right.passed >= COUNT / 2
    assert wrong.failed >= COUNT - 1


def test_bfloat16_keeps_eight_bits_and_rounds_a_tie_to_even():
    values = np.array([1 + 2**-7, 1 + 2**-8, 1 + 3 * 2**-8, 2.0**100, 0], "float32")
    assert through_bfloat16(values).tolist() == [1 + 2**-7, 1, 1 + 2**-6, 2.0**100, 0]


@pytest.mark.skipif(HAS_BFLOAT16, reason="this processor has bfloat16")
def test_a_processor_without_bfloat16_is_told_so(run_tester):
    (scan,) = run_tester(listing(chain("relu")), "onednn", variant=("bf16",)).scans
    assert not scan.passed and scan.unsupported == 2 and NO_BFLOAT16 in str(scan.notes)


@pytest.mark.skipif(not HAS_BFLOAT16, reason=NO_BFLOAT16)
def test_a_convolution_agrees_in_bfloat16(run_tester):
    program = network(1, is_quantised=False)
    program.ops, program.outputs = program.ops[:1], program.ops[0].output_names
    assert run_tester(listing(program), "onednn", variant=("static-bf16",)).scans[0].passed == 1
