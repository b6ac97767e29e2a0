"""Programs of several ops: the patterns that passes fuse, near misses of them, and free chains of recipes."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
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
from .novelty import Novelty
from .patterns import PATTERNS
from .patterns.networks import network
from .recipe import Recipe
from .sketch import MOST_ELEMENTS, Value

#: No step starts once there are this many ops, or from a larger tensor than this.
_MOST_OPS, _MOST_ELEMENTS = 8, 2048
#: Under `nightly`, one program in this many is a whole network.
_NETWORKS = 25
_CHAINED_DTYPES = ("float32", "int32", "int64", "bool")


class PassAims:
    """Spends a time budget on the passes that have seldom changed a program.

    It only picks among programs that are already drawn, so a seed gives the same draws whatever it has seen.
    """

    #: A pass is behind until it has changed this many programs, or has let this many that aim at it go by.
    ENOUGH, HOPELESS = 5, 60
    #: While one is behind, one in this many of the other programs is checked.
    OTHERS = 3

    def __init__(self, patterns: Sequence[Pattern] = PATTERNS) -> None:
        self._every_aim = [pattern.aim for pattern in patterns]
        self._changed: Counter[str] = Counter()
        self._tried: Counter[str] = Counter()
        self._passed_over = 0

    def observe(self, aims: list[str], passes: Mapping[str, bool]) -> None:
        self._changed.update({name: int(changed) for name, changed in passes.items()})
        self._tried.update(name for name in passes if _is_aimed_at(name, aims))

    def wants(self, aims: list[str]) -> bool:
        behind = [
            name
            for name, changed in self._changed.items()
            if changed < self.ENOUGH and self._tried[name] < self.HOPELESS and _is_aimed_at(name, self._every_aim)
        ]
        if not behind or any(_is_aimed_at(name, aims) for name in behind):
            return True
        self._passed_over += 1
        return self._passed_over % self.OTHERS == 0


def _is_aimed_at(pass_name: str, aims: list[str]) -> bool:
    return bool(aims and re.search("|".join(aims), pass_name))


class Graphs(SteeredTester):
    __test__ = False
    takes_every_setting = True
    patterns: Sequence[Pattern] = PATTERNS

    def __init__(self, recipes: Mapping[str, Recipe]) -> None:
        self._recipes = recipes
        self._pass_aims = PassAims(self.patterns)
        self._novelty: defaultdict[str | None, Novelty] = defaultdict(Novelty)
        self._aims: WeakKeyDictionary[ProgramConfig, list[str]] = WeakKeyDictionary()

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        g = Graph(draw, self._recipes, self.is_timed)
        if self.profile == "nightly" and g.integer(0, _NETWORKS - 1) == _NETWORKS - 1:
            return exported(g, g.program([network(g)]), GRAPH_FORMS)
        g.draw_scale()
        outputs, aims = self.grow(g)
        program = exported(g, g.program(outputs), GRAPH_FORMS)
        self._aims[program] = aims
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

    def aims_of(self, program: ProgramConfig) -> list[str]:
        return self._aims.get(program, [])

    def observe(self, program: ProgramConfig, lessons: Mapping[str, Lesson]) -> None:
        aims, passes = self.aims_of(program), [lesson.passes for lesson in lessons.values()]
        self._pass_aims.observe(aims, {name: any(p.get(name) for p in passes) for own in passes for name in own})
        if novelty := self._novelty_of(program):
            novelty.observe(program, {target: _was_tested(lesson, aims[:1]) for target, lesson in lessons.items()})

    def targets_worth_the_time(self, program: ProgramConfig, targets: Sequence[str]) -> Sequence[str]:
        if not self._pass_aims.wants(self.aims_of(program)):
            return ()
        novelty = self._novelty_of(program)
        return novelty.targets_for(program, targets) if novelty else targets

    def _novelty_of(self, program: ProgramConfig) -> Novelty | None:
        """A program competes with those that begin with the same pattern."""
        return self._novelty[next(iter(self.aims_of(program)), None)]

    def time_share(self) -> float:
        return 260.0


def _was_tested(lesson: Lesson, aims: list[str]) -> bool:
    """A near miss that stays unfused shows that once, and after that only takes the time of those that fuse."""
    aimed = [has_changed for name, has_changed in lesson.passes.items() if _is_aimed_at(name, aims)]
    return lesson.was_tested and any(aimed or [True])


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
