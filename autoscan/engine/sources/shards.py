"""Splitting a scan: by testers where each part can have one, and else each tester by its programs."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from autoscan.engine.sources.base import Source
from autoscan.options import Shard


def testers_of(shard: Shard, names: Collection[str]) -> set[str] | None:
    """The testers that a shard has whole. None where it has a share of each."""
    return {name for place, name in enumerate(sorted(names)) if shard.has(place)} if len(names) >= shard.of else None


def sources_of(shard: Shard | None, sources: Sequence[Source]) -> Sequence[Source]:
    if shard is not None and (names := testers_of(shard, [source.name for source in sources])) is not None:
        return [source for source in sources if source.name in names]
    for source in sources:
        source.shard = shard
    return sources
