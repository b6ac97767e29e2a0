import subprocess
import sys
from importlib import metadata
from pathlib import Path

import pytest
from support import ROOT

import autoscan
from autoscan import catalogue
from autoscan.cli import main, make_parser
from autoscan.targets.registry import target_names


def refusal(done):
    """The one line that bad input earns."""
    assert (done.status, done.out, done.report) == (2, "", None)
    (line,) = done.err.splitlines()
    return line


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "required: COMMAND"),
        (["scna"], "invalid choice: 'scna'"),
        (["scan", "conv2"], "unknown op 'conv2'. Did you mean conv2d"),
        (["scan", "gone.py"], "there is no file gone.py"),
        (["scan", "gelu", "--target", "onedn"], "unknown target 'onedn'. Did you mean onednn"),
        (["scan", "gelu", "--examples", "3"], "unrecognized arguments: --examples"),
        (["scan", "gelu", "--max-examples", "0"], "--max-examples: expected a whole number above 0, not '0'"),
        (["scan", "gelu", "--timeout", "nan"], "--timeout: expected a number above 0"),
        (["scan", "gelu", "--variant", "fp8"], "unknown variant 'fp8'"),
        (["replay", "gone.json"], "gone.json: cannot read it: No such file"),
        (["replay", "."], "holds no case file"),
        (["model", "gone"], "there is no model at gone"),
        (["model", "m", "--shape", "x=-1,3"], "--shape: expected sizes above 0"),
        (["model", "m", "--range", "1,3"], "--range: expected two shapes"),
        (["model", "m", "--tolerance", "0.1"], "--tolerance: expected two numbers"),
        (["list", "conv2"], "Did you mean conv2d"),
    ],
)
def test_bad_usage_gets_one_line_that_names_the_cause(arguments, cause, cli):
    assert cause in refusal(cli(*arguments))


def test_an_unreadable_case_is_refused_with_its_place(cli, tmp_path):
    (tmp_path / "cut.json").write_text('{"format": 1,\n "program": {"ops": [')
    line = refusal(cli("replay", "cut.json"))
    assert line == "autoscan: cut.json: line 2, column 22: not JSON (Expecting value). The file looks cut short."


def test_a_damaged_model_is_refused(cli, tmp_path):
    (tmp_path / "m.pdmodel").write_bytes(b"\n\xff\x01")
    assert "m.pdmodel: its 3 bytes are not a whole Paddle program" in refusal(cli("model", "m", "--workers", "1"))


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("class TestIt(:\n", "mine.py, line 1: invalid syntax"),
        ("\nimport gone\n", "raised ModuleNotFoundError: No module named 'gone'"),
        ("import sys\nsys.exit(0)\n", "mine.py does not load: it calls sys.exit"),
        ("", "mine.py defines no subclass of OpTester"),
    ],
)
def test_a_tester_file_that_does_not_load_is_refused(source, cause, cli, tmp_path):
    (tmp_path / "mine.py").write_text(source)
    assert cause in refusal(cli("scan", "mine.py"))


def test_a_tester_that_raises_is_named_with_its_line(cli, tmp_path):
    (tmp_path / "mine.py").write_text(
        "from autoscan import OpTester\n"
        "class TestIt(OpTester):\n"
        "    def sample_program_config(self, draw):\n"
        "        return {}['shape']\n"
    )
    done = cli("scan", "mine.py", "--target", "onednn", "--workers", "1")
    assert done.status == 2
    assert f"sample_program_config raised KeyError: 'shape' ({tmp_path / 'mine.py'}, line 4)" in done.out
    assert "Traceback" not in done.out + done.err


def test_a_target_that_the_wheel_lacks_says_what_to_install(cli, shared_session):
    target, extra = ("tensorrt-plan", "gpu") if shared_session.machine.paddle3 else ("pir", "cpu")
    line = refusal(cli("scan", "gelu", "--target", target, "--workers", "1"))
    assert f"target {target} cannot run here" in line
    assert f".[{extra}]" in line


def test_both_wheels_at_once_are_refused(cli, tmp_path, monkeypatch):
    for name in ("paddlepaddle", "paddlepaddle_gpu"):
        (tmp_path / f"{name}-1.0.dist-info").mkdir()
        (tmp_path / f"{name}-1.0.dist-info" / "METADATA").write_text(f"Name: {name}\nVersion: 1.0\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert "pip uninstall -y paddlepaddle paddlepaddle-gpu" in refusal(cli("scan", "gelu"))


def test_a_missing_wheel_is_refused(tmp_path):
    packages = tmp_path / "packages"
    packages.mkdir()
    for entry in Path(pytest.__file__).parents[1].iterdir():
        if not entry.name.startswith(("paddle", "autoscan")):
            (packages / entry.name).symlink_to(entry)
    (packages / "autoscan").symlink_to(Path(autoscan.__file__).parent)
    command = [sys.executable, "-S", "-m", "autoscan", "scan", "gelu"]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": str(packages)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert 'Paddle is not installed. In autoscan\'s folder, run `pip install ".[gpu]"`' in done.stderr


def test_the_list_names_everything_in_a_few_screens(cli):
    done = cli("list")
    lines = done.out.splitlines()
    assert done.status == 0
    assert set(done.out.split()) >= {*catalogue.testers(), *target_names()}
    assert "prelu: TRT_NOT_SUPPORT" in done.out
    assert len(lines) < 200
    assert max(map(len, lines)) <= 110


def test_the_list_describes_the_faults_of_an_op_or_a_target(cli):
    fault, *others = catalogue.known_faults()
    for name in (fault.name, fault.op_types[0], fault.targets[0]):
        assert fault.note in " ".join(cli("list", name).out.split())
    assert not any(f" {other.name}:" in cli("list", fault.name).out for other in others[:3])


def test_the_manual_has_every_command_and_option():
    manual = (ROOT / "docs" / "command-line.md").read_text()
    (commands,) = (action.choices for action in make_parser()._actions if action.dest == "command")
    for name, parser in commands.items():
        flags = [flag for action in parser._actions if action.dest != "help" for flag in action.option_strings]
        assert [word for word in (f"autoscan {name}", *flags) if f"`{word}" not in manual] == []


def test_the_version_is_shown(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"autoscan {metadata.version('paddle-autoscan')}\n"
