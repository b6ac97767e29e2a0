"""Which of its draws a timed scan checks, and how they lean."""

from collections import Counter
from dataclasses import replace
from itertools import combinations, islice

import pytest
from autoscan.programs.learning.waste import Waste
from support.drawing import drawn

from autoscan import OpTester, Variant, catalogue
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


def candidates(tester, count, seed=0):
    return drawn(lambda draw: (tester.sample_program_config(draw), tester.candidate), count, seed)


def checks(drafts, targets=("target",), **came):
    """The programs that are chosen, each with a target. `came` gives a lesson's fields from the two."""
    came = {"was_tested": lambda program, target: True} | came
    for program, candidate in drafts:
        for target, variant in (candidate.choose(targets, lambda target: [Variant()]) or {}).items():
            candidate.observe([Lesson(target, variant, **{name: of(program, target) for name, of in came.items()})])
            yield program, target


def picked(drafts, *targets, **came):
    return [program for program, _ in checks(drafts, targets or ["target"], **came)]


def pairs_of_forms(programs):
    def forms(program):
        attrs, (x,) = program.ops[0].attrs, program.inputs.values()
        named = ("pooling_type", "ceil_mode", "adaptive", "global_pooling", "data_format", "padding_algorithm")
        return [*((name, attrs[name]) for name in named), len(attrs["paddings"]), x.dtype.name, x.size == 1]

    return {pair for program in programs for pair in combinations(enumerate(forms(program)), 2)}


@pytest.mark.parametrize("seed", range(3))
def test_picked_programs_cover_more_forms_than_as_many_first_ones(timed, seed):
    drafts = candidates(timed("pool2d", is_timed=False), 160, seed)
    chosen = picked(drafts)
    assert 8 < len(chosen) < 40
    assert len(pairs_of_forms(chosen)) > len(pairs_of_forms(program for program, _ in drafts[: len(chosen)]))


def test_a_form_that_a_target_always_refuses_is_soon_left_alone(timed):
    def is_first(program, target=None):
        return program.ops[0].attrs["data_format"] == "NCHW"

    taken, refused = (picked(candidates(timed("pool2d"), 600), **came)[16:] for came in ({}, {"was_tested": is_first}))
    assert sum(map(is_first, refused)) / len(refused) > 0.85 > sum(map(is_first, taken)) / len(taken)


def test_a_trait_that_only_keeps_bad_company_is_cleared():
    waste = Waste()
    for _ in range(20):
        waste.observe({"guilty", "friend"}, is_wasted=True)
        waste.observe({"guilty"}, is_wasted=True)
        waste.observe({"other"}, is_wasted=False)
    waste.observe({"friend"}, is_wasted=False)
    assert waste.odds({"guilty"}) < 0.2 and waste.odds({"friend"}) > 0.6


def test_a_fault_that_one_tester_has_met_is_avoided_by_another(shared_session):
    rule = next(rule for rule in catalogue.known_faults() if rule.name == "onednn_transpose_negative_axis")

    def meets(program, target=None):
        return (rule,) * (min(program.ops[0].attrs["axis"], default=0) < 0)

    def share_that_meets(is_told):
        testers = catalogue.testers()
        first, second = (testers[name].with_versions(shared_session.machine.versions) for name in ("transpose2",) * 2)
        second = type(second)("transpose2").with_versions(first.versions)
        second.experience = first.experience
        picked(candidates(first, 200), "onednn", faults=meets if is_told else lambda program, target: ())
        chosen = picked(candidates(second, 400, seed=1), "onednn", faults=meets if is_told else lambda *_: ())
        return sum(map(len, map(meets, chosen))) / len(chosen)

    assert share_that_meets(True) < share_that_meets(False) / 2


def test_a_target_that_never_takes_part_gets_few_of_the_programs(timed):
    made = checks(candidates(timed("relu"), 300), ["busy", "idle"], was_tested=lambda _, target: target == "busy")
    asked = Counter(target for _, target in made)
    assert asked["busy"] > 2 * asked["idle"] > 0


def test_a_target_whose_pass_has_yet_to_change_a_program_gets_more_of_them(timed):
    drafts = [(p, own._replace(draft=replace(own.draft, aim="fuse"))) for p, own in candidates(timed("pool2d"), 150)]
    made = checks(drafts, ["waiting", "fused"], passes=lambda _, target: {"fuse_pass": target == "fused"})
    asked = Counter(target for _, target in made)
    assert asked["waiting"] > 2 * asked["fused"] > 0


def test_a_timed_scan_checks_one_variant_of_the_catalogues_programs_and_a_users_tester_in_full(configure):
    def variants(tester):
        session = configure(target=("onednn",), max_examples=None, max_time=600, variant=("plain",))
        scanning = scan(session, [TesterSource(session.selection, "tester", tester)])
        results = list(islice((e.result for e in scanning if isinstance(e, events.ProgramChecked)), 16))
        scanning.close()
        return {tuple(verdict.check.variant.dynamic_shape for verdict in result.verdicts) for result in results}

    class Own(OpTester):
        def sample_program_config(self, draw):
            return gen.single_op("relu", {"X": draw(gen.tensors())})

    assert variants(catalogue.testers()["relu"]) == {(False,), (True,)}
    assert variants(Own()) == {(False, True)}


def test_an_op_with_many_forms_earns_more_time_than_one_with_few(timed):
    testers = [timed(name) for name in ("sin", "slice")]
    for tester in testers:
        assert picked(candidates(tester, 60))
    assert testers[1].time_share() > 2 * testers[0].time_share()


def test_learning_changes_no_draw(timed):
    taught = timed("graphs")
    assert picked(candidates(taught, 10), passes=lambda program, target: {"conv_bn_fuse_pass": False})
    after, fresh = (drawn(tester.sample_program_config, 20) for tester in (taught, timed("graphs")))
    assert [program.fingerprint() for program in after] == [program.fingerprint() for program in fresh]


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
