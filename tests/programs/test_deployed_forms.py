"""Real sizes, whole networks, and the forms in which exporters write a program."""

from dataclasses import replace

import numpy as np
import pytest
from autoscan.programs import exporters, recipes
from autoscan.programs.fusions import Graph
from autoscan.programs.patterns import attention
from autoscan.programs.patterns.networks import network
from autoscan.programs.sketch import REAL_SIZES
from support.drawing import drawn
from support.in_worker import first_stored_op

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant, catalogue
from autoscan.engine.check.runner import Runner
from autoscan.oracle.conditioning import is_ill_conditioned
from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle.builder import build_model
from autoscan.paddle.reference import run_plainly
from autoscan.program import simpler
from autoscan.program.case import Case, save_case
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check


def programs_of(name, count, profile="dev"):
    tester = catalogue.testers()[name]
    tester.profile = profile
    return drawn(tester.sample_program_config, count)


@pytest.mark.parametrize("name", ["gelu", "conv2d", "matmul_v2"])
def test_a_share_of_the_programs_has_real_sizes(name):
    largest = [max(size for t in p.tensors.values() for size in (1, *t.shape)) for p in programs_of(name, 300)]
    assert 0.04 < np.mean([size > 17 for size in largest]) < 0.2
    assert len(set(largest) & set(REAL_SIZES)) >= 8


def test_only_nightly_has_whole_networks():
    nightly, dev = ([len(p.ops) for p in programs_of("graphs", 120, profile)] for profile in ("nightly", "dev"))
    assert max(nightly) >= 75 > max(dev)


def test_a_network_keeps_its_values_in_range_and_agrees_on_onednn(shared_session):
    def sample(draw):
        g = Graph(draw, recipes())
        return g.program([network(g)])

    programs = drawn(sample, 12)
    assert all(50 <= len(program.ops) <= 200 for program in programs)
    kinds = {"conv2d" in program.op_types: program for program in reversed(programs)}
    assert len(kinds) == 2
    for program in kinds.values():
        (out,) = shared_session.pool.call(run_plainly, [program])[0].values()
        assert 0.05 < np.abs(out).max() < 50
        with shared_session.pool.pair() as pair:
            attempt = Runner(pair, shared_session.examiner.timeouts, program).attempt(Check("onednn", Variant()))
        assert attempt.verdict.values_compared and not attempt.failures


@pytest.mark.parametrize(
    ("start", "fails", "smallest"),
    [(1000, lambda n: n >= 33, 33), (1000, lambda n: n > 200, 201), (256, lambda n: n % 16 == 0, 16)],
)
def test_a_long_axis_is_soon_shortened_to_the_smallest_size_that_fails(start, fails, smallest):
    relu = OpConfig("relu", {"X": ["x"]}, {"Out": ["out"]})
    program, steps = ProgramConfig([relu], {}, {"x": TensorConfig([start])}, ["out"]), 0
    while shorter := next((p for p in simpler.shortened(program, [("x", 0)]) if fails(p.inputs["x"].size)), None):
        program, steps = shorter, steps + 1
    assert program.inputs["x"].size == smallest and steps <= 10


@pytest.mark.parametrize("length", [1000, 16384])
def test_the_order_of_a_long_sum_is_no_finding_and_a_lost_term_is(shared_session, length):
    op = OpConfig("reduce_sum", {"X": ["x"]}, {"Out": ["out"]}, {"dim": [1]})
    program = ProgramConfig([op], {}, {"x": TensorConfig([16, length], fill="distinct")}, ["out"])
    x, (expected,) = program.inputs["x"].data, shared_session.pool.call(run_plainly, [program])

    def is_finding(sums):
        tolerance, actual = default_tolerance("fp32", expected), {"out": sums}
        return bool(compare_outputs(expected, actual, tolerance)) and not is_ill_conditioned(
            program, "fp32", tolerance, expected, actual, lambda others: shared_session.pool.call(run_plainly, others)
        )

    assert not is_finding(x.cumsum(1, dtype="float32")[:, -1])
    assert is_finding(x[:, :-1].sum(1))


def in_form(form):
    """Pairs of a program and the same in that form, where that differs."""

    def sample(draw):
        g = Graph(draw, recipes())
        x = g.use("batch_norm", g.use("conv2d", g.feed(g.shape(4, 3)))[0])[0]
        program = g.program([attention.encoder(g, x)])
        return program, form(g, program)

    # Plain Paddle dies on a batch_norm that lacks a parameter.
    pairs = [pair for pair in drawn(sample, 6) if all(pair[0].ops[1].inputs.values())]
    return [(plain, formed) for plain, formed in pairs if plain != formed]


@pytest.mark.parametrize("form", exporters.GRAPH_FORMS)
def test_a_form_changes_the_model_and_no_result(shared_session, form):
    pairs = in_form(form)
    assert pairs
    for plain, formed in pairs:
        assert shared_session.pool.call(build_model, plain) != shared_session.pool.call(build_model, formed)
        before, after = shared_session.pool.call(run_plainly, [plain, formed])
        assert after.keys() >= before.keys()
        if form is not exporters.with_tensors_tied:
            assert all(np.array_equal(out, after[name]) for name, out in before.items())


def stored_op(session, op):
    program = ProgramConfig([op], {}, {"x": TensorConfig([2, 3])}, ["out"])
    return session.pool.call(first_stored_op, program)


def test_the_model_lacks_what_is_left_out_unless_it_matters(shared_session):
    reshape = OpConfig("reshape2", {"X": ["x"]}, {"Out": ["out"]}, {"shape": [6]})
    assert "XShape" in stored_op(shared_session, reshape)[0]
    assert stored_op(shared_session, replace(reshape, left_out=["XShape"]))[0] == ["Out"]
    softmax = OpConfig("softmax", {"X": ["x"]}, {"Out": ["out"]}, {"axis": -1}, left_out=["axis"])
    assert "axis" not in stored_op(shared_session, softmax)[1]
    assert stored_op(shared_session, replace(softmax, attrs={"axis": 0}))[1]["axis"] == 0


def test_a_switch_that_the_op_does_not_declare_stays_a_bool(shared_session):
    op = OpConfig("cumsum", {"X": ["x"]}, {"Out": ["out"]}, {"use_mkldnn": False})
    assert stored_op(shared_session, op)[1]["use_mkldnn"] is False


def test_a_case_keeps_what_is_left_out(tmp_path):
    _, program = in_form(exporters.without_later_attributes)[0]
    save_case(Case(program), tmp_path / "case.json")
    assert [op.left_out for op in load_case(tmp_path / "case.json").program.ops] == [op.left_out for op in program.ops]
