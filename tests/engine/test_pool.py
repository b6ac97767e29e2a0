"""How many workers a pool comes to have."""

from contextlib import closing

import pytest

from autoscan.engine import pool
from autoscan.engine.settings import with_default_workers


@pytest.mark.parametrize(("given", "size"), [({}, 3), ({"workers": 1}, 1)])
def test_only_the_default_grows_and_only_for_a_check_that_has_waited(monkeypatch, given, size):
    monkeypatch.setattr(pool, "_room_for_workers", lambda gpu_bytes: 3)
    monkeypatch.setattr(pool, "_PATIENCE", 0.01)
    with closing(pool.WorkerPool(1, 8192, grows="adds_workers" in with_default_workers(given))) as workers:
        for _ in range(2):
            with workers.pair():
                assert (len(workers.pairs), workers.size) == (1, size)
        if size > 1:
            with workers.pair() as first, workers.pair() as second:
                assert workers.pairs == [first, second] and second.cpu.call(abs, -1, timeout=60) == 1


def test_a_small_card_or_none_leaves_no_room():
    assert pool._room_for_workers(0) == 0 and pool._room_for_workers(3 << 30) <= 1
