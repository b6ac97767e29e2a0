"""oneDNN's kernels and fusions."""

from __future__ import annotations

import re

from autoscan.targets.base import Job, Outcome, Target
from autoscan.targets.paddle.cpu_passes import default_passes, run_with_passes
from autoscan.targets.paddle.predictor import passes_left
from autoscan.workers.inside import printed


def ran_onednn() -> bool:
    """Whether a primitive was executed. An op can be marked for oneDNN and still get a plain kernel."""
    return re.search(r"^(onednn|dnnl)_verbose,(v\d+,)?(primitive,)?exec", printed(), re.M) is not None


class OneDNN(Target):
    name = "onednn"
    summary = "oneDNN's kernels and fusions: values and the op list"

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(onednn=True))

    def run(self, job: Job) -> Outcome:
        outcome = run_with_passes(job, onednn=True)
        outcome.reached = ran_onednn()
        return outcome
