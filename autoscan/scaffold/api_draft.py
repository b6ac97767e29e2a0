"""From one call of a function or a Layer to many: which of its values and sizes can be drawn."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from autoscan.engine.pool import WorkerPool
from autoscan.errors import UsageError
from autoscan.paddle.api import Use, plain_use, uses_in_docs, why_unusable
from autoscan.program.dims import Dim
from autoscan.program.tensor import TensorConfig
from autoscan.scaffold.drafting import BOUNDS
from autoscan.workers.worker import CallFailed, WorkerLost, call_patiently

_SECONDS_A_TRY, _SECONDS_FOR_EXAMPLES, _MOST_LOSSES = 10, 60, 5
#: How far a drawn size can be above its least.
SPAN = 4
#: A tensor with more elements is not written out.
_LARGEST_WRITTEN = 200
#: Integers up to this may be indices that are worth keeping valid. Beside larger ones no size is drawn.
_LARGEST_INDEX = 12
#: Where small sizes do not work, as under a window, those from the example's own are tried, or from this one.
_LARGEST_START = 32
#: (the first size above the least, the step to the next): all least, all greatest, and mixtures.
_TURNS = ((0, 0), (SPAN, 0), (1, 2), (3, 4), (0, 4), (SPAN, 1))
_ANY_SHAPES = ((3, 5, 2, 6), (6, 2, 5, 3), (1, 1, 1, 1))


@dataclass(frozen=True)
class ApiDraft:
    #: A tensor with a fill is drawn, and so is a `Dim` with a name, from its size upwards.
    use: Use
    #: The ranks at which all tensors can share any one shape. With none, each has its own.
    ranks: tuple[int, ...] = ()
    #: Why no call worked.
    problem: str | None = None


def draft_api_tester(pool: WorkerPool, name: str) -> ApiDraft:
    if isinstance(found := pool.call(plain_use, name), UsageError):
        raise found
    plain, is_safe = found
    if not is_safe:
        return ApiDraft(plain, problem="it was not run, because it may do more than compute")
    trier = _Trier(pool)
    guesses = [_shaped(plain, (4,) * rank) for rank in (2, 4, 3, 1, 5)]
    guesses += [_shaped(plain, (2,) * rank) for rank in (2, 4)]
    drafts = [draft for use in trier.examples(name)[:4] if (draft := trier.widened(use))]
    best = min(drafts, key=lambda draft: (not draft.use.tensors, _written(draft.use)), default=None)
    best = best or next(filter(None, map(trier.widened, guesses)), None)
    return best or ApiDraft(plain, problem=f"Paddle took no call that was tried. Of this one: {trier.why_not(plain)}")


class _Trier:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._losses = pool, 0

    def examples(self, name: str) -> list[Use]:
        with self._pool.spare_worker() as worker:
            try:
                return call_patiently(worker, uses_in_docs, name, timeout=_SECONDS_FOR_EXAMPLES)
            except (WorkerLost, CallFailed):  # Guesses remain.
                return []
            finally:
                worker.stop()

    def why_not(self, use: Use) -> str | None:
        if self._losses >= _MOST_LOSSES:
            return "it crashes or hangs"
        with self._pool.spare_worker() as worker:
            try:
                return call_patiently(worker, why_unusable, use, timeout=_SECONDS_A_TRY)
            except WorkerLost as lost:
                self._losses += 1
                return str(lost)

    def widened(self, use: Use) -> ApiDraft | None:
        use = next(filter(self._works, _as_floats(use)), use) if use.tensors else use
        for place, tensor in enumerate(use.tensors):
            drawn = (_with(use, place, other) for other in _recipes_for(tensor))
            use = next(filter(self._works, drawn), use)
        if _written(use) > _LARGEST_WRITTEN or not self._works(use):
            return None
        if _written(use):
            return ApiDraft(use)
        if len({tensor.shape for tensor in use.tensors}) == 1 and all(t.dtype.kind != "i" for t in use.tensors[1:]):
            ranks = tuple(rank for rank in range(5) if all(self._works(_shaped(use, s[:rank])) for s in _ANY_SHAPES))
            if len(ranks) > 1:
                return ApiDraft(use, ranks)
        highest = max((int(t.fill.high or 0) for t in use.tensors if t.fill and t.dtype.kind == "i"), default=0)
        return ApiDraft(use if highest > _LARGEST_INDEX else self._with_free_dims(use, max(2, highest + 1)))

    def _with_free_dims(self, use: Use, least: int) -> Use:
        """Equal sizes move together, since a kernel that leaves a tie unchecked reads past the end of a tensor."""
        dims: dict[int, Dim] = {}
        for size in dict.fromkeys(size for tensor in use.tensors for size in tensor.shape):
            for start in dict.fromkeys((least, max(least, min(size, _LARGEST_START)))):
                wider = dims | {size: Dim(f"d{len(dims)}", start)}
                if all(self._works(_sized(use, _moved(wider, *turn))) for turn in _TURNS):
                    dims = wider
                    break
        return _sized(use, dims)

    def _works(self, use: Use) -> bool:
        """With several sets of values."""
        return not any(self.why_not(_each(use, partial(TensorConfig.varied, salt=salt))) for salt in range(4))


def _recipes_for(tensor: TensorConfig) -> Iterator[TensorConfig]:
    """The widest values first. Integers may be indices, so they stay within those of the example."""
    own = (tensor.data.min().item(), tensor.data.max().item()) if tensor.size else None
    wide: list[Any] = [None, (-1.0, 1.0), *BOUNDS[1:], own] if tensor.dtype.kind == "f" else [own]
    for low, high in ((tensor.dtype != "bool" and bounds) or (None, None) for bounds in wide):
        yield TensorConfig(tensor.shape, dtype=tensor.dtype, low=low, high=high)


def _written(use: Use) -> int:
    return sum(tensor.size for tensor in use.tensors if tensor.fill is None)


def _each(use: Use, change: Callable[[TensorConfig], Any]) -> Use:
    return replace(use, given=use.given.changed(change))


def _with(use: Use, place: int, tensor: TensorConfig) -> Use:
    old = use.tensors[place]
    return _each(use, lambda other: tensor.varied(salt=100 * place) if other is old else other)


def _shaped(use: Use, shape: tuple[int, ...]) -> Use:
    return _each(use, lambda tensor: tensor.varied(shape))


def _moved(dims: Mapping[int, Dim], first: int, step: int) -> dict[int, Dim]:
    return {old: Dim(dim.name, dim + (first + step * n) % (SPAN + 1)) for n, (old, dim) in enumerate(dims.items())}


def _sized(use: Use, dims: Mapping[int, Dim]) -> Use:
    return _each(use, lambda tensor: tensor.varied([dims.get(size, Dim.fixed(size)) for size in tensor.shape]))


def _as_floats(use: Use) -> Iterator[Use]:
    """Examples like integers and doubles, and back ends float32. The later tensors may be indices."""
    first = use.tensors[0]

    def converted(chosen: Callable[[TensorConfig], bool]) -> Use:
        return _each(use, lambda t: t.with_data(t.data.astype("float32")) if chosen(t) else t)

    if first.dtype.kind == "i":
        yield converted(lambda tensor: tensor.dtype != "bool")
        yield converted(lambda tensor: tensor is first)
    yield converted(lambda tensor: tensor.dtype.kind == "f")
