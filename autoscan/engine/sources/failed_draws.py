"""The draws that failed in earlier scans. They are drawn again, so they follow the tester as it is now."""

from __future__ import annotations

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from autoscan.engine.sources.base import Source
from autoscan.engine.sources.drawing import draw_batch
from autoscan.engine.trial import Origin, Trial
from autoscan.errors import UsageError
from autoscan.files import digest, slug, write_whole

_MOST_REPLAYED = 20


class FailedDraws:
    def __init__(self, out: Path, source: Source) -> None:
        self._source, self._folder = source, out / ".failed-draws" / f"{slug(source.name)}-{digest(source.seed_name)}"

    def trials(self) -> Iterator[Trial]:
        for path in sorted(self._folder.glob("*.json"))[:_MOST_REPLAYED]:
            origin = None
            with suppress(OSError, ValueError, TypeError):  # Only a hint, which another scan may just have removed.
                origin = Origin(*map(int, json.loads(path.read_bytes())))
            if origin is not None:
                for trial in draw_batch(self._source, origin.seed, origin.size)[origin.place :][:1]:
                    yield replace(trial, is_replayed=True)

    def remember(self, origin: Origin) -> None:
        with suppress(UsageError):
            write_whole(self._file(origin), json.dumps(origin))

    def forget(self, origin: Origin) -> None:
        self._file(origin).unlink(missing_ok=True)

    def _file(self, origin: Origin) -> Path:
        return self._folder / f"{digest(repr(origin))}.json"
