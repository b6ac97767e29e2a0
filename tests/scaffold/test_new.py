import pytest

from autoscan.cli.new import write_tester
from autoscan.errors import UsageError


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
