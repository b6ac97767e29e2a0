"""How one source is drawn: by the options, else by its own Hypothesis settings, else by the profile."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from pathlib import Path

import hypothesis
from hypothesis import Phase, Verbosity
from hypothesis.database import DirectoryBasedExampleDatabase, ExampleDatabase

from autoscan.engine.settings import Settings
from autoscan.engine.sources.base import Source


@dataclass(frozen=True)
class Plan:
    #: Valid programs to draw. With only a time budget there is no such limit.
    examples: int | None
    seed: Hashable
    phases: frozenset[Phase]
    #: Where the draws that failed are remembered.
    database: ExampleDatabase | None
    verbosity: Verbosity


class PlannedSource(Source):
    """One that a user's Hypothesis settings apply to."""

    #: Set as its scan begins.
    plan: Plan
    own_settings: hypothesis.settings | None = None
    own_seed: Hashable | None = None


def database_in(out: Path) -> ExampleDatabase:
    return DirectoryBasedExampleDatabase(out / ".failed-draws")


def plan_of(source: Source, settings: Settings) -> Plan:
    planned = source if isinstance(source, PlannedSource) else None
    theirs = planned and (planned.own_settings or settings.hypothesis_profile)
    examples, seed, phases = source.examples or settings.examples, settings.effective_seed, set(Phase)
    database: ExampleDatabase | None = database_in(settings.out)
    verbosity = Verbosity.normal if settings.verbosity is None else settings.verbosity
    if theirs:
        if not (settings.max_examples or settings.max_time):
            examples = theirs.max_examples
        if theirs.derandomize and settings.seed is None:
            seed = 0
        phases, database = set(theirs.phases), theirs.database
        verbosity = theirs.verbosity if planned and planned.own_settings else verbosity
    own_seed = planned.own_seed if planned and settings.seed is None else None
    is_repeatable = settings.seed is not None or own_seed is not None or settings.shard is not None
    if is_repeatable or not ((planned and settings.hypothesis_profile) or settings.profile == "dev"):
        phases.discard(Phase.reuse)
    if "shrink_time" in settings.given:
        phases.add(Phase.shrink)
    return Plan(examples, seed if own_seed is None else own_seed, frozenset(phases), database, verbosity)
