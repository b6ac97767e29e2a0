"""Rounding must explain what it could cause, and nothing else."""

import numpy as np
import pytest

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.oracle.conditioning import is_ill_conditioned
from autoscan.oracle.values import DEFAULT_TOLERANCES
from autoscan.paddle.reference import run_plainly

NEAR_ONE = float(np.nextafter(np.float32(1), np.float32(2)))


def chain(values, *ops):
    """The ops one after another, each a type or a (type, attributes) pair."""
    names = ["x", *(f"t{place}" for place in range(1, len(ops))), "out"]
    pairs = [(op, {}) if isinstance(op, str) else op for op in ops]
    configs = [OpConfig(op, {"X": [x]}, {"Out": [out]}, attrs) for (op, attrs), x, out in zip(pairs, names, names[1:])]
    return ProgramConfig(configs, {}, {"x": TensorConfig.of(values)}, ["out"])


@pytest.fixture
def explains(shared_session):
    def ask(program, answer, precision="fp32"):
        def run(programs):
            return shared_session.pool.call(run_plainly, programs)

        [expected] = run([program])
        actual = {"out": np.array(answer, expected["out"].dtype)}
        assert not np.allclose(expected["out"], actual["out"], *DEFAULT_TOLERANCES[precision][::-1])
        return is_ill_conditioned(program, precision, DEFAULT_TOLERANCES[precision], expected, actual, run)

    return ask


SUM = ("reduce_sum", {"dim": [0], "keep_dim": True})
TO_BOOL = ("cast", {"in_dtype": 5, "out_dtype": 0})
TENTH = ("scale", {"scale": 0.1})


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        pytest.param(chain([1e4 + 0.1, 0.3, -1e4 - 0.1], SUM), [0.301], id="cancellation"),
        pytest.param(chain([4096.0, 0.25, -4096.0], SUM), [0.2505], id="cancellation of exact inputs"),
        pytest.param(chain([NEAR_ONE] * 200, "floor"), [0] * 200, id="many inputs just past a jump"),
        pytest.param(chain([1.5707], "tan"), [10400], id="near a pole"),
        pytest.param(chain([[7.0]], "softmax", "floor"), [[0]], id="an intermediate that is 1 for any input"),
        pytest.param(chain([-20.0], "sigmoid", TO_BOOL), [False], id="an intermediate that is nearly 0"),
    ],
)
def test_rounding_explains(explains, program, answer):
    assert explains(program, answer)


@pytest.mark.parametrize(
    ("program", "answer"),
    [
        pytest.param(chain([0.3, 1.7], "tanh"), [np.tanh(0.3), np.tanh(1.7) + 1e-3], id="a small error"),
        pytest.param(chain([0.5], "ceil"), [0], id="a jump far from the input"),
        pytest.param(chain([1.0], "floor"), [0], id="a jump right at an exact input"),
        pytest.param(chain([1.0], "relu", "floor"), [0], id="the same after an op that rounds nothing"),
        pytest.param(chain([NEAR_ONE, 2.6], "floor"), [0, 3], id="one wrong element beside an uncertain one"),
        pytest.param(chain([0.3], "sigmoid", "tanh"), [0.52], id="a small error after two ops"),
        pytest.param(chain([0.0], TENTH, "sqrt"), [5], id="where a nudge leaves the domain"),
        pytest.param(chain([0.3], "exp"), [np.nan], id="NaN"),
        pytest.param(chain([300.0], "square"), [np.inf], id="an overflow that only FP16 has"),
    ],
)
def test_rounding_does_not_explain(explains, program, answer):
    assert not explains(program, answer)


def test_fp16_may_overflow_in_an_output_or_before_it(explains):
    assert explains(chain([300.0], "square"), [np.inf], "fp16")
    assert explains(chain([300.0], "square", "sqrt"), [np.inf], "fp16")
    assert not explains(chain([200.0], "square", "sqrt"), [np.inf], "fp16")


def test_a_softplus_near_zero_is_as_uncertain_as_its_input_is_large(explains):
    ops = "softplus", ("scale", {"scale": 1e4})
    assert explains(chain([-119.0], *ops), [0.076]) and not explains(chain([-19.0], *ops), [2.0])
