"""The patterns: each computes what its definitions say, and changes in the passes that it is drawn for."""

import re

import pytest
from autoscan.programs import recipes
from autoscan.programs.fusions import Graph
from autoscan.programs.patterns import PATTERNS
from support.drawing import drawn

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant
from autoscan.engine.check.runner import Runner
from autoscan.oracle.numpy_ops import calculate
from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle.reference import run_plainly
from autoscan.program.check import Check


def aimed_at(pass_name):
    return next(pattern for pattern in PATTERNS if re.search(pattern.aim, pass_name))


def programs_of(pattern, count, with_steps=True):
    def sample(draw):
        g = Graph(draw, recipes())
        x = pattern.start(g) if pattern.start else g.feed(g.shape(pattern.ranks[0], 4))
        for step in pattern.steps if with_steps else ():
            x = step(g, x)
        return g.program([x])

    return drawn(sample, count)


def changed_passes(session, program, target):
    with session.pool.pair() as pair:
        check = Check(target, Variant(dynamic_shape=target == "tensorrt-plan"))
        passes = Runner(pair, session.examiner.timeouts, program).attempt(check).verdict.passes
    return {name for name, changed in passes.items() if changed}


@pytest.mark.parametrize("pattern", [pattern for pattern in PATTERNS if pattern.start], ids=lambda p: p.aim)
def test_plain_paddle_agrees_with_the_definitions(shared_session, pattern):
    programs = programs_of(pattern, 12, with_steps=False)
    for program, plain in zip(programs, shared_session.pool.call(run_plainly, programs), strict=True):
        expected = calculate(program, paddle=2)
        assert not compare_outputs(expected, plain, default_tolerance("fp32", expected)), program


@pytest.mark.parametrize(
    ("target", "name"),
    [
        *(("onednn", f"{name}_fuse_pass") for name in ("mul_lstm", "fc_gru", "mul_gru", "seqconv_eltadd_relu")),
        ("onednn", "seqpool_cvm_concat_fuse_pass"),
        *(
            ("tensorrt-plan", f"{name}_pass")
            for name in (
                *("adaptive_pool2d_convert_global", "dense_fc_to_sparse", "dense_multihead_matmul_to_sparse"),
                *("elementwiseadd_transpose", "trt_embedding_eltwise_layernorm_fuse", "multihead_matmul_roformer_fuse"),
                *("trt_flash_multihead_matmul_fuse", "trt_cross_multihead_matmul_fuse", "reverse_roll_fuse"),
                *("layernorm_shift_partition_fuse", "merge_layernorm_fuse", "preln_layernorm_x_fuse"),
                *("quant_conv2d_dequant_fuse", "delete_quant_dequant_op", "delete_quant_dequant_filter_op"),
            )
        ),
    ],
)
def test_a_pattern_changes_in_its_pass(shared_session, needs_target, target, name):
    needs_target(target)
    assert any(name in changed_passes(shared_session, program, target) for program in programs_of(aimed_at(name), 12))


def test_a_pass_that_logs_nothing_is_counted_where_it_changed_the_program(shared_session):
    def silent(program):
        names = " ".join(changed_passes(shared_session, program, "onednn"))
        return {word for word in ("placement", "is_test", "simplify", "shuffle_channel") if word in names}

    def alone(op_type, **attrs):
        op = OpConfig(op_type, {"X": ["x"]}, {"Out": ["out"]}, attrs)
        return ProgramConfig([op], {}, {"x": TensorConfig([2, 3])}, ["out"])

    assert silent(alone("flip", axis=[0])) == set()
    assert silent(alone("relu")) == {"placement", "is_test"}
    assert silent(alone("dropout", is_test=True)) == {"simplify"}
    assert any("shuffle_channel" in silent(program) for program in programs_of(aimed_at("shuffle_channel"), 8))
