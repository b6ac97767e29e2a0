"""Programs of several ops: the patterns that passes fuse, near misses of them, and free chains of recipes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from hypothesis.strategies import DrawFn

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import Variant
from autoscan.tester.steered import Lesson, SteeredTester

from .activations import cast
from .exporters import GRAPH_FORMS, exported
from .fusions import Graph, Pattern, with_rank
from .novelty import Novelty, Waste
from .patterns import PATTERNS
from .patterns.networks import network
from .recipe import Recipe
from .sketch import MOST_ELEMENTS, Value
from .traits import traits_of

#: No step starts once there are this many ops, or from a larger tensor than this.
_MOST_OPS, _MOST_ELEMENTS = 8, 2048
#: Under `nightly`, one program in this many is a whole network.
_NETWORKS = 25
#: Near misses test a pass too, so one that stays unfused counts only this much against its traits.
_NEAR_MISSES = 0.5
_CHAINED_DTYPES = ("float32", "int32", "int64", "bool")


class Graphs(SteeredTester):
    __test__ = False
    takes_every_setting = True
    patterns: Sequence[Pattern] = PATTERNS

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes = recipes
        self._hidden, self._unfused = Waste(), defaultdict[str | None, Waste](Waste)
        self._novelty: defaultdict[str | None, Novelty] = defaultdict(Novelty)
        #: The aim of each program's first pattern.
        self._aims: WeakKeyDictionary[ProgramConfig, str | None] = WeakKeyDictionary()

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        g = Graph(draw, self._recipes, self.is_timed)
        if self.profile == "nightly" and g.integer(0, _NETWORKS - 1) == _NETWORKS - 1:
            return exported(g, g.program([network(g)]), GRAPH_FORMS)
        g.draw_scale()
        outputs, aims = self.grow(g)
        program = exported(g, g.program(outputs), GRAPH_FORMS)
        self._aims[program] = next(iter(aims), None)
        return program

    def grow(self, g: Graph) -> tuple[list[Value], list[str]]:
        """Fills an empty sketch. Gives what to fetch, and the aims of its patterns."""
        for recipe in self._recipes.values():
            recipe.versions = self.versions
        aims, followers = [], [pattern for pattern in self.patterns if not pattern.start]
        pattern = _draw_pattern(g, self.patterns, free=1)
        if pattern and pattern.start:
            ends, aims, pattern = [_follow(g, pattern, pattern.start(g))], [pattern.aim], None
        else:
            x = g.enlarged(g.feed(g.shape(g.choice(pattern.ranks if pattern else (2, 3, 4, 4, 1)), 5)))
            # Some passes leave a feed alone, and oneDNN may hand on a tensor in a layout of its own.
            ends = _any_op(g, x) if g.rarely() else [x]
        goes_on = not aims or g.rarely()
        while goes_on and (sources := [value for value in ends if _can_go_on(g, value)]):
            branches = [value for value in g.made if _can_go_on(g, value)]
            x = g.choice(branches) if len(g.ops) > 1 and g.rarely() else sources[-1]
            ends += [_follow(g, pattern, x)] if pattern else _any_op(g, x)
            aims += [pattern.aim] if pattern else []
            if len(g.ops) >= _MOST_OPS or (len(g.ops) > 1 and g.integer(0, 4) < (3 if aims else 2)):
                break
            pattern = _draw_pattern(g, followers, free=2) if len(g.ops) < _MOST_OPS - 2 else None
        return _outputs(g, ends), aims

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        return "any"

    def observe(self, program: ProgramConfig, lessons: Mapping[str, Lesson]) -> None:
        aim, traits = self._aims.get(program), traits_of(program)
        self._hidden.observe(traits, {target: lesson.was_tested for target, lesson in lessons.items()})
        fused = {target: _has_fused(lesson, aim) for target, lesson in lessons.items() if lesson.was_tested}
        self._unfused[aim].observe(traits, fused)
        self._novelty[aim].observe(traits, fused)

    def targets_worth_the_time(self, program: ProgramConfig, targets: Sequence[str]) -> Sequence[str]:
        """A program competes with those that begin with the same pattern."""
        aim, traits = self._aims.get(program), traits_of(program)
        odds = self._hidden.odds(traits, targets) * self._unfused[aim].odds(traits, targets) ** _NEAR_MISSES
        return self._novelty[aim].targets_for(traits, targets, odds)

    def time_share(self) -> float:
        """On a GPU a graph costs ten times as much as one op, and on the CPU about twice."""
        return 160.0 if self.is_on_gpu else 800.0


def _has_fused(lesson: Lesson, aim: str | None) -> bool:
    """True too where the target has no such pass."""
    return any([changed for name, changed in lesson.passes.items() if aim and re.search(aim, name)] or [True])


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
    fetched = g.some(inner, 1, 2) if inner and g.integer(0, 3) == 3 else []
    return [value for value in computed if value.name not in read] + fetched
