import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from autoscan import Dim, OpConfig, ProgramConfig, TensorConfig
from autoscan import strategies as gen
from autoscan.program.runs import ShapeRange, declared_runs, through_half, widest_run


def shapes_of(run):
    return {name: tensor.shape for name, tensor in run.feeds.items()}


def test_a_shape_alone_gives_repeatable_float32_of_both_signs_and_leaves_global_randomness_alone():
    np.random.seed(1)
    first = TensorConfig(shape=[3, 4]).data
    after = np.random.random()
    np.random.seed(1)
    assert after == np.random.random()
    np.testing.assert_array_equal(first, TensorConfig(shape=[3, 4]).data)
    assert first.dtype == np.float32 and first.min() < 0 < first.max() and 0 in first
    assert len(np.unique(first)) == first.size


@given(st.integers(2, 300), st.integers(0, 10_000))
def test_even_a_tiny_tensor_has_both_signs(size, seed):
    data = TensorConfig([size], seed=seed).data
    assert data.min() < 0 < data.max()


@given(gen.tensors(min_rank=0, dtype=["float32", "int32"], low=2, high=9))
def test_drawn_values_keep_to_their_bounds(tensor):
    assert tensor.data.shape == tensor.shape and 2 <= tensor.data.min() <= tensor.data.max() <= 9


def test_points_are_among_the_values():
    assert {-0.25, 1.75} <= set(TensorConfig([8], points=[-0.25, 1.75]).data.tolist())


def test_a_recipe_travels_without_its_values():
    tensor = TensorConfig([300, 300])
    values = tensor.data
    assert len(pickle.dumps(tensor)) < 1000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(tensor)).data, values)


def test_two_default_operands_differ_unless_their_values_were_already_seen():
    x, y = gen.single_op("elementwise_sub", {"X": TensorConfig([4]), "Y": TensorConfig([4])}).inputs.values()
    assert not np.array_equal(x.data, y.data)
    seen = TensorConfig([4])
    values = seen.data
    program = gen.single_op("elementwise_sub", {"X": TensorConfig([4]), "Y": seen})
    np.testing.assert_array_equal(program.inputs["Y"].data, values)


def test_programs_compare_and_hash_by_content():
    one, same, other = (gen.single_op("scale", {"X": TensorConfig([2])}, scale=s) for s in (2.0, 2.0, 3.0))
    assert one == same != other and len({one, same, other}) == 2
    assert one.fingerprint() == pickle.loads(pickle.dumps(same)).fingerprint() != other.fingerprint()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (TensorConfig, "needs shape= or data_gen="),
        (lambda: TensorConfig([-1, 3]), "negative size"),
        (lambda: TensorConfig([2], fill="noisy"), "unknown fill"),
        (lambda: OpConfig("relu", {"X": [TensorConfig([1])]}, {}), "list of tensor names"),
        (lambda: OpConfig("relu", {}, {}, {"alpha": None}), "attribute alpha of relu"),
        (lambda: ProgramConfig([], {}, {"x": np.ones(2)}, ["x"]), "not a TensorConfig"),
    ],
)
def test_a_wrong_config_names_its_cause(make, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        make()


def test_single_op_names_tensors_after_their_slots():
    tensor = TensorConfig([2])
    program = gen.single_op("split", {"X": [tensor, tensor], "Axis": None}, weights={"W": tensor}, outputs={"Out": 2})
    assert program.ops[0].inputs == {"X": ["X0", "X1"], "W": ["W"]}
    assert (list(program.inputs), list(program.weights), program.outputs) == (["X0", "X1"], ["W"], ["Out0", "Out1"])


def test_named_derived_and_fixed_dimensions_move_together():
    k, bound = Dim("k", 3), Dim("bound", 4)
    inputs = {
        "X": TensorConfig([k, Dim.fixed(3), bound]),
        "Y": TensorConfig([k.derived(times=2, plus=1)]),
        "Shape": TensorConfig.of_dims([k, -1]),
    }
    program = gen.single_op("any", inputs, weights={"W": TensorConfig([bound])})
    low, high = (widest_run(program, label, lambda run: True) for label in ("min", "max"))
    assert shapes_of(low) == {"X": (2, 3, 4), "Y": (5,), "Shape": (2,)}
    assert shapes_of(high) == {"X": (6, 3, 4), "Y": (13,), "Shape": (2,)}
    assert (low.feeds["Shape"].data.tolist(), high.feeds["Shape"].data.tolist()) == ([2, -1], [6, -1])


def test_unnamed_dimensions_are_narrowed_to_those_that_are_accepted():
    program = gen.single_op("any", {"X": TensorConfig([3, 3, 5]), "Y": TensorConfig([5, 2])})

    def accepts(run):
        x, y = shapes_of(run).values()
        return x[1] == 3 and x[2] == y[0]

    assert shapes_of(widest_run(program, "max", accepts)) == {"X": (6, 3, 10), "Y": (10, 4)}


def test_a_declared_range_is_not_run_where_it_is_huge():
    program = gen.single_op("any", {"X": TensorConfig([2, 2])})
    runs = declared_runs(program, {"X": ShapeRange((1, 2), (2, 2), (100_000, 100_000))})
    assert [(run.label, shapes_of(run)) for run in runs] == [("min", {"X": (1, 2)})]


def test_rounding_through_half_keeps_the_dtype_and_what_half_cannot_hold():
    rounded = through_half({"x": TensorConfig.of([0.1, 1e6])})["x"].data
    assert rounded.dtype == np.float32 and rounded.tolist() == [float(np.float16(0.1)), 1e6]
