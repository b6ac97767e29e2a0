"""The base of every catalogue entry."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hypothesis.strategies import DrawFn

from autoscan.program.check import ExpectedNodes
from autoscan.program.config import ProgramConfig
from autoscan.program.sites import Site
from autoscan.program.variant import Variant
from autoscan.tester.op_tester import overrides

from .exporters import OP_FORMS, exported
from .learning.tester import GuidedTester
from .learning.traits import Draft
from .sketch import Sketch, Value

#: float32 is what is deployed, so it is listed more often and first.
FLOATS = ("float32",) * 5 + ("float64",)
NUMBERS = ("float32",) * 5 + ("int32", "int32", "int64", "float64")
#: For the ops whose kernels also take the narrow types. Programs that TensorRT can run stay the majority.
ALL_NUMBERS = (*NUMBERS, *NUMBERS, "float16", "int8", "uint8")
INDICES = ("int32", "int32", "int64")
RECIPES: dict[str, type[Recipe]] = {}
_MOST_SHARE, _VARIETY_A_SHARE = 5.0, 36
#: Written examples run first and in full, and would leave no time for draws.
_SHARE_FOR_EXAMPLES = 2


class Recipe(GuidedTester):
    """Given a tensor, draws a valid use of an op on it and says what comes out."""

    __test__ = False
    #: The op types that it serves; `self.op_type` is the one at hand.
    op_types: tuple[str, ...] = ()
    #: What the first input may be.
    ranks: Sequence[int] = (2, 3, 4, 1, 0, 5)
    dtypes: Sequence[str] = FLOATS
    #: Whether it takes tensors of real sizes.
    grows = True

    def __init_subclass__(cls) -> None:
        for op_type in vars(cls).get("op_types", ()):
            if op_type in RECIPES:
                raise TypeError(f"{op_type} has two recipes: {RECIPES[op_type].__name__} and {cls.__name__}")
            RECIPES[op_type] = cls

    def __init__(self, op_type: str) -> None:
        self.op_type = op_type

    def values(self) -> dict[str, Any]:
        """The first input's `low`, `high`, `points` and `fill`, where the op has a domain or thresholds."""
        return {}

    def first_input(self, g: Sketch) -> Value:
        rank = g.choice(self.ranks)
        return g.feed(g.shape(rank, 6 if rank < 5 else 3), g.choice(self.dtypes), **self.values())

    def takes(self, x: Value) -> bool:
        """Whether `apply` can make a valid use of this tensor, which in a graph another op has made."""
        return x.rank in self.ranks and x.dtype in self.dtypes

    def apply(self, g: Sketch, x: Value) -> Value | Sequence[Value]:
        raise NotImplementedError

    def converts(self, op: Site, dynamic: bool) -> bool:
        """The op's own conversion rule, as Paddle's teller has it."""
        return True

    def trt(self, versions: str) -> bool:
        """Whether Paddle was compiled against such a TensorRT."""
        return self.versions.match(trt=versions)

    @property
    def is_paddle3(self) -> bool:
        return self.versions.match(paddle=">=3")

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        g = Sketch(draw, self.is_timed)
        if self.grows:
            g.draw_scale()
        made = self.apply(g, g.enlarged(self.first_input(g)))
        program = exported(g, g.program([made] if isinstance(made, Value) else made), OP_FORMS)
        self.propose(Draft(program, g.layouts))
        return program

    def time_share(self) -> float:
        """An op with many forms has more room for faults, and one that has shown some is likely to have more."""
        forms = min(max((self.guide.variety / _VARIETY_A_SHARE) ** 2, 1.0), _MOST_SHARE)
        for_examples = _SHARE_FOR_EXAMPLES * overrides(type(self), "examples")
        return forms + for_examples + self.experience.faults_of[self.op_type]

    def expected_trt_nodes(self, program: ProgramConfig, variant: Variant) -> ExpectedNodes:
        op, edges = Site(program, program.ops[-1]), len(program.inputs) + len(program.outputs)
        # Static shapes spend the first dimension on the batch, so every op needs one more than that.
        has_batch = variant.dynamic_shape or min(op.fed_ranks(), default=2) >= 2
        if has_batch and self.converts(op, variant.dynamic_shape):
            return 1, edges
        return 2 * is_transposed(op), edges + 1


def is_transposed(op: Site) -> bool:
    """Whether trt_support_nhwc_pass turns the op into NCHW between two transposes, which TensorRT takes."""
    if op.attr("data_format", op.attr("data_layout")) != "NHWC":
        return False
    return op.type not in ("affine_channel", "softmax", "temporal_shift") and set(op.fed_ranks()) == {4}
