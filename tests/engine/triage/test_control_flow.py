"""Faults in the blocks of a .json model, which rules see in an unrolled copy."""

import numpy as np
import pytest
from autoscan.programs.layers.network import Network
from support.wrong_outputs import wrong_outputs

from autoscan import OpTester, TensorConfig
from autoscan import strategies as gen
from autoscan.engine.sources.plan import plan_of
from autoscan.engine.sources.testers import TesterSource
from autoscan.oracle.status import Status
from autoscan.paddle.models.unrolling import unrolled
from autoscan.paddle.reference import run_plainly

pytestmark = pytest.mark.paddle3
X = TensorConfig.of([[0.5, 1.5, 3.0]])
STEPS = {"dequantise._scales": TensorConfig.of([1.0]), "dequantise._zero_point": TensorConfig.of([0.0])}
DEQUANTISED_SOFTPLUS = """
import paddle

class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.dequantise = paddle.nn.quant.format.LinearDequanter([1.0], [0.0], -1)

    def forward(self, x):
        return paddle.nn.functional.softplus(self.dequantise(x) * 0.01, threshold=0.5)
"""
NORM_IN_A_LOOP = """
import paddle

class Network(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.norm = paddle.nn.BatchNorm2D(2)

    def forward(self, x, rounds):
        for _ in range(rounds):
            x = self.norm(x)
        return x
"""


def softplus_in_a_branch(x):
    import paddle

    if x.sum() > 0:  # noqa: SIM108
        y = paddle.nn.functional.softplus(x, threshold=1.0)
    else:
        y = paddle.sin(x)
    return y


def collecting(x, rounds):
    import paddle

    parts = []
    for _ in range(rounds):
        x = paddle.tanh(x) * 2 if x.sum() > 4.8 else x + 1
        parts.append(x)
    return paddle.stack(parts)


def trial_of(session, function, *inputs):
    class Tester(OpTester):
        def examples(self):
            yield gen.traced(function, *inputs)

    source = TesterSource(session.selection, "tester", Tester())
    source.plan = plan_of(source, session.settings)
    return next(source.listed())


@pytest.mark.parametrize("rounds", [1, 3])
def test_the_unrolled_copy_gives_what_the_file_does(configure, rounds):
    session = configure(target=("pir",), variant=("static",))
    trial = trial_of(session, collecting, X, TensorConfig.of(np.array(2)))
    program = trial.program.with_inputs({"rounds": TensorConfig.of(np.array(rounds))})
    copy = session.pool.call(unrolled, program, program.inputs, False)
    (own,), (copied,) = (outputs.values() for outputs in session.pool.call(run_plainly, [program, copy]))
    assert own.shape == (rounds, 1, 3) and np.array_equal(own, copied)
    assert copy.op_types.count("tanh") == (rounds + 1) // 2 and "while" not in copy.op_types


def test_a_known_fault_in_a_branch_is_proved_and_hides_no_other(configure):
    session = configure(target=("pir-onednn",), variant=("static",))
    trial = trial_of(session, softplus_in_a_branch, X)
    (verdict,) = session.examiner.examine("tester", trial).verdicts
    assert verdict.known.name == "onednn_softplus_ignores_threshold" and not verdict.is_on_trust
    with wrong_outputs("pir-onednn"):
        (verdict,) = session.examiner.examine("tester", trial).verdicts
    assert verdict.status is Status.FAILED


def softplus_before_a_branch(x):
    import paddle

    # The sum is 5.47, and 5.72 without the threshold.
    if paddle.nn.functional.softplus(x, threshold=1.0).sum() > 5.6:  # noqa: SIM108
        y = paddle.cos(x)
    else:
        y = paddle.sin(x)
    return y


def test_a_known_fault_that_decides_a_branch_is_proved_and_hides_no_other(configure):
    session = configure(target=("pir-onednn",), variant=("static",))
    trial = trial_of(session, softplus_before_a_branch, X)
    (verdict,) = session.examiner.examine("tester", trial).verdicts
    assert verdict.known.name == "onednn_softplus_ignores_threshold" and not verdict.is_on_trust
    with wrong_outputs("pir-onednn", only=trial.program.outputs[0]):
        (verdict,) = session.examiner.examine("tester", trial, confirms=False).verdicts
    assert verdict.status is Status.FAILED


def test_each_round_of_a_copy_has_weights_for_its_batch_norm(configure):
    network = Network(NORM_IN_A_LOOP, {}, seed=0)
    session = configure(target=("pir",), variant=("static",))
    trial = trial_of(session, network, TensorConfig([1, 2, 2, 2]), TensorConfig.of(np.array(2)))
    program = trial.program.with_inputs(trial.program.inputs)
    copy = session.pool.call(unrolled, program, program.inputs, False)
    first, second = (op.inputs["Mean"][0] for op in copy.ops if op.type == "batch_norm")
    assert first != second and np.array_equal(copy.weights[first].data, copy.weights[second].data)


def test_a_known_fault_is_proved_where_the_files_reference_has_another(configure):
    session = configure(target=("pir-onednn",), variant=("static",))
    trial = trial_of(session, Network(DEQUANTISED_SOFTPLUS, STEPS, seed=0), X)
    (verdict,) = session.examiner.examine("tester", trial).verdicts
    names = {fault.name for fault in verdict.excuse.faults}
    assert names == {"onednn_softplus_ignores_threshold", "pir_dequantize_linear_quantises"}


def whole_part_of_tanh(x):
    return x.tanh().astype("int32")


def test_a_jump_at_a_files_intermediate_is_set_aside_and_hides_no_other(configure):
    """Far out, plain Paddle's tanh is 1 and oneDNN's is the float below it."""
    session = configure(target=("pir-onednn",), variant=("static",))
    trial = trial_of(session, whole_part_of_tanh, TensorConfig.of([[14.1128, -14.3855, 10.6951, 0.5, 1.0, 2.0]]))
    (verdict,) = session.examiner.examine("tester", trial).verdicts
    assert verdict.status in (Status.SET_ASIDE, Status.PASSED)
    with wrong_outputs("pir-onednn"):
        (verdict,) = session.examiner.examine("tester", trial, confirms=False).verdicts
    assert verdict.status is Status.FAILED
