"""The rules that need a GPU, held against what their cases gave on one. This needs no GPU.

tensorrt_failures.json has the outputs, or the error and the lines of the log around it, from an H100 or H200 with
Paddle 2.6.2 and TensorRT 8.5.3. In place of the outputs, `wrong` lists every element that was not the reference's.
"""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.drawing import drawn
from support.findings import op
from support.wrong_outputs import spoilt

from autoscan import ProgramConfig, TensorConfig, Variant, catalogue
from autoscan.engine.check.runner import Runner
from autoscan.engine.results import Evidence
from autoscan.engine.triage.proof import Proof
from autoscan.faults.rule import Excuse
from autoscan.oracle.failure import Failure
from autoscan.oracle.values import compare_outputs, default_tolerance
from autoscan.paddle.reference import Request, run_reference
from autoscan.program.case_reader import load_case
from autoscan.program.check import Check

pytestmark = pytest.mark.paddle2

RULES = {rule.name: rule for rule in catalogue.known_faults() if rule.targets == ("tensorrt",)}
RECORDED = json.loads(Path(__file__).with_name("tensorrt_failures.json").read_text())
STATIC, DYNAMIC = Variant(), Variant(dynamic_shape=True)


class WithoutGpu(Proof):
    """What is left of a program without a rule's op is taken to pass. test_cases.py runs it."""

    def attempt(self, program, check):
        return []


@pytest.fixture
def proof_of(shared_session):
    with shared_session.pool.pair() as pair:
        timeouts = shared_session.examiner.timeouts
        yield lambda program, rules=RULES: WithoutGpu(Runner(pair, timeouts, program), list(rules.values()))


@pytest.fixture
def suspected(proof_of):
    def names(program, variant):
        evidence = Evidence(program, Check("tensorrt", variant))
        return {suspect.rule.name for suspect in proof_of(program).suspects(Failure("crash", ""), evidence)}

    return names


def is_excused(proof, failure, evidence):
    return isinstance(proof.explain([(failure, evidence)]), Excuse)


def recorded_outputs(record, expected):
    if "outputs" in record:
        return {key: np.array(o["values"], o["dtype"]).reshape(o["shape"]) for key, o in record["outputs"].items()}
    given = {key: out.copy() for key, out in expected.items()}
    for key, elements in record["wrong"].items():
        for index, value in elements:
            given[key][tuple(index)] = value
    return given


def test_each_rule_has_a_record():
    assert RECORDED.keys() == RULES.keys()


@pytest.mark.parametrize("name", [name for name, record in RECORDED.items() if "log" in record])
def test_a_rule_takes_its_own_words_and_no_others(proof_of, name):
    rule, record = RULES[name], RECORDED[name]
    case = load_case(rule.case)
    proof, evidence = proof_of(case.program, {name: rule}), Evidence(case.program, case.check)
    assert is_excused(proof, Failure(record["kind"], record["message"], log="\n".join(record["log"])), evidence)
    other = Failure(record["kind"], "the process was killed by SIGSEGV", log="helper.h:131] 2: Internal Error")
    assert is_excused(proof, other, evidence) == bool(rule.unpredictable)


@pytest.mark.parametrize("name", [name for name, record in RECORDED.items() if "log" not in record])
def test_a_rule_predicts_its_own_outputs_and_no_others(proof_of, name):
    rule, record = RULES[name], RECORDED[name]
    case = load_case(rule.case)
    proof, check = proof_of(case.program, {name: rule}), case.check
    request = Request(case.program, check.variant.dynamic_shape, check.ranges, check.runs)
    reference = proof.runner.call_cpu(run_reference, request)
    expected, check = reference.outputs[record["run"]], replace(check, runs=tuple(reference.runs))

    def excuses(actual):
        failure = compare_outputs(expected, actual, default_tolerance(check.variant.precision, expected))
        evidence = Evidence(case.program, check, expected=expected, actual=actual)
        return is_excused(proof, replace(failure, run=record["run"]), evidence)

    given = recorded_outputs(record, expected)
    assert excuses(given)
    wrong = {key: spoilt(out + 1 if out.dtype.kind == "f" else out, has_values=True) for key, out in given.items()}
    assert excuses(wrong) == bool(rule.unpredictable)


@pytest.mark.parametrize(
    ("scale", "rows", "columns", "shape"),
    [
        pytest.param(1.3, [0, 0, 1, 2, 3], [0, 0], (4, 2), id="a width that stays is sampled where the height changes"),
        pytest.param(13 / 12, range(6), [0, *range(12), 11, 12, 13], (6, 15), id="13 steps end short of pixel 12"),
    ],
)
def test_the_pixels_that_an_engine_took_are_predicted(proof_of, scale, rows, columns, shape):
    attrs = {"scale": scale, "interp_method": "nearest", "align_corners": False}
    x = np.arange(np.prod(shape), dtype="float32").reshape(1, 1, *shape)
    program = ProgramConfig([op("nearest_interp", "out", attrs, X="x")], {}, {"x": TensorConfig.of(x)}, ["out"])
    proof = proof_of(program)
    expected, actual = proof.run_plainly([program])[0], {"out": x[:, :, rows][..., columns]}
    failure = compare_outputs(expected, actual, default_tolerance("fp32", expected))
    assert is_excused(proof, failure, Evidence(program, Check("tensorrt", STATIC), expected=expected, actual=actual))


def test_no_condition_raises_on_graphs_and_few_are_taken_on_trust(shared_session, suspected):
    tester = catalogue.testers()["graphs"].with_versions(shared_session.machine.versions)
    programs = drawn(tester.sample_program_config, 150)
    found = [suspected(program, variant) for program in programs for variant in (STATIC, DYNAMIC)]
    trusted = [names for names in found if any(RULES[name].unpredictable for name in names)]
    assert any(found) and len(trusted) < len(found) / 20


@pytest.mark.parametrize(("source", "is_known"), [("w", True), ("x", False)])
def test_what_is_computed_from_weights_alone_counts_as_a_weight(suspected, source, is_known):
    ops = [op("abs", "a", X=source), op("relu", "b", X="a"), op("elementwise_add", "out", {"axis": -1}, X="x", Y="b")]
    program = ProgramConfig(ops, {"w": TensorConfig((2, 3))}, {"x": TensorConfig((2, 3))}, ["out"])
    assert suspected(program, STATIC) == ({"trt_static_weight_spans_batch"} if is_known else set())
    assert not suspected(program, DYNAMIC)


@pytest.mark.parametrize(
    ("name", "attrs", "variant"),
    [
        ("trt_resize_copies_axis_of_same_size", {"scale": [2.0, 2.0]}, None),
        ("trt_resize_copies_axis_of_same_size", {"align_corners": True}, None),
        ("trt_dequantise_of_feed_needs_int8", {}, Variant(dynamic_shape=True, precision="int8")),
        ("trt_group_norm_fusion_takes_short_addend", {}, DYNAMIC),
        ("trt_skip_layernorm_drops_epsilon", {"epsilon": 0.0}, None),
        ("trt_skip_layernorm_drops_epsilon", {}, STATIC),
        ("trt_packed_attention_mixes_up_parts", {}, STATIC),
        ("trt_misplaces_bools_of_moving_shape", {}, STATIC),
        ("trt_deconv_fuses_only_clips_at_zero", {"min": 0.0}, None),
        ("trt_nms_cannot_keep_more_than_top_k", {"keep_top_k": 2}, None),
    ],
)
def test_a_near_miss_is_not_suspected(suspected, name, attrs, variant):
    case = load_case(RULES[name].case)
    assert name in suspected(case.program, case.check.variant)
    last = case.program.ops[-1]
    changed = replace(case.program, ops=[*case.program.ops[:-1], replace(last, attrs=last.attrs | attrs)])
    assert name not in suspected(changed, variant or case.check.variant)
