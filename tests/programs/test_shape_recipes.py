"""The recipes of the ops that move elements: what they say comes out, and the teller's rule in each version."""

import numpy as np
import pytest
from autoscan.programs import recipes
from autoscan.programs.creation import Measure
from autoscan.programs.shape_tensors import ShapeRecipe
from support.recipes import CONCRETE, DYNAMIC, STATIC, drawn, x

from autoscan.paddle.reference import Request, run_plainly, run_reference
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.strategies import single_op
from autoscan.versions import Versions

RECIPES = {name: recipe for name, recipe in recipes().items() if isinstance(recipe, (ShapeRecipe, Measure))}


def nodes(op_type, program, variant, trt="8.5.3"):
    return RECIPES[op_type].with_versions(Versions("2.6.2", trt)).expected_trt_nodes(program, variant)


@pytest.mark.parametrize("op_type", RECIPES)
def test_paddle_gives_the_shapes_and_dtypes_that_a_graph_is_told(op_type, shared_session):
    programs, promised = zip(*drawn(RECIPES[op_type].with_versions(shared_session.machine.versions), 15))
    for program, values, outputs in zip(programs, promised, shared_session.pool.call(run_plainly, programs)):
        assert outputs is not None, program
        got = {name: (array.shape, array.dtype.name) for name, array in outputs.items()}
        assert got == {value.name: (value.shape, value.dtype) for value in values}, program


@pytest.mark.parametrize("op_type", ["reshape2", "expand_v2", "fill_constant"])
def test_a_shape_tensor_follows_the_shapes_of_the_run(op_type, shared_session):
    programs = [program for program, _ in drawn(RECIPES[op_type], 200)]
    from_op = [program for program in programs if "shape" in program.op_types]
    fed = [p for p in programs if any(getattr(d, "name", None) for t in p.inputs.values() for d in t.follows or ())]
    for group in (from_op, fed):
        references = [shared_session.pool.call(run_reference, Request(program, moves=True)) for program in group[:8]]
        sizes = [{array.size for run in each.outputs.values() for array in run.values()} for each in references]
        assert any(len(seen) > 1 for seen in sizes)


@pytest.mark.parametrize("op_type", ["arg_max", "top_k_v2", "argsort"])
def test_indices_are_fetched_only_for_values_that_differ_even_in_fp16(op_type):
    with_indices = [
        program.inputs[program.ops[0].inputs["X"][0]]
        for program, made in drawn(RECIPES[op_type], 60)
        if op_type == "arg_max" or len(made) == 2
    ]
    assert with_indices
    for tensor in with_indices:
        data = tensor.varied([2 * size for size in tensor.shape]).data
        assert len(np.unique(data.astype("float16") if data.dtype.kind == "f" else data)) == data.size


INDEX = TensorConfig.of([[0, 1]], "int32")
ONE = TensorConfig.of([1.0])
WINDOW = {"axes": [1], "starts": [0], "ends": [1]}


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "variant", "refused_by", "taken_by"),
    [
        ("slice", {"Input": x(2, 3)}, WINDOW, STATIC, "6.0.1", "7.0"),
        ("strided_slice", {"Input": x(2, 3)}, WINDOW, DYNAMIC, "6.0.1", "7.0"),
        ("set_value", {"Input": x(2, 3)}, WINDOW, DYNAMIC, "8.0.3", "8.2"),
        ("flatten", {"X": x(2, 3)}, {"axis": 1}, DYNAMIC, "7.1.2", "7.1.3"),
        ("flatten_contiguous_range", {"X": x(2, 3)}, {"start_axis": 1}, STATIC, "6.0.1", "7.0"),
        ("gather", {"X": x(3), "Index": INDEX}, {}, DYNAMIC, "6.0.1", "7.0"),
        ("gather_nd", {"X": x(2, 3), "Index": INDEX}, {}, DYNAMIC, "6.0.1", "7.0"),
        ("index_select", {"X": x(2, 3), "Index": INDEX}, {}, DYNAMIC, "8.0.3", "8.2"),
        ("take_along_axis", {"Input": x(1, 3), "Index": INDEX}, {}, DYNAMIC, "8.0.3", "8.2"),
        ("one_hot_v2", {"X": INDEX}, {"depth": 2}, DYNAMIC, "8.4.3", "8.5.1"),
        ("expand_v2", {"X": x()}, {"shape": [2]}, DYNAMIC, "7.2.3", "8.0"),
        ("tile", {"X": x(2, 3)}, {"repeat_times": [1, 2]}, STATIC, "6.0.1", "7.0"),
        ("roll", {"X": x(2, 3)}, {"shifts": [1]}, DYNAMIC, "6.0.1", "7.0"),
        ("flip", {"X": x(2, 3)}, {"axis": [1]}, DYNAMIC, "7.2.1", "7.2.2"),
        ("fill_any_like", {"X": x(2, dtype="bool")}, {"dtype": -1}, DYNAMIC, "8.2.5", "8.4"),
        ("fill_constant_batch_size_like", {"Input": x(2)}, {}, DYNAMIC, "6.0.1", "7.0"),
        ("range", {"Start": ONE, "End": ONE, "Step": ONE}, {}, DYNAMIC, "8.2.5", "8.4"),
    ],
)
def test_the_first_tensorrt_version_that_takes_an_op(op_type, inputs, attrs, variant, refused_by, taken_by):
    program, edges = single_op(op_type, inputs, attrs=attrs), len(inputs) + 1
    assert nodes(op_type, program, variant, refused_by) == (0, edges + 1)
    assert nodes(op_type, program, variant, taken_by) == (1, edges)


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "variant", "engines"),
    [
        ("slice", {"Input": x(2, 3)}, WINDOW | {"axes": [0]}, STATIC, 0),
        ("slice", {"Input": x(2, 3)}, WINDOW | {"axes": [0]}, DYNAMIC, 1),
        ("gather_nd", {"X": x(2, 3), "Index": INDEX}, {}, STATIC, 0),
        ("flatten", {"X": x(2, 3, 4)}, {"axis": 2}, STATIC, 0),
        ("flatten", {"X": x(2, 3, 4)}, {"axis": 2}, DYNAMIC, 0),
        ("split", {"X": x(2, Dim("width", 4))}, {"axis": 1, "sections": [-1]}, DYNAMIC, 0),
        ("split", {"X": x(2, Dim("width", 4))}, {"axis": 1, "sections": [-1]}, CONCRETE, 1),
    ],
)
def test_rules_that_depend_on_the_variant(op_type, inputs, attrs, variant, engines):
    assert nodes(op_type, single_op(op_type, inputs, attrs=attrs), variant)[0] == engines


def test_flatten_with_static_shapes_needs_no_recent_tensorrt():
    assert nodes("flatten", single_op("flatten2", {"X": x(2, 3)}, axis=1), STATIC, "6.0.1") == (1, 2)


@pytest.mark.parametrize(
    ("shape", "variant", "trt", "skipped"),
    [
        ((3,), DYNAMIC, "6.0.1", True),
        ((3,), STATIC, "6.0.1", False),
        ((3,), DYNAMIC, "7.0", False),
        ((2, 3), DYNAMIC, "6.0.1", False),
    ],
)
def test_gather_nd_skips_dynamic_rank_one_before_tensorrt_7(shape, variant, trt, skipped):
    program = single_op("gather_nd", {"X": x(*shape), "Index": TensorConfig.of([[0]], "int32")})
    rule = RECIPES["gather_nd"].with_versions(Versions("2.6.2", trt)).skipped_by(program, variant)
    assert (rule is not None) == skipped


@pytest.mark.paddle2
@pytest.mark.parametrize("op_type", ["reshape2", "fill_constant", "split", "squeeze2"])
def test_the_wheel_agrees_on_shape_ops_and_unknown_dimensions(op_type, run_tester):
    report = run_tester(RECIPES[op_type], "tensorrt-plan", max_examples=25, variant=("fp32",))
    assert not report.findings
    assert sum(scan.nodes_compared for scan in report.scans) >= 50
