"""The recipes of activations, elementwise ops and reductions, and the sketch that all recipes draw on."""

import numpy as np
import pytest
from autoscan.programs import recipes
from autoscan.programs.sketch import Sketch, around
from support.drawing import drawn

from autoscan import TensorConfig, Variant
from autoscan.paddle.reference import run_plainly
from autoscan.strategies import single_op
from autoscan.versions import Versions

FAMILIES = ("activations", "elementwise", "reductions", "lengths")
RECIPES = {name: recipe for name, recipe in recipes().items() if type(recipe).__module__.endswith(FAMILIES)}
STATIC, DYNAMIC = Variant(), Variant(dynamic_shape=True)
ROW, INTS, BOOLS = (TensorConfig([2, 3], dtype=dtype) for dtype in ("float32", "int32", "bool"))
SCALAR, TRUTH = TensorConfig([]), TensorConfig([], dtype="bool")


@pytest.mark.parametrize("op_type", RECIPES)
def test_paddle_gives_finite_values_of_the_promised_shape_and_dtype(op_type, shared_session):
    recipe = RECIPES[op_type].with_versions(shared_session.machine.versions)

    def sample(draw):
        g = Sketch(draw)
        made = recipe.apply(g, recipe.first_input(g))
        return g.program([made]), made

    programs, promised = zip(*drawn(sample, 12))
    for program, value, outputs in zip(programs, promised, shared_session.pool.call(run_plainly, programs)):
        assert len(program.ops) == 1 and outputs is not None, program
        out = outputs[value.name]
        assert (out.shape, out.dtype.name) == (value.shape, value.dtype), program
        assert np.isfinite(out).all(), program


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "refused_by", "taken_by"),
    [
        ("erf", {"X": ROW}, {}, "6.0.1", "7.0"),
        ("gelu", {"X": ROW}, {"approximate": True}, "6.0.1", "7.0"),
        ("round", {"X": ROW}, {}, "8.0.3", "8.2"),
        ("sign", {"X": ROW}, {}, "8.0.3", "8.2"),
        ("tanh", {"X": SCALAR}, {}, "8.5.3", "8.6"),
        ("cast", {"X": ROW}, {"in_dtype": 5, "out_dtype": 2}, "6.0.1", "7.0"),
        ("cast", {"X": ROW}, {"in_dtype": 5, "out_dtype": 0}, "8.2.5", "8.4"),
        ("equal", {"X": ROW, "Y": ROW}, {"axis": -1}, "7.2.3", "8.0"),
        ("less_than", {"X": ROW, "Y": ROW}, {}, "8.2.5", "8.4"),
        ("logical_or", {"X": BOOLS, "Y": BOOLS}, {}, "8.2.5", "8.4"),
        ("bitwise_and", {"X": BOOLS, "Y": BOOLS}, {}, "8.2.5", "8.4"),
        ("logical_not", {"X": BOOLS}, {}, "8.2.5", "8.4"),
        ("bitwise_not", {"X": TRUTH}, {}, "8.5.3", "8.6"),
        ("where", {"Condition": BOOLS, "X": ROW, "Y": ROW}, {}, "8.2.5", "8.4"),
        ("reduce_sum", {"X": INTS}, {"dim": [1]}, "6.0.1", "7.0"),
        ("reduce_sum", {"X": ROW}, {"dim": [1], "out_dtype": 2}, "6.0.1", "7.0"),
        ("cumsum", {"X": ROW}, {}, "7.2.1", "7.2.2"),
    ],
)
def test_the_first_tensorrt_version_that_takes_an_op(op_type, inputs, attrs, refused_by, taken_by):
    program, edges = single_op(op_type, inputs, attrs=attrs), len(inputs) + 1
    before, after = (RECIPES[op_type].with_versions(Versions("2.6.2", trt)) for trt in (refused_by, taken_by))
    assert before.expected_trt_nodes(program, DYNAMIC) == (0, edges + 1)
    assert after.expected_trt_nodes(program, DYNAMIC) == (1, edges)


@pytest.mark.parametrize(("trt", "variant", "skipped"), [("6.0", STATIC, 1), ("6.0", DYNAMIC, 0), ("7.0", STATIC, 0)])
def test_prelu_skips_static_shapes_before_tensorrt_7(trt, variant, skipped):
    program = single_op("prelu", {"X": ROW}, weights={"Alpha": TensorConfig([1])}, mode="all")
    assert bool(RECIPES["prelu"].with_versions(Versions("2.6.2", trt)).skipped_by(program, variant)) == skipped


@pytest.mark.parametrize(("paddle", "has_decimals"), [("2.6.2", False), ("3.3.1", True)])
def test_an_attribute_is_drawn_only_for_the_paddle_that_has_it(paddle, has_decimals):
    programs = drawn(RECIPES["round"].with_versions(Versions(paddle)).sample_program_config, 5)
    assert {"decimals" in program.ops[0].attrs for program in programs} == {has_decimals}


def test_broadcasts_go_both_ways_with_either_operand_stored():
    seen = set()
    for program in drawn(RECIPES["elementwise_sub"].sample_program_config, 150):
        op = program.ops[0]
        x, y = (program.tensors[name] for name in op.input_names)
        seen.add(("larger", np.sign(x.size - y.size)))
        seen.add(("stored", *(name in program.weights for name in op.input_names)))
        seen.add(("slid", op.attrs["axis"] not in (-1, abs(len(x.shape) - len(y.shape)))))
    assert seen >= {("larger", 1), ("larger", -1), ("stored", True, False), ("stored", False, True), ("slid", True)}


@pytest.mark.parametrize("seed", range(5))
def test_a_fill_holds_every_point_around_a_threshold_beyond_its_usual_range(seed):
    assert set(around(6)) <= set(TensorConfig([6], seed=seed, points=around(6)).data.tolist())


def test_a_bound_and_a_dtype_rule_points_out():
    assert TensorConfig([8], high=2, points=[6]).data.max() <= 2
    assert TensorConfig([8], dtype="uint8", points=[-1, 300]).data.max() <= 20


def test_a_domain_changes_a_fresh_feed_and_clips_one_that_is_read():
    def sample(draw):
        g = Sketch(draw)
        x = g.feed([9])
        fresh = g.within(x, 1, 2)
        return g.program([g.op("log", {"X": fresh}, {}, x.shape), g.within(x, -1, 0)])

    [program] = drawn(sample, 1)
    [x] = program.inputs.values()
    assert program.op_types == ["log", "clip"]
    assert 1 <= x.data.min() < x.data.max() <= 2
