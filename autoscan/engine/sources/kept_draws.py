"""Draws that earlier scans kept. They are drawn again, so they follow the tester as it is now."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from hypothesis import Phase
from hypothesis.database import DirectoryBasedExampleDatabase, ExampleDatabase

from autoscan.engine.settings import Settings
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.drawing import draw_batch
from autoscan.engine.sources.plan import Plan, PlannedSource, database_in
from autoscan.engine.trial import Origin, Trial

_MOST_FAILED = 20


class KeptDraws:
    """Only hints, so a database that cannot be read or written stops nothing."""

    def __init__(self, source: Source, database: ExampleDatabase | None, key: str, most: int | None = None) -> None:
        self._source, self._database, self._key, self._most = source, database, key.encode(errors="replace"), most

    def origins(self) -> list[Origin]:
        origins = []
        with suppress(OSError):
            for value in self._database.fetch(self._key) if self._database is not None else ():
                with suppress(ValueError, TypeError):
                    origins.append(Origin(*map(int, json.loads(value))))
        return sorted(origins)[: self._most]

    def trials(self) -> Iterator[Trial]:
        for (seed, size), origins in groupby(self.origins(), lambda origin: origin[:2]):
            places = {origin.place for origin in origins}
            batch = draw_batch(self._source, seed, size, most=max(places) + 1)
            yield from [replace(trial, is_replayed=True) for place, trial in enumerate(batch) if place in places]

    def remember(self, origin: Origin) -> None:
        if self._database is not None:
            with suppress(OSError):
                self._database.save(self._key, json.dumps(origin).encode())

    def forget(self, origin: Origin) -> None:
        if self._database is not None:
            with suppress(OSError):
                self._database.delete(self._key, json.dumps(origin).encode())


def failed_draws(out: Path, source: Source) -> KeptDraws:
    database = source.plan.database if isinstance(source, PlannedSource) else database_in(out)
    return KeptDraws(source, database, f"autoscan {source.seed_name}", _MOST_FAILED)


def corpus(settings: Settings, source: Source, plan: Plan) -> KeptDraws:
    """The draws that were a timed scan's first to show something. A scan that is meant to repeat has none."""
    goes_on = settings.profile == "nightly" or Phase.reuse in plan.phases
    is_kept = goes_on and source.draws and plan.examples is None and plan.database is not None
    key = " ".join([source.seed_name, settings.profile, *sorted(source.targets)])
    return KeptDraws(source, DirectoryBasedExampleDatabase(settings.out / ".corpus") if is_kept else None, key)
