"""What a CPU can run of Paddle 3's route to TensorRT: all but the conversion itself."""

import numpy as np
import pytest
from support.in_worker import run_unconverted

from autoscan import OpConfig, ProgramConfig, TensorConfig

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


def test_gives_every_output_of_every_run_and_counts_nodes(configure):
    outcome = configure().pool.call(run_unconverted, PROGRAM)

    values = [
        {name: np.asarray(array).tolist() for name, array in answer.outputs.items()} for answer in outcome.answers
    ]
    assert values == [{"sum": [11, 12], "most": 12}, {"sum": [15, 14, 13], "most": 15}]
    assert outcome.partition.counts == (0, 5)
    assert not outcome.reached
