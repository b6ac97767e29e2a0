"""The draws that failed in earlier scans. They are drawn again, so they follow the tester as it is now."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoscan.engine.sources.base import Source
from autoscan.engine.sources.drawing import draw_batch
from autoscan.engine.sources.plan import PlannedSource, database_in
from autoscan.engine.trial import Origin, Trial

_MOST_REPLAYED = 20


class FailedDraws:
    """Only hints, so a database that cannot be read or written stops nothing."""

    def __init__(self, out: Path, source: Source) -> None:
        self._source, self._key = source, f"autoscan {source.seed_name}".encode(errors="replace")
        self._database = source.plan.database if isinstance(source, PlannedSource) else database_in(out)

    def origins(self) -> list[Origin]:
        origins = []
        with suppress(OSError):
            for value in self._database.fetch(self._key) if self._database is not None else ():
                with suppress(ValueError, TypeError):
                    origins.append(Origin(*map(int, json.loads(value))))
        return sorted(origins)[:_MOST_REPLAYED]

    def trials(self) -> Iterator[Trial]:
        for origin in self.origins():
            for trial in draw_batch(self._source, origin.seed, origin.size)[origin.place :][:1]:
                yield replace(trial, is_replayed=True)

    def remember(self, origin: Origin) -> None:
        if self._database is not None:
            with suppress(OSError):
                self._database.save(self._key, json.dumps(origin).encode())

    def forget(self, origin: Origin) -> None:
        if self._database is not None:
            with suppress(OSError):
                self._database.delete(self._key, json.dumps(origin).encode())
