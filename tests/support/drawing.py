"""Drawing a tester's programs as a scan would, without checking them."""

from autoscan.engine.sources.base import Source
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.trial import Trial


def drawn(sample, count, seed=0):
    """`sample` takes Hypothesis's draw function, and gives a program or anything else."""

    class Samples(Source):
        name = "samples"

        def draw(self, draw):
            return Trial(sample(draw))

    return [trial.program for trial in drawn_trials(Samples(), seed, count)]
