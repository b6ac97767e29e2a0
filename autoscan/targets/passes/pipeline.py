"""Running a program through Paddle's legacy pass pipeline on the CPU."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from autoscan.paddle import wheel
from autoscan.paddle.models.deployed import is_pir_file
from autoscan.paddle.pass_facts import place_after
from autoscan.paddle.pass_log import logged_passes, silent_changes
from autoscan.paddle.predictor import (
    Predictor,
    Setup,
    block_ops,
    computing_ops,
    pass_list,
    passes_left,
    require_passes,
)
from autoscan.program.variant import Options
from autoscan.targets.base import Job, Outcome
from autoscan.targets.deployment import Deployment, precision_calls

#: Paddle turns oneDNN on by default. Turning it off also discards any later edit of the pass list, so
#: named passes run with it on: without the placement pass among them, no op uses it.
_CALLS = {True: [("enable_mkldnn",)], False: [("disable_mkldnn",)]}
#: Writes the program as it is at that point into the current folder. After the last pass, the predictor has it.
_DUMP_PASS = "graph_viz_pass"
_RENAMED_AT_THE_END = {"conditional_block", "merge_lod_tensor"}


@cache
def default_passes(onednn: bool, precision: str = "fp32") -> tuple[str, ...]:
    return tuple(pass_list(Setup([*_CALLS[onednn], *precision_calls(precision)])))


def run_with_passes(job: Job, onednn: bool) -> Outcome:
    require_passes(job.options, lambda: default_passes(True))
    options = _with_placement(job.options) if onednn else job.options
    options, watched = watching_ops(job, options, default_passes(onednn, job.variant.precision))
    setup = Setup(_CALLS[onednn or options.passes is not None], options, logs=True)
    with logged_passes() as changed:
        deployment = Deployment(job, setup)
    ops = None if is_pir_file(job.model) else ops_left(deployment.predictor, watched, changed)  # The new IR shows none.
    if not is_pir_file(job.model):
        given, left = wheel.core().ProgramDesc(job.model.program), deployment.predictor.program()
        changed |= silent_changes(changed, block_ops(given.block(0)), block_ops(left.block(0)))
    return replace(deployment.outcome(job.runs), ops=ops, passes=changed)


def _with_placement(options: Options) -> Options:
    placement = default_passes(True)[0]
    if options.passes is None or placement in options.passes:
        return options
    return replace(options, passes=(placement, *options.passes))


def watching_ops(job: Job, options: Options, defaults: Sequence[str]) -> tuple[Options, str | None]:
    """Options under which the op list can be had, and the pass after which they have it dumped, if any."""
    if not job.lists_ops or options.ops_after is None:
        return options, None
    passes = passes_left(options, defaults)
    place = place_after(options.ops_after, passes)
    if place == len(passes) and _RENAMED_AT_THE_END.isdisjoint(job.program.op_types):
        return replace(options, passes=tuple(passes)), None
    return replace(options, passes=(*passes[:place], _DUMP_PASS, *passes[place:])), options.ops_after


def ops_left(predictor: Predictor, watched: str | None, logged: dict[str, bool]) -> list[str]:
    """It also takes the dump out of the passes that were logged."""
    logged.pop(_DUMP_PASS, None)
    return computing_ops(predictor.program()) if watched is None else _take_dumped_ops(watched)


def _take_dumped_ops(after: str) -> list[str]:
    dump = Path(f"{after}.pdmodel")
    desc = wheel.core().ProgramDesc(dump.read_bytes())
    dump.unlink()
    Path(f"0_ir_{after}.dot").unlink(missing_ok=True)
    return computing_ops(desc)
