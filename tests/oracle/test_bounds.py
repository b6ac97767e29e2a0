"""An output that is small beside the absolute tolerance is still checked, and rounding is still no finding."""

import numpy as np
import pytest
from support.findings import listing

from autoscan import Example, OpConfig, ProgramConfig, TensorConfig
from autoscan.oracle.values import DEFAULT_TOLERANCES, narrowed


def chain(values, *ops):
    names = ["x", *(f"t{place}" for place in range(1, len(ops))), "out"]
    configs = [OpConfig(op, {"X": [x]}, {"Out": [out]}, attrs) for (op, attrs), x, out in zip(ops, names, names[1:])]
    return ProgramConfig(configs, {}, {"x": TensorConfig.of(values)}, ["out"])


TINY, SUM = ("scale", {"scale": 1e-6}), ("reduce_sum", {"dim": [0], "keep_dim": True})
LESS_ITS_MEAN = ProgramConfig(
    [
        OpConfig("reduce_mean", {"X": ["x"]}, {"Out": ["mean"]}, {"dim": [0], "keep_dim": True}),
        OpConfig("elementwise_sub", {"X": ["x"], "Y": ["mean"]}, {"Out": ["out"]}),
    ],
    {},
    {"x": TensorConfig.of([2.7])},
    ["out"],
)


@pytest.mark.parametrize(
    ("program", "answer", "agrees"),
    [
        pytest.param(chain([1e-6, 2e-6], ("relu", {})), [-5e-6, 0], False, id="tiny inputs"),
        pytest.param(chain([1.0, 2.0], ("floor", {}), TINY), [0, 2e-6], False, id="a jump, scaled down"),
        pytest.param(chain([0.3], ("tanh", {}), TINY), [0.3e-6], False, id="an error, scaled down"),
        pytest.param(chain([-1.0], ("relu", {})), [3e-6], False, id="an exact zero"),
        pytest.param(chain([-20.0, -18.0], ("sigmoid", {})), [0, 6e-8], True, id="a sigmoid near zero"),
        pytest.param(chain([-20.0], ("sigmoid", {}), TINY), [6e-14], True, id="the same, scaled down"),
        pytest.param(chain([0.1, 0.2, -0.3], SUM), [6e-8], True, id="a sum that cancels"),
        pytest.param(chain([16.0, -16.0], SUM), [1e-6], True, id="exact terms that cancel"),
        pytest.param(chain([3.0], ("scale", {"scale": 0.1, "bias": -0.3})), [3e-8], True, id="a bias that cancels"),
        pytest.param(LESS_ITS_MEAN, [2.4e-7], True, id="operands that cancel for any input"),
    ],
)
def test_small_outputs(run_tester, program, answer, agrees):
    report = run_tester(listing(Example(program, {"out": answer})), "passes", variant=("static",), shrink_time=0)
    assert (report.scans[0].passed, report.scans[0].failed) == (agrees, not agrees)


def test_a_real_fault_does_not_hide_behind_a_small_scale_and_is_still_known(run_tester):
    tester = listing(chain([2.0, 2.5], ("softplus", {"threshold": 1.0}), TINY))
    (scan,) = run_tester(tester, "onednn", variant=("static",)).scans
    assert (scan.known, scan.passed, scan.failed) == (1, 0, 0)


def test_a_testers_own_tolerance_is_taken_as_it_is(run_tester):
    example = Example(chain([1e-6], ("relu", {})), {"out": [0.0]})
    assert not run_tester(listing(example, tolerance=lambda *_: (1e-5, 0)), "passes").findings


def test_an_output_of_ordinary_size_keeps_its_tolerance():
    tolerance = DEFAULT_TOLERANCES["fp32"]
    assert narrowed(tolerance, np.float32([0, 1e-9, 0.02, np.nan])) == tolerance
    assert narrowed(tolerance, np.float32([0, 1e-6, np.inf])).atol == pytest.approx(1e-9)
