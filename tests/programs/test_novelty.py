"""Which of its draws a timed scan checks, and how they lean."""

from collections import Counter
from itertools import combinations, islice

import pytest
from support.drawing import drawn

from autoscan import OpTester, catalogue
from autoscan import strategies as gen
from autoscan.engine import events
from autoscan.engine.scan import scan
from autoscan.engine.sources.testers import TesterSource
from autoscan.paddle.reference import run_plainly
from autoscan.tester.steered import Lesson
from autoscan.workers.worker import WorkerLost


@pytest.fixture
def timed(shared_session):
    def make(name, is_timed=True):
        tester = catalogue.testers()[name].with_versions(shared_session.machine.versions)
        tester.is_timed = is_timed
        return tester

    return make


def picked(tester, programs, is_tested=lambda program: True):
    """Those that it checks on one target, where the others' checks are wasted."""
    for program in programs:
        if tester.targets_worth_the_time(program, ["target"]):
            tester.observe(program, {"target": Lesson(is_tested(program), {})})
            yield program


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
    chosen = list(picked(tester, programs))
    assert 8 < len(chosen) < 40
    assert len(pairs_of_forms(chosen)) > len(pairs_of_forms(programs[: len(chosen)]))


def test_a_form_that_a_target_always_refuses_is_soon_left_alone(timed):
    def is_first(program):
        return program.ops[0].attrs["data_format"] == "NCHW"

    programs = drawn(timed("pool2d").sample_program_config, 400)
    taken, refused = (list(picked(timed("pool2d"), programs, *rule))[8:] for rule in ([], [is_first]))
    assert sum(map(is_first, refused)) / len(refused) > 0.9 > sum(map(is_first, taken)) / len(taken)


def test_a_target_that_never_takes_part_gets_few_of_the_programs(timed):
    tester, asked = timed("relu"), Counter()
    for program in drawn(tester.sample_program_config, 300):
        targets = tester.targets_worth_the_time(program, ["busy", "idle"])
        tester.observe(program, {target: Lesson(target == "busy", {}) for target in targets})
        asked.update(targets)
    assert asked["busy"] > 2 * asked["idle"] > 0


def test_a_timed_scan_checks_each_variant_in_turn_and_a_users_tester_in_full(configure):
    def variants(tester):
        session = configure(target=("onednn",), max_examples=None, max_time=600, variant=("plain",))
        scanning = scan(session, [TesterSource(session.selection, "tester", tester)])
        results = list(islice((e.result for e in scanning if isinstance(e, events.ProgramChecked)), 6))
        scanning.close()
        return [[verdict.check.variant.dynamic_shape for verdict in result.verdicts] for result in results]

    class Own(OpTester):
        def sample_program_config(self, draw):
            return gen.single_op("relu", {"X": draw(gen.tensors())})

    assert variants(catalogue.testers()["relu"]) == [[False, True]] * 2 + [[True], [False]] * 2
    assert variants(Own()) == [[False, True]] * 6


def test_an_op_with_many_forms_earns_more_time_than_one_with_few(timed):
    testers = [timed(name) for name in ("sin", "slice")]
    for tester in testers:
        assert list(picked(tester, drawn(tester.sample_program_config, 60)))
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
