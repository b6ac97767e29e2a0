"""Who gets the next program under a time budget."""

import re
from concurrent.futures import Future

import pytest
from support.findings import chain

from autoscan import Variant
from autoscan.engine.results import Result, Verdict
from autoscan.engine.scan import _has_time_to_choose
from autoscan.engine.shares import Share
from autoscan.engine.trial import Task, Trial
from autoscan.oracle.failure import Failure
from autoscan.program.check import Check


def result(shown, cost=1.0):
    """An error's text, or a set of kernels."""
    seen = {"kernels": shown} if isinstance(shown, set) else {"failure": shown and Failure("error", shown, shown)}
    return Result(Trial(chain("relu")), [Verdict(Check("onednn", Variant()), **seen)], cost=cost)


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


def test_a_tester_does_not_pay_for_what_its_first_program_had_to_load():
    cold, warm = (Share(lambda: 1.0, {}) for _ in range(2))
    for share, first in ((cold, 20.0), (warm, 0.1)):
        for cost in (first, 0.1, 0.1):
            share.count(result(None, cost))
    assert cold.load(0) == warm.load(0)
    cold.count(result(None, 20.0))
    assert cold.load(0)[0] > 20


def test_programs_that_get_no_check_still_use_up_a_share():
    idle, busy = (Share(lambda: 1.0, {}) for _ in range(2))
    for _ in range(100):
        idle.count(result(None, 0.0))
    busy.count(result(None, 0.1))
    assert idle.load(0) > busy.load(0)


@pytest.mark.parametrize(
    ("pairs", "queued", "cost", "chooses"),
    [(2, 0, 0.02, True), (14, 40, 0.1, False), (14, 100, 0.1, True), (14, 0, 2.0, True)],
)
def test_many_workers_wait_for_a_choice_only_among_slow_programs(pairs, queued, cost, chooses):
    share, done = Share(lambda: 1.0, {}), [Future() for _ in range(100)]
    for future in done:
        future.set_result(None)
        share.count(result(None, cost))
    assert _has_time_to_choose(share, {*done, *(Future() for _ in range(queued))}, pairs) == chooses


def test_onednn_tells_its_primitives_with_their_implementations(configure):
    session = configure()
    trial = Trial(chain("relu"), [Task(Check(target, Variant())) for target in ("onednn", "passes")])
    with_onednn, without = session.examiner.examine("tester", trial).verdicts
    assert any(re.fullmatch(r"eltwise,\w+:\w+", kernel) for kernel in with_onednn.kernels) and not without.kernels
