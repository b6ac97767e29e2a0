import random

import pytest

from autoscan.compat.sources import sampled


class InStep:
    """Hooks that fail unless they are called before the enumeration moves on."""

    def programs(self, count):
        for self.current in range(count):
            yield self.current

    def is_valid(self, program):
        return program % 10 != 0

    def trials(self, program):
        assert program == self.current
        return [program]


def sample(count, cap=None, share=1.0, seed=0):
    hooks = InStep()
    trials = sampled(hooks.programs(count), hooks, random.Random(seed), cap, share)
    return [trial for trial in trials if isinstance(trial, int)]


def test_without_a_cap_every_valid_program_runs():
    assert sample(12) == [1, 2, 3, 4, 5, 6, 7, 8, 9, 11]


def test_a_cap_takes_a_seeded_sample_of_the_whole_enumeration():
    chosen = sample(10_000, cap=40)
    assert len(set(chosen)) == 40
    assert {program // 2500 for program in chosen} == {0, 1, 2, 3}
    assert chosen == sample(10_000, cap=40) != sample(10_000, cap=40, seed=1)


def test_a_share_takes_about_that_many():
    assert 150 < len(sample(1000, share=0.25)) < 300


@pytest.mark.parametrize("cap", [None, 5])
def test_a_share_never_leaves_nothing(cap):
    assert len(sample(20, cap, share=1e-9)) == 1
