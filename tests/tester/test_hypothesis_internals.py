"""What autoscan takes from inside Hypothesis. tox runs this on the oldest release too, so it needs no Paddle."""

import re
import sys
import types

from hypothesis import event, example, given, note, reproduce_failure, seed, settings
from hypothesis import strategies as st
from support import ROOT
from support.drawing import drawn

from autoscan.tester import hypothesis_internals as internals


def test_tox_pins_the_oldest_release_that_is_declared():
    (oldest,) = re.findall(r"hypothesis>=(\S+)", (ROOT / "setup.cfg").read_text())
    assert f"hypothesis=={oldest}.0" in (ROOT / "tox.ini").read_text()


def test_each_decorator_is_seen():
    decorators = {
        "given": given(x=st.none()),
        "composite": st.composite,
        "example": example(1),
        "reproduce_failure": reproduce_failure("6", b""),
        "settings": settings(max_examples=3),
        "seed": seed(0),
    }
    made = {name: decorate(lambda draw, x=None: draw(x)) for name, decorate in decorators.items() if name != "given"}
    made["given"] = decorators["given"](lambda x: None)
    assert {name: internals.decorators_on(f) for name, f in made.items()} == {name: [name] for name in decorators}
    assert internals.settings_on(made["settings"]).max_examples == 3 and internals.settings_on(made["seed"]) is None
    assert internals.seed_on(made["seed"]) == 0


def test_a_given_test_takes_other_settings_for_a_while():
    seen = []

    @settings(max_examples=2)
    @given(st.integers())
    def collect(number):
        seen.append(number)

    for _ in range(2):
        with internals.overridden(collect, settings(max_examples=5, derandomize=False, database=None), "a seed"):
            collect()
    collect()
    assert len(seen) == 12 and seen[:5] == seen[5:10]


def test_the_stock_profiles_are_told_from_a_users():
    assert internals.is_stock("default") and internals.is_stock("ci") and not internals.is_stock("own")
    stock = settings.get_profile("ci")
    settings.register_profile("ci", stock, max_examples=7)
    try:
        assert not internals.is_stock("ci")
    finally:
        settings.register_profile("ci", stock)


def test_notes_and_events_are_heard_inside_a_draw_and_outside(capsys):
    def sample(draw):
        with internals.listening(remarks := internals.Remarks()):
            note([draw(st.just(1))])
            event("rank", 2)
        return remarks

    assert [sample(lambda _: 1), *drawn(sample, 1)] == [internals.Remarks(["[1]"], {"rank: 2"})] * 2
    assert not capsys.readouterr().out


def test_a_seed_draws_the_same_whatever_is_loaded_and_no_near_copies(tmp_path, monkeypatch):
    def sample(draw):
        return draw(st.lists(st.integers(0, 10**9), min_size=4, max_size=4))

    before = drawn(sample, 100)
    (tmp_path / "constants.py").write_text(f"NUMBERS = {list(range(777_000, 777_050))}")
    monkeypatch.setitem(sys.modules, "constants", module := types.ModuleType("constants"))
    module.__file__ = str(tmp_path / "constants.py")
    assert drawn(sample, 100) == before
    for patch in (internals.without_local_constants(), internals.without_mutations()):
        assert hasattr(patch, "attribute"), "this Hypothesis lacks what is patched"


def test_statistics_are_shown(pytester):
    pytester.makepyfile(
        """
        from autoscan.tester.hypothesis_internals import show_statistics
        def test_it(request): show_statistics(request.node, "the figures")
        """
    )
    pytester.runpytest_subprocess("--hypothesis-show-statistics").stdout.fnmatch_lines(["the figures"])


def test_drawing_goes_on_where_the_internals_are_gone(monkeypatch):
    def sample(draw):
        with internals.listening(internals.Remarks()):
            return draw(st.integers())

    monkeypatch.setattr(internals, "_internal", lambda name: None)
    assert len(drawn(sample, 5)) == 5
