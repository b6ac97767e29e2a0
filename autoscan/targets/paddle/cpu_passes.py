"""Running a program through Paddle's legacy pass pipeline on the CPU."""

from __future__ import annotations

from dataclasses import replace

from autoscan.targets.base import Answer, Job, Outcome
from autoscan.targets.paddle.predictor import (
    Predictor,
    Setup,
    computing_ops,
    make_config,
    pass_list,
    require_passes,
)

#: Paddle turns oneDNN on by default. Turning it off also discards any later edit of the pass list, so
#: named passes run with it on: without the placement pass among them, no op uses it.
_CALLS = {True: [("enable_mkldnn",)], False: [("disable_mkldnn",)]}


def default_passes(onednn: bool) -> list[str]:
    return pass_list(Setup(_CALLS[onednn]))


def run_with_passes(job: Job, onednn: bool) -> Outcome:
    options = job.options
    require_passes(options, lambda: default_passes(True))
    if onednn and options.passes is not None:
        placement = default_passes(True)[0]
        options = replace(options, passes=(placement, *(name for name in options.passes if name != placement)))
    predictor = Predictor(make_config(Setup(_CALLS[onednn or options.passes is not None], options), job.model))
    ops = computing_ops(predictor.program())
    if options.ops_after is not None:
        passes = list(options.passes or default_passes(onednn))
        if options.ops_after in passes[:-1]:
            early = replace(options, passes=tuple(passes[: passes.index(options.ops_after) + 1]))
            ops = computing_ops(Predictor(make_config(Setup(_CALLS[True], early), job.model)).program())
    return Outcome([Answer(*answer) for answer in predictor.run_all(job.runs)], ops=ops)
