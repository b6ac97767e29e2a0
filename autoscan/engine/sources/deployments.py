"""Which checks get which of the settings that deployments use."""

from __future__ import annotations

import random
from collections.abc import Collection, Iterable
from dataclasses import replace

from autoscan.engine.trial import Task
from autoscan.program.config import ProgramConfig
from autoscan.program.saved import is_pir_model
from autoscan.program.variant import SETTINGS, can_combine
from autoscan.targets.registry import load_target

#: The share of the drawn programs that get a setting, and the share of those that get two.
_WITH_SETTING, _WITH_TWO = 1 / 3, 1 / 4


def with_drawn_settings(program: ProgramConfig, tasks: list[Task], draws_all: bool) -> list[Task]:
    """For a share of the programs, one check on each target has a setting, so that there are no more checks.

    The program decides, and not a draw of its own: a seed then gives the same programs with settings and without.
    """
    targets = [target for target in map(load_target, dict.fromkeys(t.check.target for t in tasks)) if target.settings]
    if not targets or (chance := random.Random(program.fingerprint())).random() >= _WITH_SETTING:
        return tasks
    order, count, which = chance.sample(SETTINGS, len(SETTINGS)), 1 + (chance.random() < _WITH_TWO), chance.random()
    tasks = list(tasks)
    for target in targets:
        is_moved = is_pir_model(program)
        running = load_target(target.in_new_ir) if is_moved and target.in_new_ir else target
        suiting = running.settings if draws_all else running.usual_settings(program)
        offered = set(target.settings).intersection(suiting)
        settings = [name for name in order if name in offered][:count]
        if places := [at for at, task in enumerate(tasks) if task.check.target == target.name and not task.withheld]:
            place = places[int(which * len(places))]
            tasks[place] = _with_settings(tasks[place], settings if can_combine(settings) else settings[:1])
    return tasks


def with_named_settings(tasks: list[Task], patterns: Iterable[set[str]]) -> list[Task]:
    """Each check that has no setting comes also with those of each pattern of --variant, where its target has them."""
    named = dict.fromkeys(frozenset(pattern.intersection(SETTINGS)) for pattern in patterns)
    added = [
        _with_settings(task, settings)
        for settings in filter(None, named)
        for task in tasks
        if not task.check.variant.settings and settings <= set(load_target(task.check.target).settings)
    ]
    present = {(task.check.target, task.check.variant) for task in tasks} if added else set()
    return tasks + [task for task in added if (task.check.target, task.check.variant) not in present]


def _with_settings(task: Task, settings: Collection[str]) -> Task:
    return replace(task, check=replace(task.check, variant=replace(task.check.variant, settings=tuple(settings))))
