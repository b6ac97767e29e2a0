"""The NumPy definitions, held against plain Paddle on the catalogue's programs, and what they refuse."""

from importlib import import_module

import numpy as np
import pytest
from support.drawing import drawn

from autoscan import OpConfig, ProgramConfig, TensorConfig, catalogue
from autoscan.oracle.numpy_ops import Undefined, calculate
from autoscan.oracle.numpy_ops.registry import DEFINITIONS
from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle.builder import infer_layouts
from autoscan.paddle.definitions import definitions
from autoscan.paddle.reference import run_plainly
from autoscan.program.config import BlockConfig
from autoscan.program.sites import sites
from autoscan.strategies import single_op

TESTERS = catalogue.testers()
geometry = import_module(f"{catalogue.package().__name__}.faults.geometry")
#: The catalogue's testers that have no definition of that name, and why.
NOT_DEFINED = dict.fromkeys(("graphs", "layers"), "its programs are made of the other ops")
#: Plain Paddle has no answer for these.
GPU_ONLY = {
    "fused_bias_dropout_residual_layer_norm",
    "fused_embedding_eltwise_layernorm",
    "fused_token_prune",
    "multihead_matmul",
    "skip_layernorm",
    "yolo_box_head",
}


def pools_wrongly(op):
    return geometry.adaptive_max_slides(op) or geometry.divisor_ignores_end_padding(op)


def normalises_wrongly(op):
    if op.attr("trainable_statistics"):
        return np.prod(op.shape()) == op.shape("Mean")[0]
    return not (op.has("Scale") and op.has("Bias"))


def scales_wrongly(op):
    scales = op.values("Scale") if op.has("Scale") else np.float32(op.attr("scale", ()))
    return any(
        int(size * float(scale)) != int(np.float32(size) * scale) for size in op.shape() for scale in scales.flat
    )


#: Where Paddle's CPU kernel is at fault. Each is a known fault whose side is the reference.
PADDLE_IS_WRONG = {
    "batch_norm": normalises_wrongly,
    "cumsum": lambda op: op.attr("exclusive") and np.prod(op.shape()) == 1,
    "grid_sampler": lambda op: op.attr("mode") == "nearest" and op.rank() == 5,
    "hard_swish": lambda op: op.op.attrs != {"threshold": 6, "scale": 6, "offset": 3},
    "matmul_v2": lambda op: op.dtype().startswith("int") and op.shape("X")[:-2] != op.shape("Y")[:-2],
    "split": lambda op: (op.values("AxisTensor").item() if op.has("AxisTensor") else op.attr("axis")) < 0,
    "bilinear_interp_v2": lambda op: op.dtype() == "uint8" or scales_wrongly(op),
    "nearest_interp": scales_wrongly,
    "nearest_interp_v2": scales_wrongly,
    "pool2d": pools_wrongly,
    "pool3d": pools_wrongly,
}


def meets_a_fault(program, layouts_of):
    if PADDLE_IS_WRONG.keys().isdisjoint(program.op_types):
        return False
    layouts = layouts_of(program) if len(program.ops) > 1 else {}
    return any(PADDLE_IS_WRONG[op.type](op) for op in sites(program, *PADDLE_IS_WRONG, layouts=layouts))


@pytest.fixture(scope="module")
def paddle(shared_session):
    return 2 if shared_session.machine.versions.match(paddle="<3") else 3


@pytest.fixture
def programs_of(shared_session):
    def programs(name, count):
        return drawn(TESTERS[name].with_versions(shared_session.machine.versions).sample_program_config, count)

    return programs


@pytest.fixture
def assert_agrees(shared_session, paddle):
    """assert_agrees(programs) holds each against plain Paddle's run of it, or of its counterpart."""

    def check(programs, counterparts=None):
        assert programs
        for program, plain in zip(programs, shared_session.pool.call(run_plainly, counterparts or programs)):
            expected = calculate(program, paddle)
            assert plain is not None, program
            failure = compare_outputs(expected, plain, default_tolerance("fp32", expected))
            assert not failure, f"{failure.message}\n{program}"

    return check


def one_op(op_type, inputs, **attrs):
    def tensor(given):
        return given if isinstance(given, TensorConfig) else TensorConfig.of(given)

    return single_op(op_type, {slot: tensor(given) for slot, given in inputs.items()}, **attrs)


def test_every_op_of_the_catalogue_is_defined():
    assert TESTERS.keys() - DEFINITIONS.keys() == NOT_DEFINED.keys()


@pytest.mark.parametrize("name", sorted((TESTERS.keys() & {*DEFINITIONS, "graphs"}) - GPU_ONLY))
def test_plain_paddle_agrees(name, programs_of, assert_agrees, shared_session):
    programs = programs_of(name, 40 if name == "graphs" else 6)
    if name == "graphs":  # Paddle refuses a few, where it cannot infer a size. test_graphs.py counts them.
        programs = [p for p, plain in zip(programs, shared_session.pool.call(run_plainly, programs)) if plain]
    assert_agrees([p for p in programs if not meets_a_fault(p, lambda p: shared_session.pool.call(infer_layouts, p))])


def test_an_attribute_that_is_left_out_has_paddles_default(shared_session):
    # These say the same in other words, or are not read.
    spelt_otherwise = {"strides", "paddings", "dilations", "data_format", "data_layout", "force_cpu", "momentum"}
    spelt_otherwise |= {"qmin", "qmax", "round_type"}
    compared = 0
    for op_type, declared in shared_session.pool.call(definitions, DEFINITIONS.keys() - {"flatten"}).items():
        for name, parameter in DEFINITIONS[op_type].signature.parameters.items():
            if name in declared.defaults.keys() - spelt_otherwise and parameter.default not in (parameter.empty, ()):
                assert parameter.default == pytest.approx(declared.defaults[name]), (op_type, name)
                compared += 1
    assert compared > 200


def unfused(program):
    """The same outputs from plain ops, for which Paddle has CPU kernels."""
    (op,), ops = program.ops, []
    slot, attrs = {name: held[0] for name, held in op.inputs.items() if held}, op.attrs

    def add(op_type, inputs, **given):
        ops.append(OpConfig(op_type, inputs, {"Out": f"step{len(ops)}"}, given))
        return f"step{len(ops) - 1}"

    def plus(x, y):
        return add("elementwise_add", {"X": x, "Y": y}) if y else x

    def norm(x, scale, bias, epsilon):
        given = {name: held for name, held in {"X": x, "Scale": scale, "Bias": bias}.items() if held}
        return add("layer_norm", given, epsilon=epsilon, begin_norm_axis=2)

    def reshape(x, *shape):
        return add("reshape2", {"X": x}, shape=shape)

    def swap(x):
        return add("transpose2", {"X": x}, axis=[0, 2, 1, 3])

    def projection(part):
        window = {"starts": [part], "ends": [part + 1]}
        w, b = (
            add("slice", {"Input": slot[s]}, axes=[a], decrease_axis=[a], **window) for s, a in (("W", 1), ("Bias", 0))
        )
        return swap(reshape(plus(add("matmul_v2", {"X": slot["Input"], "Y": w}), b), 0, 0, attrs["head_number"], -1))

    if op.type == "skip_layernorm":
        norm(plus(slot["X"], slot["Y"]), slot["Scale"], slot["Bias"], attrs["epsilon"])
    elif op.type == "fused_bias_dropout_residual_layer_norm":
        how = {"dropout_prob": attrs["dropout_rate"], "dropout_implementation": attrs["dropout_implementation"]}
        x = add("dropout", {"X": plus(slot["X"], slot.get("Bias"))}, is_test=True, **how)
        norm(plus(x, slot["Residual"]), slot.get("LnScale"), slot.get("LnBias"), attrs["ln_epsilon"])
    elif op.type == "fused_embedding_eltwise_layernorm":
        pairs = zip(op.inputs["Ids"], op.inputs["Embs"])
        rows = [reshape(add("lookup_table_v2", {"Ids": ids, "W": table}), 0, 0, -1) for ids, table in pairs]
        norm(add("sum", {"X": rows}), slot["Scale"], slot["Bias"], attrs["epsilon"])
    else:
        scores = add("matmul", {"X": projection(0), "Y": projection(1)}, transpose_Y=True, alpha=attrs["alpha"])
        weights = add("softmax", {"X": plus(scores, slot.get("BiasQK"))})
        reshape(swap(add("matmul_v2", {"X": weights, "Y": projection(2)})), 0, 0, -1)
    ops[-1].outputs["Out"] = program.outputs[:1]
    return ProgramConfig(ops, program.weights, program.inputs, program.outputs)


@pytest.mark.parametrize("name", sorted(GPU_ONLY - {"fused_token_prune", "yolo_box_head"}))
def test_a_fused_op_agrees_with_its_parts(name, programs_of, assert_agrees):
    programs = programs_of(name, 8)
    assert_agrees(programs, list(map(unfused, programs)))


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "expected"),
    [
        # Paddle's CPU kernel is wrong, or there is none.
        ("cumsum", {"X": [3.0]}, {"exclusive": True}, [0]),
        ("hard_swish", {"X": [1.0]}, {"threshold": 4.0, "scale": 2.0, "offset": 1.0}, [1]),
        ("pool2d", {"X": [[[[1.0, 2, 4, 3]]]]}, {"pooling_type": "max", "ksize": [1, 2], "adaptive": True}, [2, 4]),
        (
            "nearest_interp_v2",
            {"X": np.ones((1, 1, 1, 10), "f4")},
            {"scale": [1.0, 1.3], "interp_method": "nearest"},
            [1] * 13,
        ),
        (
            "yolo_box_head",
            {"X": np.zeros((1, 6, 1, 1), "f4")},
            {"anchors": [1, 1], "class_num": 1},
            [0.5, 0.5, 1, 1, 0.5, 0.5],
        ),
        # A detour through another dtype would change these.
        ("thresholded_relu", {"X": [0.1]}, {"threshold": 0.1}, [0]),
        ("elementwise_div", {"X": [-(2**60) - 3], "Y": [2]}, {}, [-(2**59) - 1]),
        ("fill_constant", {}, {"shape": [1], "dtype": 3, "str_value": str(2**60 + 1)}, [2**60 + 1]),
        ("top_k_v2", {"X": [-(2**63), 0]}, {}, [0]),
        ("cumsum", {"X": [1.0, np.inf]}, {"exclusive": True}, [0, 1]),
    ],
)
def test_answers_by_hand(op_type, inputs, attrs, expected):
    assert calculate(one_op(op_type, inputs, **attrs), 3)["Out"].ravel().tolist() == expected


def test_the_attributes_of_a_saved_model_are_passed_over():
    saved = {"use_mkldnn": True, "use_cudnn": False, "op_role": 0, "op_callstack": ["x"], "is_test": True}
    saved |= {"out_threshold": 6.0, "X0_threshold": 2.0, "fuse_activation": "", "Scale_out": 1.0}
    assert calculate(one_op("relu", {"X": [-1.0, 2.0]}, **saved), 2)["Out"].tolist() == [0, 2]


PAIR, IMAGE, HUGE = [1.0, 2.0], TensorConfig([1, 2, 3, 3]), 10**6


@pytest.mark.parametrize(
    ("op_type", "inputs", "attrs", "message"),
    [
        ("no_such_op", {"X": PAIR}, {}, "no_such_op has no definition"),
        ("while", {"X": PAIR}, {"sub_block": BlockConfig([])}, "while has no definition"),
        ("relu", {"X": PAIR}, {"slope": 2.0}, "relu: .* 'slope'"),
        ("relu", {"X": PAIR, "Y": PAIR}, {}, "relu: .* 'Y'"),
        ("relu", {"X": PAIR}, {"fuse_activation": "tanh"}, "'fuse_activation'"),
        ("softmax", {"X": TensorConfig.of(PAIR, lod=[[0, 2]])}, {}, "without LoD"),
        ("relu", {"X": np.uint16([1])}, {}, "bfloat16"),
        ("relu", {"X": [np.nan]}, {}, "no NaN"),
        ("dropout", {"X": PAIR}, {}, "random"),
        ("pool2d", {"X": IMAGE}, {"pooling_type": "avg", "ksize": [1, 1], "paddings": [2, 2]}, "average of nothing"),
        ("softmax", {"X": PAIR}, {"axis": 3}, "does not fit"),
        ("elementwise_add", {"X": PAIR, "Y": [1.0, 2.0, 3.0]}, {}, "does not fit"),
        ("elementwise_add", {"X": PAIR, "Y": [1, 2]}, {}, "one dtype"),
        ("elementwise_mod", {"X": [1], "Y": [0]}, {}, "divided by 0"),
        ("cast", {"X": [300.0]}, {"in_dtype": 5, "out_dtype": 20}, "uint8 can hold"),
        ("gather", {"X": PAIR, "Index": [2]}, {}, "does not fit"),
        ("gather", {"X": PAIR, "Index": [-1]}, {}, "from 0"),
        ("top_k_v2", {"X": [2.0, 2.0]}, {"outputs": ["Out", "Indices"]}, "the tensor Indices"),
        ("roi_align", {"X": IMAGE, "ROIs": [[0.0, 0, 1, 1]]}, {}, "RoisNum or a LoD"),
        # NumPy would broadcast these.
        ("affine_channel", {"X": IMAGE, "Scale": [1.0], "Bias": PAIR}, {}, "one a channel"),
        ("conv2d", {"Input": IMAGE, "Filter": TensorConfig([1, 1, 1, 1])}, {}, "channels of one group"),
        ("where", {"Condition": [True], "X": PAIR, "Y": PAIR}, {}, "one shape"),
        # Each would take minutes, or all the memory.
        ("relu", {"X": TensorConfig([HUGE, HUGE])}, {}, "too large"),
        ("fill_constant", {}, {"shape": [HUGE, HUGE]}, "too large"),
        ("expand_v2", {"X": [1.0]}, {"shape": [HUGE, HUGE]}, "too large"),
        ("tile", {"X": PAIR}, {"repeat_times": [HUGE, HUGE]}, "too large"),
        ("pad", {"X": IMAGE}, {"paddings": [HUGE] * 8}, "too large"),
        ("elementwise_add", {"X": TensorConfig([HUGE, 1]), "Y": TensorConfig([HUGE])}, {}, "too large"),
        ("matmul_v2", {"X": TensorConfig([HUGE, 1]), "Y": TensorConfig([1, HUGE])}, {}, "too large"),
        ("bilinear_interp_v2", {"X": IMAGE}, {"out_h": HUGE, "out_w": HUGE}, "too large"),
        ("pool2d", {"X": TensorConfig([1, 1, 1000, 1000])}, {"pooling_type": "max", "ksize": [2, 2]}, "too large"),
    ],
)
def test_what_cannot_be_calculated_is_refused(op_type, inputs, attrs, message):
    with pytest.raises(Undefined, match=message):
        calculate(one_op(op_type, inputs, **attrs), 3)


def test_a_tensor_that_an_op_overwrites_unseen_is_not_read_again():
    slots = {"X": "x", "Mean": "mean", "Variance": "variance"}
    training = OpConfig("batch_norm", slots, {"Y": "y", "MeanOut": "mean"})
    weights = {"mean": TensorConfig.of(PAIR), "variance": TensorConfig.of(PAIR)}
    with pytest.raises(Undefined, match="the tensor mean"):
        calculate(ProgramConfig([training], weights, {"x": IMAGE}, ["y", "mean"]), 3)
