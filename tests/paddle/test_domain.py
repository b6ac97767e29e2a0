"""Shapes that Paddle takes without a check are kept out of dynamic ranges and of reduced programs."""

import numpy as np
import pytest

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.paddle.domain import is_in_domain


def program(op_type, tensors, outputs, **attrs):
    feeds = {name: TensorConfig(held) if isinstance(held, list) else held for name, held in tensors.items()}
    op = OpConfig(op_type, {name: [name] for name in feeds}, outputs, attrs)
    return ProgramConfig([op], {}, feeds, next(iter(outputs.values())))


def integers(*values):
    return TensorConfig.of(np.array(values, "int32"))


def batch_norm(size):
    outputs = {"Y": ["y"], "MeanOut": ["Mean"], "VarianceOut": ["Variance"], "SavedMean": ["m"], "SavedVariance": ["v"]}
    return program("batch_norm", {"X": [1, size, 2, 2], "Mean": [2], "Variance": [2]}, outputs, is_test=True)


def prelu(size):
    return program("prelu", {"X": [2, 3], "Alpha": [size - 1, 3]}, {"Out": ["y"]}, mode="element")


def scatter(size):
    return program("scatter", {"X": [4, 2], "Ids": integers(0, 1), "Updates": [2, size]}, {"Out": ["y"]})


def roi_align(size):
    return program("roi_align", {"X": [1, 1, 4, 4], "ROIs": [size, 4], "RoisNum": integers(2)}, {"Out": ["y"]})


def unbind(size):
    return program("unbind", {"X": [size, 3]}, {"Out": ["y", "z"]}, axis=0)


def pool2d(size):
    return program("pool2d", {"X": [1, 1, 2, 2]}, {"Out": ["y"]}, pooling_type="max", ksize=[size, 1], strides=[2, 2])


@pytest.mark.parametrize("make", [batch_norm, prelu, scatter, roi_align, unbind, pool2d])
def test_only_sizes_that_fit_each_other_are_in_the_domain(configure, make):
    session = configure()
    assert [session.pool.call(is_in_domain, make(size)) for size in (2, 3)] == [True, False]
