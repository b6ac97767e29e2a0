"""Workers that are started ahead, to take a lost one's place."""

import threading
from contextlib import closing
from functools import partial

import pytest

from autoscan import OpConfig, ProgramConfig, TensorConfig, Variant
from autoscan.engine.check.runner import Runner, Timeouts
from autoscan.engine.pool import WorkerPool
from autoscan.engine.standby import Standby
from autoscan.program.check import Check


class Stub:
    def __init__(self, name):
        self.name, self.may_start, self.is_closed = name, threading.Event(), False

    def start(self):
        assert self.may_start.wait(60)

    def close(self):
        self.is_closed = True


def ready(name):
    (stub := Stub(name)).may_start.set()
    return stub


def test_a_loss_is_made_good_without_waiting_for_the_lost_worker():
    first, second = ready("first"), Stub("second")
    with closing(Standby(ready)) as standby:
        assert standby.exchange(first, Stub.start, most=1) is first
        assert standby.exchange(second, Stub.start, most=1).name == 0
        second.may_start.set()
    assert second.is_closed and not first.is_closed


@pytest.mark.parametrize("most", [0, 2])
def test_it_makes_no_more_than_it_may(most):
    made = []
    with closing(Standby(lambda count: made.append(count) or ready(count))) as standby:
        for number in range(20):
            standby.exchange(ready(number), Stub.start, most)
    assert made == list(range(len(made))) and bool(most) <= len(made) <= most


def test_a_start_that_fails_leaves_the_worker_to_its_caller():
    with closing(Standby(ready)) as standby:
        assert standby.exchange(lost := Stub("lost"), lambda worker: 1 / 0, most=0) is lost


def attempt(pair, target, size):
    op = OpConfig("relu", {"X": ["x"]}, {"Out": ["out"]})
    program = ProgramConfig([op], {}, {"x": TensorConfig([size])}, ["out"])
    return Runner(pair, Timeouts(60, 60), program).attempt(Check(target, Variant()))


def test_a_pair_goes_on_in_a_fresh_worker_and_its_clock_charges_the_loss(register):
    target = register("misbehaving", "SegfaultsOnAGpu")
    with closing(WorkerPool(3, 8192)) as pool, pool.pair() as pair:
        run, workers, notes = partial(attempt, pair, target), [], []
        for _ in range(3):
            notes += run(4).verdict.remarks
            workers.append(pair.gpu)
            pair.gpu.warm_up_seconds = 1000
            before = pair.clock()
            assert run(5).failures[0][0].kind == "crash"
            assert pair.clock() - before > 1000
    assert workers[0] is workers[1] is not workers[2]
    assert len(set(notes)) == 3 and all(note.endswith(" 0") for note in notes)
