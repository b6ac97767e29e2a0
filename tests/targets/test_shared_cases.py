"""The sample faults of the CPU targets: each is reported where it is, and nowhere else."""

import pytest

from autoscan.engine.sources.cases import case_trial
from autoscan.program.case_reader import load_case
from autoscan.targets.registry import choose_targets

TARGETS = [
    "onednn",
    "passes",
    *(pytest.param(name, marks=pytest.mark.paddle3) for name in ("pir", "pir-onednn", "openvino")),
]
#: Programs that a target gets wrong in another way or does not support, although the folder has no case for it.
NOT_PASSED = {"pir-onednn": {"bilinear_half_pixel_size1"}, "openvino": {"softplus_threshold"}}


def verdicts(session, path, target):
    """Under static shapes only: a program can meet other faults at other shapes."""
    trial = case_trial(load_case(path), choose_targets([target], session.machine)[0])
    trial.tasks = [task for task in trial.tasks if not task.check.variant.dynamic_shape]
    return session.examiner.examine(path.name, trial, confirms=False).verdicts


@pytest.mark.parametrize("target", [target for target in TARGETS if target != "passes"])
def test_each_case_is_reported_with_the_kind_in_its_note(configure, shared_cases, target):
    session, paths = configure(show_known=True), sorted(shared_cases.glob(f"*.{target}.json"))

    found = {
        path.name: {v.failure.kind for v in verdicts(session, path, target) if v.status == "failed"} for path in paths
    }

    assert paths
    assert found == {path.name: {load_case(path).note.partition(":")[0]} for path in paths}


@pytest.mark.parametrize("target", TARGETS)
def test_the_other_programs_pass(configure, shared_cases, target):
    session = configure(show_known=True)
    programs = {path.name.partition(".")[0]: path for path in sorted(shared_cases.glob("*.json"))}
    others = {name: path for name, path in programs.items() if not (shared_cases / f"{name}.{target}.json").exists()}

    not_passed = {
        name
        for name, path in others.items()
        if not all(v.status == "passed" and v.values_compared for v in verdicts(session, path, target))
    }

    assert not_passed == NOT_PASSED.get(target, set())
