"""Which of its draws a timed scan checks, and how they lean."""

from itertools import combinations

import pytest
from support.drawing import drawn

from autoscan import catalogue
from autoscan.paddle.reference import run_plainly
from autoscan.workers.worker import WorkerLost


@pytest.fixture
def timed(shared_session):
    def make(name, is_timed=True):
        tester = catalogue.testers()[name].with_versions(shared_session.machine.versions)
        tester.is_timed = is_timed
        return tester

    return make


def pairs_of_forms(programs):
    def forms(program):
        attrs, (x,) = program.ops[0].attrs, program.inputs.values()
        named = ("pooling_type", "ceil_mode", "adaptive", "global_pooling", "data_format", "padding_algorithm")
        return [*((name, attrs[name]) for name in named), len(attrs["paddings"]), x.dtype.name, x.size == 1]

    return {pair for program in programs for pair in combinations(enumerate(forms(program)), 2)}


@pytest.mark.parametrize("seed", range(3))
def test_picked_programs_cover_more_forms_than_as_many_first_ones(timed, seed):
    tester = timed("pool2d", is_timed=False)
    programs = drawn(tester.sample_program_config, 160, seed)
    picked = list(filter(tester.is_worth_the_time, programs))
    assert 8 < len(picked) < 40
    assert len(pairs_of_forms(picked)) > len(pairs_of_forms(programs[: len(picked)]))


def test_an_op_with_many_forms_earns_more_time_than_one_with_few(timed):
    testers = [timed(name) for name in ("sin", "slice")]
    for tester in testers:
        assert any(list(map(tester.is_worth_the_time, drawn(tester.sample_program_config, 60))))
    assert testers[1].time_share() > 3 * testers[0].time_share()


def test_only_a_timed_scan_leans_toward_small_sizes(timed):
    def tiny(is_timed):
        programs = drawn(timed("relu", is_timed).sample_program_config, 150)
        shapes = [x.shape for program in programs for x in program.inputs.values() if len(x.shape) > 2]
        return sum(max(shape) <= 2 for shape in shapes) / len(shapes)

    assert tiny(True) > 0.25 > tiny(False)


def test_graphs_that_lean_are_as_valid_as_the_others(timed, shared_session):
    programs, ran = drawn(timed("graphs").sample_program_config, 120), 0
    for program in programs:
        try:
            ran += shared_session.pool.call(run_plainly, [program]) != [None]
        except WorkerLost:  # Plain Paddle has crashes of its own, which a scan reports.
            continue
    assert ran >= 0.95 * len(programs)
