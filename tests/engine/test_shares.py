"""Who gets the next program under a time budget."""

import re

from support.findings import chain

from autoscan import Variant
from autoscan.engine.results import Result, Verdict
from autoscan.engine.shares import Share
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.failure import Failure
from autoscan.program.check import Check


def result(shown):
    """An error's text, or a set of kernels."""
    seen = {"kernels": shown} if isinstance(shown, set) else {"failure": shown and Failure("error", shown, shown)}
    return Result(Trial(chain("relu")), [Verdict(Check("onednn", Variant()), **seen)], cost=1.0)


def programs_given(**errors):
    """Each tester's function gives what its nth program shows."""
    seen, given = {}, dict.fromkeys(errors, 0)
    shares = {name: Share(lambda: 1.0, seen) for name in errors}
    for _ in range(300):
        name = min(shares, key=lambda name: shares[name].load(0))
        shares[name].count(result(errors[name](given[name])))
        given[name] += 1
    return given


def test_time_goes_to_the_tester_that_keeps_showing_new_faults():
    given = programs_given(rich=lambda n: None if n % 10 else f"fault {n}", same=lambda n: "one", clean=lambda n: None)
    assert given["rich"] > 5 * given["clean"] > 0 and abs(given["same"] - given["clean"]) <= 1


def test_a_fault_counts_for_the_first_tester_to_show_it():
    given = programs_given(first=lambda n: f"fault {n}", follower=lambda n: f"fault {n}", clean=lambda n: None)
    assert abs(given["follower"] - given["clean"]) <= 1


def test_a_new_kernel_earns_time_but_less_than_a_new_fault():
    given = programs_given(
        faults=lambda n: f"fault {n // 10}" if n % 10 == 0 else None,
        kernels=lambda n: {f"kernel {n}"} if n % 10 == 0 else None,
        same=lambda n: {"one kernel"},
    )
    assert given["faults"] > given["kernels"] > given["same"]


def test_onednn_tells_its_primitives_with_their_implementations(configure):
    session = configure()
    trial = Trial(chain("relu"), [Task(Check(target, Variant())) for target in ("onednn", "passes")])
    with_onednn, without = session.examiner.examine("tester", trial).verdicts
    assert any(re.fullmatch(r"eltwise,\w+:\w+", kernel) for kernel in with_onednn.kernels) and not without.kernels
