"""The tester: it grows a Script as `graphs` grows a sketch, and hands it to `gen.traced`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from hypothesis import note
from hypothesis.strategies import DrawFn

from autoscan.program.config import ProgramConfig
from autoscan.program.traced import TracedProgram
from autoscan.strategies import traced

from ..fusions import Pattern
from ..graphs import Graphs, draft_of
from ..recipe import Recipe
from ..sketch import Value
from .control_flow import branch, branch_of, loop
from .patterns import PATTERNS
from .script import Script, step
from .spellings import SPELLINGS

_RANKS = (2, 4, 3, 4, 1)


@step
def _pattern_in_a_branch(g: Script, x: Value) -> Value:
    return branch_of(g, x, g.choice([pattern for pattern in PATTERNS if x.rank in pattern.ranks]).steps)


class Layers(Graphs):
    paddle = ">=3"
    targets = ("pir", "pir-onednn")
    corners = ()
    patterns = (
        *PATTERNS,
        *[Pattern("inplace", _RANKS, [flow]) for flow in (branch, loop)] * 4,
        *[Pattern("inplace", (4, 2, 3), [_pattern_in_a_branch])] * 3,
    )

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        super().__init__({op_type: recipe for op_type, recipe in recipes.items() if op_type in SPELLINGS})

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        g = Script(draw, self._recipes, SPELLINGS)
        outputs, pattern = self.grow(g)
        network, feeds = g.network(outputs)
        self.propose(draft_of(g.program(outputs), g, pattern))
        note(network.source)
        program = traced(network, weights=None, **feeds)
        assert isinstance(program, TracedProgram)
        return TracedProgram(replace(program.call, is_pruned=g.is_pruned, is_generated=True))

    def time_share(self) -> float:
        return 80.0
