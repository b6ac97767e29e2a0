"""What a CPU can run of Paddle 3's route to TensorRT: all but the conversion itself."""

import numpy as np
import pytest

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant
from autoscan.program.runs import OWN, Run
from autoscan.program.variant import Options
from autoscan.targets import Job
from autoscan.targets.paddle import trt_pir, wheel
from autoscan.targets.paddle.builder import Model, build_desc

pytestmark = pytest.mark.paddle3

PROGRAM = ProgramConfig(
    [
        OpConfig("elementwise_add", {"X": ["x"], "Y": ["w"]}, {"Out": ["sum"]}),
        OpConfig("reduce_max", {"X": ["sum"]}, {"Out": ["most"]}, {"dim": [0]}),
    ],
    {"w": TensorConfig.of([10.0])},
    {"x": TensorConfig.of([1.0, 2.0])},
    ["sum", "most"],
)


def run_unconverted():
    model = Model(build_desc(PROGRAM, {"x": [-1]}).serialize_to_string(), b"")
    runs = [Run(OWN, PROGRAM.inputs), Run("max", {"x": TensorConfig.of([5.0, 4.0, 3.0])})]
    job, place = Job(PROGRAM, model, Variant(dynamic_shape=True), Options(), runs), wheel.paddle().CPUPlace()
    with wheel.paddle().pir_utils.IrGuard():
        return trt_pir.executed(job, *trt_pir.translated(job, place), place, ["add", "max"])


def test_gives_every_output_of_every_run_and_counts_nodes(configure):
    outcome = configure().call(run_unconverted)

    values = [
        {name: np.asarray(array).tolist() for name, array in answer.outputs.items()} for answer in outcome.answers
    ]
    assert values == [{"sum": [11, 12], "most": 12}, {"sum": [15, 14, 13], "most": 15}]
    assert outcome.partition.counts == (0, 5)
    assert not outcome.reached
