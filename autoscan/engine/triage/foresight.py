"""The known faults that a plan's engines would meet on a GPU, which the plan itself cannot show."""

from __future__ import annotations

from contextlib import suppress

from autoscan import catalogue
from autoscan.engine.check.runner import Runner
from autoscan.engine.results import Verdict
from autoscan.faults.prediction import suspects_of
from autoscan.faults.rule import FailedCheck, KnownFault
from autoscan.oracle.failure import Failure
from autoscan.oracle.nodes import Partition
from autoscan.paddle.builder import infer_layouts
from autoscan.paddle.models.reading import rebuilt
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import Run
from autoscan.program.saved import SavedProgram
from autoscan.program.variant import Variant
from autoscan.targets.registry import installed_targets
from autoscan.versions import Versions
from autoscan.workers.worker import CallFailed, WorkerLost


def add_foreseen(runner: Runner, verdict: Verdict, versions: Versions) -> None:
    planned = next((target.name for target in installed_targets() if target.without_gpu == verdict.check.target), None)
    if planned is None or verdict.partition is None or not verdict.partition.engines:
        return
    check, found = verdict.check, None
    with suppress(WorkerLost, CallFailed):
        arguments = runner.program, runner.runs_of(check), check.variant, planned, verdict.partition
        found = runner.call_cpu(_suspects, *arguments)
    if found is None:
        verdict.remarks.append(f"the model could not be held against the known faults of {planned}")
        return
    # A fault that the plan can show would have shown.
    rules = (
        rule
        for rule in catalogue.known_faults()
        if rule.name in found and check.target not in rule.targets and rule.versions.share_line_with(versions)
    )
    verdict.foreseen = dict[KnownFault, list[str]]((rule, found[rule.name]) for rule in rules)


def _suspects(
    program: ProgramConfig, runs: list[Run], variant: Variant, target: str, partition: Partition
) -> dict[str, list[str]] | None:
    """The first output of each op in an engine at which a rule's condition holds, by the rule's name."""
    if (copy := rebuilt(program) if isinstance(program, SavedProgram) else program) is None:
        return None
    layouts, found = infer_layouts(copy), dict[str, list[str]]()
    for rule in (rule for rule in catalogue.known_faults() if target in rule.targets and rule.op_types):
        failed = FailedCheck(copy, variant, target, Failure(rule.kinds[0], ""), layouts, runs)
        for op in (copy.ops[suspect.place] for suspect in suspects_of(rule, failed)):
            if partition.left_outputs.isdisjoint(op.output_names):
                found.setdefault(rule.name, []).append(op.main_outputs[0])
    return found
