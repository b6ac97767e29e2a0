"""What a timed scan keeps for the next one."""

from itertools import islice

import pytest
from hypothesis import strategies as st

from autoscan import OpTester, TensorConfig
from autoscan import strategies as gen
from autoscan.engine import events
from autoscan.engine.scan import scan
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.testers import TesterSource
from autoscan.engine.trial import Trial


class Ops(OpTester):
    """Each op has a primitive of its own."""

    op_types = ("sin", "sin", "sin", "relu", "softmax")

    def sample_program_config(self, draw):
        x = TensorConfig([2, draw(st.integers(2, 200))])
        return gen.single_op(draw(st.sampled_from(self.op_types)), {"X": x})


@pytest.fixture
def replayed(configure):
    """The op types that a timed scan took from the corpus. It is ended after 25 programs."""

    def run(tester, **given):
        session = configure(target=("onednn",), max_examples=None, max_time=600, variant=("static-plain",), **given)
        scanning = scan(session, [TesterSource(session.selection, "ops", tester)])
        checked = (event.result.trial for event in scanning if isinstance(event, events.ProgramChecked))
        trials = list(islice(checked, 25))
        scanning.close()
        kept = [trial for trial in trials if trial.is_replayed]
        assert trials[: len(kept)] == kept
        return [trial.program.op_types[0] for trial in kept]

    return run


def test_the_next_night_starts_with_the_programs_that_showed_something(replayed):
    assert replayed(Ops(), profile="nightly", seed=1) == []
    kept = replayed(Ops(), profile="nightly", seed=2)
    assert {"relu", "softmax"} <= set(kept) and len(kept) <= 3


def test_a_draw_that_no_longer_shows_anything_new_is_dropped(replayed):
    class OnlySines(Ops):
        op_types = ("sin",) * 5

    replayed(Ops(), profile="nightly", seed=1)
    assert len(replayed(OnlySines(), profile="nightly", seed=2)) >= 2
    assert len(replayed(OnlySines(), profile="nightly", seed=3)) <= 1


def test_a_scan_that_is_meant_to_repeat_has_no_corpus(replayed, tmp_path):
    assert replayed(Ops(), seed=1) == replayed(Ops(), seed=1) == []
    assert not (tmp_path / "findings").exists()


def test_no_program_is_drawn_beyond_the_last_that_is_wanted():
    class Halves(Source):
        name, calls = "halves", 0

        def draw(self, draw):
            self.calls += 1
            return Trial(None, filtered=draw(st.integers(0, 10**6)) % 2 == 1)

    trials = list(drawn_trials(source := Halves(), 0, 150))
    batches = {trial.origin.seed for trial in trials}
    assert sum(not trial.filtered for trial in trials) == 150
    assert source.calls - len(trials) <= len(batches)  # Each but the first begins with one that is left out.
