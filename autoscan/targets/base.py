"""What a back end has to provide to be scanned."""

from __future__ import annotations

import enum
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.oracle.status import DECLINED, Status
from autoscan.paddle.builder import Model
from autoscan.program.check import ExpectedNodes
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.runs import Arrays, Ranges, Run
from autoscan.program.tensor import TensorConfig
from autoscan.program.variant import Options, Variant
from autoscan.targets.machine import Machine


class Missing(NamedTuple):
    """Why a target cannot run here, and what would fix it."""

    why: str
    fix: str


class Declined(Exception):
    """Raised by a target for a check that is neither a pass nor a finding."""

    def __init__(self, status: str, reason: str, instead: Variant | None = None, is_vague: bool = False) -> None:
        """`instead` is a variant under which the back end would take the program. A vague reason names no op."""
        if status not in DECLINED:
            raise ValueError(f"a target can decline as {', '.join(DECLINED)}, not as {status!r}")
        super().__init__(status, reason, instead, is_vague)
        self.status, self.reason, self.instead, self.is_vague = Status(status), reason, instead, is_vague


class Reach(enum.Enum):
    """Whether a back end that works takes a part in a program."""

    NO = enum.auto()
    #: It may leave this one to Paddle, but not its sample program too.
    PERHAPS = enum.auto()
    SURELY = enum.auto()


@dataclass(frozen=True)
class Job:
    """One check, as a target sees it."""

    program: ProgramConfig
    model: Model
    variant: Variant
    options: Options
    #: The feeds to run on one predictor, in this order. A run can come more than once.
    runs: list[Run]
    #: Under dynamic shapes: the range of every feed and, for a target with `needs_ranges`, of every
    #: intermediate; and the range of the values of those that could be shape tensors.
    ranges: Ranges = field(default_factory=dict)
    value_ranges: Ranges = field(default_factory=dict)
    #: Whether the check will look at `Outcome.ops`.
    lists_ops: bool = False
    #: A failure is being confirmed, so the back end runs as for a user, with no shortcut and no cache.
    is_confirming: bool = False


class Answer(NamedTuple):
    """The outputs of one run, by name."""

    run: str
    outputs: Arrays
    #: What gave them, if not the predictor itself: "the reloaded engine", say.
    by: str = ""


@dataclass
class Outcome:
    answers: list[Answer] = field(default_factory=list)
    #: False where the answers only stand for their names, shapes and dtypes, as after a build with no run.
    has_values: bool = True
    #: Whether the back end really took part: a kernel of its own ran, or an engine was made.
    reached: bool = False
    #: Set by the engine, where it should have taken part and did not.
    absence: Failure | None = None
    #: What it did wrong with the caller's tensors, such as changing an input, or an output that it had handed back.
    breaches: list[Failure] = field(default_factory=list)
    partition: Partition | None = None
    #: The op types after the passes, without feed and fetch.
    ops: list[str] | None = None
    #: Each pass that ran, and whether it changed the program.
    passes: dict[str, bool] = field(default_factory=dict)
    #: Set when the partition stands but no values could be had.
    declined: Declined | None = None
    #: The reference outputs by run, where the target has a better reference than the CPU.
    reference: dict[str, Arrays] | None = None
    #: Facts to count in the report.
    notes: list[str] = field(default_factory=list)
    #: Files to keep beside a finding, by name.
    files: dict[str, bytes] = field(default_factory=dict)
    #: How long the fastest run took.
    run_seconds: float | None = None
    #: The kinds of kernel or layer that served the program. A timed scan stays where it meets new ones.
    kernels: frozenset[str] = frozenset()


class Repro(NamedTuple):
    """A back end's part of a finding's script: module-level functions, copied into it with all that they use."""

    #: Does what `Target.run` did, in an empty current folder.
    run: Callable[[Job], Outcome]
    #: The expected outputs by run, where plain Paddle on the CPU will not do.
    reference: Callable[[Job], dict[str, Arrays]] | None = None
    #: Called first, before Paddle is imported.
    prepare: Callable[[], None] | None = None


class Target(ABC):
    """A back end. An instance is pickled to a worker, where all that needs Paddle is called."""

    name: str
    summary: str = ""
    variants: tuple[Variant, ...] = (Variant(), Variant(dynamic_shape=True))
    precisions: tuple[str, ...] = ("fp32",)
    #: The settings that it applies when `job.variant` has them.
    settings: tuple[str, ...] = ()
    #: Whether under INT8 it only reads a program's scales, and then rounds at places of its own.
    requantises: bool = False
    computes_values: bool = True
    #: Whether a tester's `expected_trt_nodes` applies to it.
    is_paddle_trt: bool = False
    needs_ranges: bool = False
    #: Whether it can give `Outcome.reference`, and so check an op that the CPU has no kernel for.
    has_own_reference: bool = False
    #: Whether it makes a Paddle predictor with `job.options`, so that --config reaches it.
    takes_config: bool = False
    #: The target that checks what it can in this one's place, where there is no GPU.
    without_gpu: str | None = None
    #: The distributions beside Paddle that it runs on. Reports give their versions.
    packages: tuple[str, ...] = ()
    #: The passes that only hand ops to the back end. Nothing of it runs without them, so they are never blamed.
    handover_passes: tuple[str, ...] = ()
    #: The target that a .json model really runs on, where this one's configuration is given one.
    in_new_ir: str | None = None
    #: For a target in the new IR: the one that runs that IR without the back end.
    without_back_end: str | None = None
    #: The call of `Config` that turns the back end off, which is the last workaround to be tried.
    switch_off: str | None = None

    def missing(self, machine: Machine) -> Missing | None:
        """What keeps it from running here. Called in the scan's own process, so it imports nothing heavy."""
        return None

    def uses_gpu(self, machine: Machine) -> bool:
        return False

    def worker_environment(self, folder: Path, on_gpu: bool) -> Mapping[str, str]:
        """Variables that workers must start with. All targets share the workers, and `folder` lasts as long."""
        return {}

    def preload(self) -> None:
        """What must happen before a CPU worker imports Paddle."""
        return

    def sample_program(self) -> ProgramConfig:
        """A small program that the back end takes a part in whenever it works."""
        ops = [
            OpConfig("matmul_v2", {"X": ["x"], "Y": ["w"]}, {"Out": ["product"]}, {"trans_x": False, "trans_y": False}),
            OpConfig("relu", {"X": ["product"]}, {"Out": ["out"]}),
        ]
        return ProgramConfig(ops, {"w": TensorConfig([4, 3])}, {"x": TensorConfig([2, 4])}, ["out"])

    def variants_for(self, program: ProgramConfig) -> Sequence[Variant]:
        return self.variants

    def precisions_for(self, program: ProgramConfig) -> Sequence[str]:
        return self.precisions

    def usual_settings(self, program: ProgramConfig) -> Sequence[str]:
        """Those that any tester's programs get. One that is known to fail whatever the ops is left to `graphs`."""
        return self.settings

    def reach(self, job: Job) -> Reach:
        """Asked where `Outcome.reached` is false."""
        return Reach.NO

    def expected_nodes(self, program: ProgramConfig) -> ExpectedNodes | None:
        """What `Outcome.partition` must count for any program, where the back end has such a rule."""
        return None

    def pass_names(self, job: Job) -> list[str]:
        """The passes that would run, in order, any of which `Options.deleted_passes` can take out."""
        return []

    def editable_passes(self) -> Sequence[str]:
        """The list that `Config.pass_builder()` starts with, where the back end uses one."""
        return ()

    def call_keeping_out(self, op_types: Collection[str], program: ProgramConfig) -> str | None:
        """The call of `Config` that leaves ops of these types to plain Paddle."""
        return None

    def call_keeping_fp32(self, op_types: Collection[str]) -> str | None:
        """The call of `Config` that has ops of these types computed in FP32, under a lower precision."""
        return None

    def warm_up(self) -> list[str]:
        """Do the slow first-time work, outside any check's time-out. Returns what the user should be told."""
        return []

    def decline_crash(self, death: Failure, said: Sequence[str]) -> Declined | None:
        """Why a crash is this machine's doing and no finding, if it is. `said` is what `warm_up` returned."""
        return None

    def logged_cause(self, log: str) -> str | None:
        """The back end's own words for why it then died or raised, to be shown with the failure."""
        return None

    def spoils_worker(self, failure: Failure) -> bool:
        """Whether an error outlives the check that caused it."""
        return False

    def remarks_on(self, partition: Partition, others: Mapping[str, Partition]) -> list[str]:
        """Facts to count, given the partitions that other targets made of the same program and variant."""
        return []

    def repro(self, failure: Failure, machine: Machine) -> Repro | None:
        """How a script shows this failure without autoscan. With None, a finding gets no script."""
        return None

    def repro_under(self, options: Options, failure: Failure, machine: Machine) -> Repro | None:
        """For a target that some options send another way, whose code the other scripts should not carry."""
        return self.repro(failure, machine)

    @abstractmethod
    def run(self, job: Job) -> Outcome:
        """Any exception but `Declined` is a finding."""
