"""The recipes of a network's layers: what they say comes out, the teller's rules, and whose fault a mismatch is."""

import numpy as np
import pytest
from autoscan.programs import recipes
from autoscan.programs.faults import geometry
from support.recipes import DYNAMIC, STATIC, drawn, x

from autoscan import OpConfig, ProgramConfig, Variant
from autoscan.paddle.reference import run_plainly
from autoscan.program.sites import Site
from autoscan.versions import Versions

FAMILIES = (
    "convolutions",
    "pooling",
    "normalisations",
    "products",
    "resampling",
    "detection",
    "sequences",
    "quantisation",
)
RECIPES = {name: recipe for name, recipe in recipes().items() if recipe.__module__.endswith(FAMILIES)}
#: The recipes for Paddle 2 alone are those of the ops with no CPU kernel.
ON_CPU = [name for name, recipe in RECIPES.items() if recipe.paddle is None]


def last_op(program):
    return Site(program, program.ops[-1])


def lacks_batch_norm_parameter(program):
    """A known fault: this can kill plain Paddle."""
    op = last_op(program)
    return op.type == "batch_norm" and not (op.has("Scale") and op.has("Bias"))


@pytest.mark.parametrize("op_type", ON_CPU)
def test_paddle_gives_the_shapes_and_dtypes_that_a_graph_is_told(op_type, shared_session):
    recipe = RECIPES[op_type].with_versions(shared_session.machine.versions)
    programs, promised = zip(*(pair for pair in drawn(recipe, 15) if not lacks_batch_norm_parameter(pair[0])))
    for program, values, outputs in zip(programs, promised, shared_session.pool.call(run_plainly, programs)):
        assert outputs is not None, program
        for value in values:
            assert outputs[value.name].dtype == value.dtype, program
            assert -1 in value.shape or outputs[value.name].shape == value.shape, program


@pytest.mark.paddle2
@pytest.mark.parametrize("op_type", RECIPES)
def test_the_plan_has_the_counts_that_the_recipe_states(op_type, run_tester):
    [scan] = run_tester(RECIPES[op_type], "tensorrt-plan", max_examples=6, variant=("fp32", "int8")).scans
    assert scan.nodes_compared and not scan.failed and not scan.invalid


def conv(op_type, rank=4, fed_filter=False, **attrs):
    spatial = rank - 2
    attrs = {"strides": [1] * spatial, "paddings": [0] * spatial, "dilations": [1] * spatial} | attrs
    tensors = {"x": x(*[2] * rank), "w": x(*[2] * rank)}
    weights = {} if fed_filter else {"w": tensors.pop("w")}
    return ProgramConfig(
        [OpConfig(op_type, {"Input": ["x"], "Filter": ["w"]}, {"Output": ["y"]}, attrs)], weights, tensors, ["y"]
    )


def on_image(op_type, **attrs):
    return ProgramConfig([OpConfig(op_type, {"X": ["x"]}, {"Out": ["y"]}, attrs)], {}, {"x": x(2, 2, 4, 4)}, ["y"])


@pytest.mark.parametrize(
    ("program", "variant", "too_old", "new_enough"),
    [
        (conv("conv2d", padding_algorithm="SAME", strides=[1, 2]), STATIC, "6.0.1", "7.0.0"),
        (conv("conv2d", fed_filter=True), STATIC, "8.5.3", "8.6.1"),
        (conv("depthwise_conv2d"), DYNAMIC, "6.0.1", "7.0.0"),
        (conv("depthwise_conv2d_transpose", fed_filter=True), DYNAMIC, "8.5.3", "8.6.1"),
        (conv("conv3d", 5), DYNAMIC, "6.0.1", "7.0.0"),
        (conv("conv3d_transpose", 5, strides=[2, 2, 2], output_padding=[0, 0, 1]), STATIC, "8.2.5", "8.4.0"),
        (on_image("pool2d", pooling_type="avg", ksize=[2, 2], paddings=[0, 0]), STATIC, "6.0.1", "7.0.0"),
        (on_image("bilinear_interp_v2", scale=[2.0, 2.0]), STATIC, "7.0.0", "7.1.3"),
        (on_image("shuffle_channel", group=2), DYNAMIC, "7.2.3", "8.0.1"),
        (on_image("temporal_shift", seg_num=2), DYNAMIC, "8.0.1", "8.2.0"),
    ],
    ids=lambda value: value.ops[0].type if isinstance(value, ProgramConfig) else str(value),
)
def test_an_op_converts_from_the_tensorrt_that_its_rule_names(program, variant, too_old, new_enough):
    recipe = RECIPES[program.ops[0].type]
    edges = len(program.inputs) + 1
    counts = [
        recipe.with_versions(Versions("2.6.2", trt)).expected_trt_nodes(program, variant)
        for trt in (too_old, new_enough)
    ]
    assert counts == [(0, edges + 1), (1, edges)]


@pytest.mark.parametrize(
    "program",
    [conv("conv2d", padding_algorithm="SAME"), on_image("pool2d", pooling_type="max", ksize=[2, 2], paddings=[0, 0])],
)
def test_tensorrt_6_takes_what_its_rules_do_not_name(program):
    recipe = RECIPES[program.ops[0].type].with_versions(Versions("2.6.2", "6.0.1"))
    assert recipe.expected_trt_nodes(program, STATIC) == (1, 2)


@pytest.mark.parametrize(
    ("valid", "invalid"),
    [
        (conv("conv2d", groups=1), conv("conv2d", groups=2)),
        (
            on_image("pool2d", pooling_type="avg", ksize=[2, 2], paddings=[1, 1]),
            on_image("pool2d", pooling_type="avg", ksize=[2, 2], paddings=[1, 2]),
        ),
    ],
)
def test_validity_rules(valid, invalid):
    recipe = RECIPES[valid.ops[0].type]
    assert recipe.is_program_valid(valid) and not recipe.is_program_valid(invalid)


def pooled_by_definition(op):
    """One axis at a time, which is exact for both a maximum and an average."""
    values, is_max = op.values().astype("float64"), op.attr("pooling_type") == "max"
    first = 1 if geometry.is_channels_last(op) else 2
    for index, size in enumerate(geometry.space(op)):
        if op.attr("adaptive"):
            count = op.attr("ksize")[index]
            windows = [(at * size // count, -(-(at + 1) * size // count)) for at in range(count)]
        else:
            axis = geometry.pool_axes(op)[index]
            starts = range(-axis.before, axis.last_start + 1, axis.stride)
            windows = [(start, min(start + axis.kernel, size + axis.after)) for start in starts]
        parts = []
        for start, end in windows:
            held = values.take(range(max(start, 0), min(end, size)), first + index)
            divisor = held.shape[first + index] if op.attr("exclusive") else end - start
            parts.append(held.max(first + index) if is_max else held.sum(first + index) / divisor)
        values = np.stack(parts, first + index)
    return values


def test_paddles_pooling_is_wrong_exactly_where_it_is_blamed(shared_session):
    ops = [last_op(program) for program, _ in drawn(RECIPES["pool2d"], 250)]
    ops = [op for op in ops if not op.attr("global_pooling") and not geometry.has_empty_window(op)]
    blamed = set()
    for op, outputs in zip(ops, shared_session.pool.call(run_plainly, [op.program for op in ops])):
        blames = {rule for rule in (geometry.adaptive_max_slides, geometry.divisor_ignores_end_padding) if rule(op)}
        is_right = np.allclose(outputs[op.name("Out")], pooled_by_definition(op), atol=1e-5)
        assert is_right or blames, op.program
        if not is_right:
            blamed |= blames
    assert len(blamed) == 2


def test_the_pixels_of_a_resize_are_those_that_paddle_copies(shared_session):
    ops = [last_op(program) for program, _ in drawn(RECIPES["nearest_interp_v2"], 60)]
    for op, outputs in zip(ops, shared_session.pool.call(run_plainly, [op.program for op in ops])):
        values = op.values()
        for place, axis in enumerate(geometry.resizes(op), 1 if geometry.is_channels_last(op) else 2):
            values = values.take(axis.nearest(op.attr("align_corners")), place)
        np.testing.assert_array_equal(outputs[op.name("Out")], values)


@pytest.mark.parametrize(
    ("op_type", "fault", "examples"),
    [
        ("pool2d", "onednn_avg_pool_counts_ceil_overhang", 300),
        ("layer_norm", "onednn_layer_norm_drops_lone_parameter", 40),
    ],
)
def test_general_draws_meet_a_fault(run_tester, op_type, fault, examples):
    [scan] = run_tester(RECIPES[op_type], "onednn", max_examples=examples, variant=("static-fp32",)).scans
    met = sum(count for (status, note), count in scan.notes.items() if note.startswith(fault))
    assert met > 1 and not scan.failed, "once is the fault's own case"


def test_detections_may_come_in_any_order_but_must_be_the_same():
    program = ProgramConfig([], {}, {}, ["rows"])
    rows = np.array([[0, 0.9, 0, 0, 1, 1], [1, 0.5, 0, 0, 2, 2], [0, 0.4, 1, 1, 3, 3]], "float32")

    def compare(actual):
        RECIPES["multiclass_nms"].compare(program, Variant(), {"rows": rows}, {"rows": actual})

    compare(rows[::-1])
    for wrong in (rows[:2], rows + np.array([0, 0, 0, 0, 0, 0.1]), rows[:, [0, 1, 4, 5, 2, 3]]):
        with pytest.raises(AssertionError):
            compare(wrong)
