"""An option that takes a list may be repeated, and nothing typed is dropped."""

import pytest

from autoscan.cli import make_parser
from autoscan.options import given_options


@pytest.mark.parametrize("flag", ["target", "variant", "disable-ops"])
def test_on_the_command_line(flag):
    arguments = make_parser().parse_args(["scan", f"--{flag}", "a,b", f"--{flag}=c,a"])
    assert given_options(arguments)[flag.replace("-", "_")] == ("a", "b", "c")


def test_under_pytest(pytester):
    pytester.makepyfile("def test_it(pytestconfig): assert pytestconfig.option.autoscan_target == ('onednn', 'passes')")
    pytester.runpytest_subprocess("--autoscan-target=onednn", "--autoscan-target=passes").assert_outcomes(passed=1)
