"""Testers that are written with Paddle's API go through the same loop as any."""

import dataclasses
import enum
import gc
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import paddle
import pytest
from hypothesis import strategies as st
from paddle import nn
from paddle.nn import functional as F
from support.findings import listing, only_finding
from support.wrong_outputs import wrong_outputs

from autoscan import Dim, Example, OpTester, TensorConfig, known_fault
from autoscan import strategies as gen
from autoscan.engine.scan import scan
from autoscan.engine.settings import Settings
from autoscan.engine.sources.cases import CaseSource
from autoscan.engine.sources.drawing import draw_batch, drawn_trials
from autoscan.engine.sources.testers import TesterSource
from autoscan.paddle.models.reading import read_contents
from autoscan.program.case_reader import load_case
from autoscan.report.attachments import write_attachments
from autoscan.report.conclusion import exit_status
from autoscan.report.outputs import write_outputs
from autoscan.report.report import Report

X = TensorConfig.of([[1.0, -2.0], [3.0, 4.0]])
STATIC = {"variant": ("static",)}


def drawing(make, **members):
    return type("Drawn", (OpTester,), {"sample_program_config": lambda self, draw: make(draw), **members})()


def error_of(report):
    (error,) = report.tester_errors
    assert exit_status(report) == 2
    return error["message"]


class Sign(enum.Enum):
    MINUS = -1.0


@dataclasses.dataclass
class Factors:
    first: float = 2.0
    sign: Sign = Sign.MINUS


class Net(nn.Layer):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(2, 2, bias_attr=False), nn.Dropout(0.5))
        self.body[0].weight.set_value(np.float32([[1, 0], [1, 1]]))
        self.register_buffer("shift", paddle.to_tensor([10.0, 20.0]))

    @property
    def factors(self):
        return Factors()

    def forward(self, x):
        return self.body(x) * self.factors.first * self.factors.sign.value + self.shift


def doubled_until(limit):
    def doubled(x, limit=limit):
        while x.sum() < limit:
            x = x * 2
        return x

    return doubled


def test_each_kind_of_function_computes_what_it_says(run_tester):
    x, net, loop, index = X.data, Net(), doubled_until(20.0), TensorConfig.of([1], "int64")
    examples = [
        Example(gen.traced(net, X), [[[12, 24], [-4, 12]]]),
        Example(gen.traced(lambda x: net(x) if x.sum() > 0 else x * 5, TensorConfig.of(-x)), [-5 * x]),
        Example(gen.traced(lambda x: loop(x), X), [4 * x]),
        Example(gen.traced(lambda x, unused: (x + 1, {"a": x > 0}), X, index), [x + 1, x > 0]),
        Example(gen.traced(partial(paddle.gather, axis=1), X, index), [x[:, 1:]]),
        Example(gen.traced(paddle.concat, [X, -x], 1), [np.concatenate([x, -x], 1)]),
        Example(gen.traced(F.linear, X, weights={"weight": X}), [x @ x]),
    ]
    report = run_tester(listing(*examples), "passes", **STATIC)
    assert exit_status(report) == 0, report.tester_errors
    assert report.to_dict()["scans"][0]["values_compared"] == len(examples)


def test_a_recurrent_layer_travels(run_tester):
    report = run_tester(listing(gen.traced(nn.LSTM(2, 3), TensorConfig([1, 2, 2]))), "passes", **STATIC)
    assert exit_status(report) == 0 and report.to_dict()["scans"][0]["values_compared"] == 1


@pytest.mark.parametrize(
    ("ranges", "declared"), [(None, (-1, -1, 2)), ({"x": ([3, 1, 2], [3, 9, 2])}, (3, -1, 2))], ids=["found", "given"]
)
def test_only_the_model_for_dynamic_shapes_leaves_sizes_open(ranges, declared, run_tester, shared_session):
    seen = {}

    def tolerance(self, program, variant):
        seen[variant.dynamic_shape] = shared_session.pool.call(read_contents, program.files).inputs["x"].shape
        return 1e-5, 1e-4

    layer = nn.Linear(2, 3)
    program = gen.traced(lambda x: layer(x), TensorConfig([3, 4, 2]))
    report = run_tester(listing(program, tolerance=tolerance, shape_ranges=lambda self, program: ranges), "passes")
    assert exit_status(report) == 0 and seen == {False: (3, 4, 2), True: declared}


def test_a_size_that_the_function_needs_to_know_stays_fixed(run_tester):
    program = gen.traced(lambda x: paddle.stack(paddle.unbind(x, 1)), TensorConfig([3, Dim("n", 4)]))
    report = run_tester(listing(program), "passes", variant=("dynamic",))
    assert exit_status(report) == 0 and report.to_dict()["scans"][0]["values_compared"] == 1


def test_weights_follow_the_seed(configure):
    tester = drawing(lambda draw: gen.traced(nn.Linear(2, 2), draw(gen.tensors([1, 2]))))
    source = TesterSource(configure(target=("passes",)).selection, "tester", tester)
    programs = [trial.program for seed in (1, 1, 2) for trial in draw_batch(source, seed, 2)]
    digests = [program.digest for program in programs]
    assert digests[:2] == digests[2:4] and len(set(digests)) == 4


def test_a_programs_files_go_once_the_scan_has_moved_on(configure):
    tester = drawing(lambda draw: gen.traced(F.relu, draw(gen.tensors())))
    folders = []
    for trial in drawn_trials(TesterSource(configure(target=("passes",)).selection, "tester", tester), 0, 3):
        folders.append(trial.program.files.program.parent)
        gc.collect()
        assert [folder for folder in folders if folder.exists()] == folders[-1:]
    assert len(folders) == 3


def wide_chain(draw):
    x, factor = draw(gen.tensors(min_rank=2, min_size=2)), draw(st.integers(2, 5))
    return gen.traced(lambda x: F.relu(paddle.tanh(x) * factor), x)


def replayed(session, finding):
    report = Report()
    for event in scan(session, [CaseSource(session.selection, "case", load_case(Path(finding["case"])))]):
        report(event)
    return only_finding(report)


def test_a_fault_that_the_copy_shows_is_cut_down_to_its_op(run_tester, configure, shared_session):
    target = "pir" if shared_session.machine.paddle3 else "passes"
    with wrong_outputs(target, op_type="tanh"):
        finding = only_finding(run_tester(drawing(wide_chain), target, max_examples=2, shrink_time=60, **STATIC))
        assert finding["op_types"] == ["tanh"]
        assert replayed(configure(shrink_time=0), finding)["kind"] == "value"


def test_a_fault_of_the_file_alone_is_drawn_smaller(run_tester, register, configure):
    def make(draw):
        x = draw(gen.tensors(min_rank=2, max_rank=2))
        return gen.traced(lambda x: F.relu(x.sin()) if x.shape[0] > 1 else x.tanh(), x)

    target = register("builds", "FaultyOnFiles")
    finding = only_finding(run_tester(drawing(make), target, max_examples=4, shrink_time=120, **STATIC))
    assert load_case(Path(finding["case"])).program.inputs["x"].shape == (2, 1)
    assert finding["blame"]["op"] == "relu"
    assert replayed(configure(shrink_time=0), finding)["message"] == finding["message"]


def test_a_finding_of_the_testers_comparator_is_drawn_smaller(run_tester):
    def compare(self, program, variant, expected, actual):
        return actual[program.outputs[0]].size < 2 and np.array_equal(*expected.values(), *actual.values())

    tester = drawing(lambda draw: gen.traced(F.relu, draw(gen.tensors(max_rank=1))), compare=compare)
    finding = only_finding(run_tester(tester, "passes", max_examples=3, shrink_time=120, **STATIC))
    assert load_case(Path(finding["case"])).program.inputs["x"].shape == (2,)


def test_the_script_of_a_finding_runs_without_the_tester(configure, tmp_path):
    session, report = configure(target=("passes",), shrink_time=0, **STATIC), Report()
    tester = listing(Example(gen.traced(Net(), X), [np.zeros((2, 2))]))
    for event in scan(session, [TesterSource(session.selection, "tester", tester)]):
        report(event)
        write_attachments(event, session.settings, session.pool)
    script = Path(only_finding(report)["case"]).with_name("repro.py")
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, cwd=tmp_path)
    assert done.returncode == 1 and "4 of 4 elements" in done.stderr, done.stderr


def test_a_testers_own_known_fault_is_held_against_the_file(run_tester, register):
    target = register("builds", "FaultyOnFiles")

    case = only_finding(run_tester(listing(gen.traced(F.relu, X)), target, shrink_time=0, **STATIC))["case"]

    class Knows(OpTester):
        def examples(self):
            return [gen.traced(F.relu, X), gen.traced(F.relu, TensorConfig([3]))]

        @known_fault("wrong on matrices", targets=target, kind="value", case=case)
        def matrices(self, program, variant):
            return len(program.inputs["x"].shape) == 2

    report = run_tester(Knows(), target, shrink_time=0, **STATIC)
    assert load_case(Path(only_finding(report)["case"])).program.inputs["x"].shape == (3,)
    assert report.to_dict()["scans"][0]["known"] == 1


def test_the_catalogues_faults_and_a_baseline_hold_for_other_draws(run_tester, tmp_path):
    def make(draw):
        x = draw(gen.tensors([2, 3], low=1.5, high=3))
        return gen.traced(lambda x: F.softplus(x, threshold=1.0) * 2, x)

    given = {"max_examples": 1, "shrink_time": 60, **STATIC}
    known = run_tester(drawing(make), "onednn", **given)
    assert not known.findings and known.to_dict()["scans"][0]["known"] == 1
    given |= {"show_known": True, "baseline": tmp_path / "baseline.json"}
    write_baseline = run_tester(drawing(make), "onednn", baseline_update=True, **given)
    write_outputs(write_baseline, Settings(baseline=given["baseline"], baseline_update=True, out=tmp_path))
    later = run_tester(drawing(make), "onednn", **given | {"seed": 1, "max_examples": 2})
    assert later.accepted and not later.findings


def misshapen(x):
    y = x + 1
    return paddle.reshape(y, [5, 7])


def test_a_function_that_cannot_be_traced_is_the_testers_error(run_tester):
    message = error_of(run_tester(listing(gen.traced(lambda x: misshapen(x), X)), "passes"))
    assert "The 'shape' in ReshapeOp is invalid" in message
    assert message.endswith(f"({__file__}, line {misshapen.__code__.co_firstlineno + 2})")


@pytest.mark.parametrize(
    ("function", "why"),
    [
        (lambda x: os.abort(), "killed by SIGABRT"),
        (lambda x: time.sleep(600), "no answer within 2 s"),
        (lambda x: x + paddle.rand([2]), "draws random numbers"),
        (lambda x: 3, "it returns 3, and no tensor"),
        (lambda x: x * st.integers().example(), "it uses hypothesis.strategies, which cannot go to a worker"),
    ],
)
def test_what_goes_wrong_in_tracing_ends_only_that_tester(function, why, configure):
    session, report = configure(target=("passes",), timeout=2 if "answer" in why else 60, **STATIC), Report()
    testers = {"bad": listing(gen.traced(function, X)), "good": listing(gen.single_op("relu", {"X": X}))}
    for event in scan(session, [TesterSource(session.selection, *entry) for entry in testers.items()]):
        report(event)
    assert why in error_of(report) and __file__ in error_of(report)
    assert [entry["values_compared"] for entry in report.to_dict()["scans"]] == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "why"), [((nn.ReLU, X), "got the class ReLU"), ((F.relu, gen.tensors()), "a strategy for x")]
)
def test_a_slip_in_the_call_is_named(arguments, why):
    with pytest.raises(TypeError, match=why):
        gen.traced(*arguments)
