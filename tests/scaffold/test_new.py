import re
from functools import partial

import pytest

from autoscan.cli.new import write_tester
from autoscan.engine.settings import Settings
from autoscan.errors import UsageError
from autoscan.scaffold.api_draft import draft_api_tester
from autoscan.scaffold.api_text import api_tester_text


@pytest.fixture
def new(configure, tmp_path):
    def written(op_type):
        path = tmp_path / f"test_{op_type}.py"
        return write_tester(configure(), op_type, path), path.read_text()

    return written


@pytest.mark.parametrize(
    ("op_type", "found"),
    [
        ("acosh", "low=1.1"),
        ("logical_xor", "min_rank=0, max_rank=4"),
        ("bitwise_not", 'dtype="int64"'),
        ("cast", '"out_dtype": 2'),
        ("bmm", '"Y": draw(gen.tensors([d0, d2, '),
        ("conv2d", "weights=weights"),
        ("index_sample", 'dtype="int64", low=0, high=1'),
        ("unbind", 'outputs={"Out": 4}'),
    ],
)
def test_the_tester_of_an_ordinary_op_passes_as_written(op_type, found, new):
    todo, text = new(op_type)
    assert todo is None
    assert found in text
    assert "TODO: check these counts" in text


@pytest.mark.paddle2
def test_the_counts_are_those_of_the_teller(new):
    assert new("gelu")[1].endswith(
        "        if not variant.dynamic_shape and rank in [0, 1]:\n            return 0, 3\n        return 1, 2\n"
    )


@pytest.mark.parametrize(
    ("op_type", "why"),
    [("yolo_box", "Paddle took none of the guesses"), ("load", "it uses files"), ("yolo_box_head", "no CPU kernel")],
)
def test_otherwise_it_says_what_to_fill_in(op_type, why, new):
    todo, text = new(op_type)
    assert "Fill in the shapes" in todo
    assert why in todo
    assert "TODO: fill in" in text
    compile(text, "tester", "exec")


def test_an_unknown_op_writes_nothing(new, tmp_path):
    with pytest.raises(UsageError, match=r"registers no op 'conv2'\. Did you mean conv2d"):
        new("conv2")
    assert not list(tmp_path.glob("*.py"))


def test_the_file_passes_under_pytest_and_is_never_overwritten(cli, pytester, tmp_path):
    path = tmp_path / "my tests" / "test_atan2.py"
    assert cli("new", "atan2", "--out", path.parent).status == 0
    pytester.runpytest_subprocess(path, "--autoscan-max-examples=10", "--autoscan-seed=1").assert_outcomes(passed=1)
    path.write_text("mine")
    again = cli("new", "atan2", "--out", path.parent)
    assert (again.status, path.read_text()) == (2, "mine")
    assert "already exists" in again.err


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("paddle.nn.functional.grid_sample", "grid = draw(gen.tensors([d0, d1, d2, Dim.fixed(2)]))"),
        ("paddle.nn.Conv2D", "layer = paddle.nn.Conv2D(\n"),
    ],
)
def test_the_tester_of_a_function_or_a_layer_passes_as_written(name, found, new, monkeypatch):
    monkeypatch.setattr("autoscan.cli.new.Settings", partial(Settings, max_examples=3))
    todo, text = new(name)
    assert todo is None
    assert found in text and "TODO" not in text


@pytest.mark.parametrize(
    ("name", "found"),
    [
        ("paddle.nn.functional.batch_norm", 'weights = {"running_mean": running_mean, '),
        ("paddle.gather", 'dtype="int64", low=0, high=1'),
        ("paddle.einsum", 'gen.traced(paddle.einsum, "i->", operands0)'),
        ("paddle.log", "x = draw(gen.tensors(shape, low=0.1, high=3.0))"),
        ("paddle.linalg.cholesky", "x = TensorConfig.of([["),
        ("paddle.save", "it was not run, because it may do more than compute"),
    ],
)
def test_what_is_drawn_suits_the_function(name, found, shared_session):
    text = api_tester_text(draft_api_tester(shared_session.pool, name))
    assert found in " ".join(text.replace("# ", "").split())
    compile(text, "tester", "exec")


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("paddle.nn.functional.grid_smaple", "Did you mean paddle.nn.functional.grid_sample?"),
        ("paddle.grid_sample", "Did you mean paddle.nn.functional.grid_sample?"),
        ("F.grid_sample", "Did you mean paddle.nn.functional.grid_sample?"),
        ("paddle.nn.layernorm", "Did you mean paddle.nn.LayerNorm?"),
        ("paddle.nn", "neither a function nor a Layer"),
    ],
)
def test_a_wrong_name_of_the_api_writes_nothing(name, advice, new, tmp_path):
    with pytest.raises(UsageError, match=re.escape(advice)):
        new(name)
    assert not list(tmp_path.glob("*.py"))
