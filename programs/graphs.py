"""Programs of several ops: the patterns that passes fuse, near misses of them, and free chains of recipes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hypothesis.strategies import DrawFn

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Variant

from .activations import cast
from .exporters import GRAPH_FORMS, exported, with_layer_used_twice, with_op_repeated, with_unread_input
from .fusions import Graph, Pattern, with_rank
from .learning.tester import GuidedTester
from .learning.traits import Draft
from .patterns import PATTERNS
from .patterns.converter_corners import CONVERTER_CORNERS
from .patterns.networks import network
from .patterns.pass_corners import PASS_CORNERS
from .recipe import Recipe
from .sketch import MOST_ELEMENTS, Value

#: No step starts once there are this many ops, or from a larger tensor than this.
_MOST_OPS, _MOST_ELEMENTS = 8, 2048
#: Under `nightly`, one program in this many is a whole network.
_NETWORKS = 25
_CHAINED_DTYPES = ("float32", "int32", "int64", "bool")


class Graphs(GuidedTester):
    __test__ = False
    takes_every_setting = True
    patterns: Sequence[Pattern] = PATTERNS
    #: The further patterns of a timed scan.
    corners: Sequence[Pattern] = (*PASS_CORNERS, *CONVERTER_CORNERS)

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes = recipes

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        g = Graph(draw, self._recipes, self.is_timed)
        if self.profile == "nightly" and g.integer(0, _NETWORKS - 1) == _NETWORKS - 1:
            outputs, pattern = [network(g)], None
        else:
            g.draw_scale()
            outputs, pattern = self.grow(g)
        program = exported(g, g.program(outputs), GRAPH_FORMS)
        if g.at_corner():  # What a pass most often overlooks is that a tensor has a second use.
            program = g.choice([with_layer_used_twice, with_op_repeated] * 3 + [with_unread_input])(g, program)
        self.propose(draft_of(program, g, pattern))
        return program

    def grow(self, g: Graph) -> tuple[list[Value], Pattern | None]:
        """Fills an empty sketch. Gives what to fetch, and its first pattern."""
        for recipe in self._recipes.values():
            recipe.versions = self.versions
        used, followers = [], [pattern for pattern in self.patterns if not pattern.start]
        pattern = _draw_pattern(g, [*self.patterns, *(self.corners if self.is_timed else ())], free=1)
        if pattern and pattern.start:
            ends, used, pattern = [_follow(g, pattern, pattern.start(g))], [pattern], None
        else:
            x = g.enlarged(g.feed(g.shape(g.choice(pattern.ranks if pattern else (2, 3, 4, 4, 1)), 5)))
            # Some passes leave a feed alone, and oneDNN may hand on a tensor in a layout of its own.
            ends = _any_op(g, x) if g.rarely() else [x]
        goes_on = not used or g.rarely()
        while goes_on and (sources := [value for value in ends if _can_go_on(g, value)]):
            branches = [value for value in g.made if _can_go_on(g, value)]
            x = g.choice(branches) if len(g.ops) > 1 and g.rarely() else sources[-1]
            ends += [_follow(g, pattern, x)] if pattern else _any_op(g, x)
            used += [pattern] if pattern else []
            if len(g.ops) >= _MOST_OPS or (len(g.ops) > 1 and g.integer(0, 4) < (3 if used else 2)):
                break
            if used and g.at_corner(3):  # Each further op may hide what the pattern does.
                break
            pattern = _draw_pattern(g, followers, free=2) if len(g.ops) < _MOST_OPS - 2 else None
        return _outputs(g, ends), next(iter(used), None)

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        return "any"

    def time_share(self) -> float:
        """On the CPU a graph costs two checks of one op. On a GPU it costs ten, and would crowd them out."""
        return 80.0 if self.is_on_gpu else 700.0


def draft_of(program: ProgramConfig, g: Graph, first: Pattern | None) -> Draft:
    """A program competes with those that begin with the same pattern."""
    return Draft(program, g.layouts, id(first), first.aim if first else None)


def _draw_pattern(g: Graph, patterns: Sequence[Pattern], free: int) -> Pattern | None:
    """A pattern, except `free` times in four."""
    return g.choice(patterns) if g.integer(0, 3) < 4 - free else None


def _can_go_on(g: Graph, x: Value) -> bool:
    most = MOST_ELEMENTS if g.is_large else _MOST_ELEMENTS
    return 0 < x.size <= most and x.rank <= 5 and x.dtype in _CHAINED_DTYPES and x not in g.sequences


def _any_op(g: Graph, x: Value) -> list[Value]:
    """Each family is as likely as the next, so that fifty activations do not crowd out one convolution."""
    families: dict[type, list[str]] = {}
    for op_type, recipe in g.recipes.items():
        if recipe.takes(x) and (recipe.grows or not g.is_large):
            families.setdefault(type(recipe), []).append(op_type)
    return g.use(g.choice(g.choice([types for types in families.values() for _ in range(1 + len(types) // 6)])), x)


def _follow(g: Graph, pattern: Pattern, x: Value) -> Value:
    x = x if x.dtype == "float32" else cast(g, x, "float32")
    x = x if pattern.start or x.rank in pattern.ranks else with_rank(g, x, pattern.ranks[0])
    for place, step in enumerate(pattern.steps):
        # The last steps of a chain are worth leaving out, since a pass may fuse only the first.
        if x.dtype != "float32" or not x.size or (place > 1 and g.rarely()):
            break
        x = step(g, x)
    return x


def _outputs(g: Graph, ends: list[Value]) -> list[Value]:
    """What no op reads, and sometimes an intermediate too, which a pass must then not fuse away."""
    read = {name for op in g.ops for name in op.input_names}
    computed = [value for value in dict.fromkeys([*g.made, *ends]) if value.name not in g.inputs]
    inner = [value for value in computed if value.name in read]
    fetched = g.some(inner, 1, 2) if inner and (g.integer(0, 3) == 3 or g.at_corner()) else []
    return [value for value in computed if value.name not in read] + fetched
