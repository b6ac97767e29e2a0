"""Who gets the next program under a time budget."""

from support.findings import chain

from autoscan import Variant
from autoscan.engine.results import Result, Verdict
from autoscan.engine.shares import Share
from autoscan.engine.trial import Trial
from autoscan.oracle.failure import Failure
from autoscan.program.check import Check


def result(error):
    failure = error and Failure("error", error, error)
    return Result(Trial(chain("relu")), [Verdict(Check("onednn", Variant()), failure=failure)], cost=1.0)


def programs_given(**errors):
    """Each tester's function gives the error of its nth program."""
    seen, given = set(), dict.fromkeys(errors, 0)
    shares = {name: Share(1.0, seen) for name in errors}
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
