"""oneDNN's kernels and fusions."""

from __future__ import annotations

from autoscan.targets.base import Job, Outcome, Target
from autoscan.targets.paddle.cpu_passes import default_passes, run_with_passes
from autoscan.targets.paddle.predictor import passes_left
from autoscan.workers.inside import printed


def ran_onednn() -> bool:
    """Whether a primitive was executed. An op can be marked for oneDNN and still get a plain kernel."""
    # Such a line starts with "onednn_verbose,v1,primitive,exec". Older versions leave out the middle fields.
    return any("exec" in line.split(",", 3)[:3] for line in printed().split("_verbose,")[1:])


class OneDNN(Target):
    name = "onednn"
    summary = "oneDNN's kernels and fusions: values and the op list"

    def pass_names(self, job: Job) -> list[str]:
        return passes_left(job.options, default_passes(onednn=True))

    def run(self, job: Job) -> Outcome:
        outcome = run_with_passes(job, onednn=True)
        outcome.reached = ran_onednn()
        return outcome
