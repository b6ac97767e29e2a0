"""Finding inputs on which an op runs, by trying guesses on the reference."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from autoscan.engine.pool import WorkerPool
from autoscan.engine.sources.cases import case_trial
from autoscan.engine.triage.examiner import Examiner
from autoscan.oracle.failure import error_signature
from autoscan.paddle.reference import Request, run_reference
from autoscan.paddle.signature import Signature
from autoscan.program.case import Case
from autoscan.program.dims import Dim
from autoscan.program.runs import OWN, Arrays
from autoscan.scaffold.draft import SIZE, Draft, Shape, guesses
from autoscan.targets.registry import defaults_without_gpu
from autoscan.workers.worker import WorkerLost

#: A dimension is named by its slot and its axis.
_Place = tuple[str, int]
_SECONDS_A_TRY = 5
_MOST_CRASHES = 10
_BESIDE_THE_POINT = re.compile("not set correctly|no kernels|not registered|type of data")
#: Sizes that all differ, and the least that a tester draws.
_PROBES = ((3, 5, 2, 6, 4), (6, 2, 5, 3, 2), (1, 1, 1, 1, 1))
#: For ops such as log, asin and acosh, whose outputs are not finite on every input.
BOUNDS = (None, (0.1, 3.0), (0.05, 0.95), (1.1, 4.0))


def draft_tester(examiner: Examiner, signature: Signature) -> Draft:
    first = next(guesses(signature))
    if signature.hazard is not None:
        return replace(first, problem=f"it was not run, because {signature.hazard}")
    trier = _Trier(examiner.pool)
    for guess in guesses(signature):
        if draft := trier.with_working_bounds(guess):
            ranks = tuple(rank for rank in range(5) if trier.takes_any_shape(draft, rank))
            return _with_nodes(examiner, replace(draft, ranks=ranks) if any(ranks) else trier.with_free_dims(draft))
    return trier.closest_miss() or replace(first, problem="no guess gave an output with finite values")


class _Trier:
    def __init__(self, pool: WorkerPool) -> None:
        self._pool, self._crashes = pool, 0
        self._refused: dict[str, list[Draft]] = {}

    def closest_miss(self) -> Draft | None:
        """Most guesses fail an op's first checks, so the rarest refusal is likely the one that came last."""
        telling = [drafts for drafts in self._refused.values() if not _BESIDE_THE_POINT.search(drafts[0].problem or "")]
        return min(telling or self._refused.values(), key=len, default=[None])[0]

    def with_working_bounds(self, draft: Draft) -> Draft | None:
        is_float = all(entry.dtype != "int64" or entry.is_index for entry in draft.inputs.values())
        for bounds in BOUNDS if is_float else (None, (1, 9)):
            outputs = self._outputs(bounded := replace(draft, bounds=bounds))
            if _are_usable(outputs):
                return bounded
            if outputs is None and bounds is not None:  # Refused twice, so hardly for its values.
                break
        return None

    def takes_any_shape(self, draft: Draft, rank: int) -> bool:
        """Indices and lists of outputs are valid only beside known sizes, and a weight has sizes of its own."""
        if (
            not draft.inputs
            or draft.weights
            or draft.output_length
            or any(entry.is_index for entry in draft.inputs.values())
        ):
            return False
        if len({entry.shape for entry in draft.inputs.values()}) > 1:
            return False
        return all(_are_usable(self._outputs(_all_shaped(draft, sizes[:rank]))) for sizes in _PROBES)

    def with_free_dims(self, draft: Draft) -> Draft:
        """Name each dimension of the first input that can move, with those of other inputs that move with it."""
        names: dict[_Place, str] = {}
        first = next(iter(draft.inputs), "")
        # Not every kernel checks that the first dimension suits the number of its outputs.
        for axis in range(bool(draft.output_length), len(draft.inputs[first].shape) if first else 0):
            for group in _groups(draft, (first, axis)):
                trial = names | dict.fromkeys(group, f"d{axis}")
                if not names.keys() & group and self._moves(draft, trial):
                    names = trial
                    break
        return _sized(draft, names, dict.fromkeys(names.values(), SIZE))

    def _moves(self, draft: Draft, names: Mapping[_Place, str]) -> bool:
        sizes = [{f"d{axis}": size for axis, size in enumerate(probe)} for probe in (*_PROBES[:2], (2,) * 5)]
        return all(_are_usable(self._outputs(_sized(draft, names, each))) for each in sizes)

    def _outputs(self, draft: Draft) -> Arrays | None:
        if self._crashes >= _MOST_CRASHES:
            return None
        try:
            reference = self._pool.call(run_reference, Request(draft.program()), timeout=_SECONDS_A_TRY)
        except WorkerLost as lost:
            self._crashes += 1
            self._note_refusal(draft, str(lost))
            return None
        if reference.refusal is not None:
            self._note_refusal(draft, reference.refusal)
        return reference.outputs.get(OWN)

    def _note_refusal(self, draft: Draft, reason: str) -> None:
        problem = f"Paddle took none of the guesses. Of this one it said: {reason.partition(' [Hint')[0].rstrip('.')}"
        self._refused.setdefault(error_signature(reason), []).append(replace(draft, problem=problem))


def _are_usable(outputs: Arrays | None) -> bool:
    return outputs is not None and all(array.size and np.isfinite(array).all() for array in outputs.values())


def _all_shaped(draft: Draft, shape: Shape) -> Draft:
    return replace(draft, inputs={slot: replace(entry, shape=shape) for slot, entry in draft.inputs.items()})


def _groups(draft: Draft, place: _Place) -> Iterator[set[_Place]]:
    """The largest first, since a kernel that leaves a tie unchecked reads past the end of the smaller tensor."""
    others = [
        (slot, axis) for slot, entry in draft.inputs.items() for axis in range(len(entry.shape)) if slot != place[0]
    ]
    for wanted in dict.fromkeys((place[1], 0)):
        yield {place, *(other for other in others if other[1] == wanted)}
    yield from ({place, other} for other in others)
    yield {place}


def _sized(draft: Draft, names: Mapping[_Place, str], sizes: Mapping[str, int]) -> Draft:
    def size(place: _Place) -> int:
        return (
            Dim(names[place], sizes[names[place]])
            if place in names
            else Dim.fixed(draft.inputs[place[0]].shape[place[1]])
        )

    inputs = {
        slot: replace(entry, shape=tuple(size((slot, axis)) for axis in range(len(entry.shape))))
        for slot, entry in draft.inputs.items()
    }
    return replace(draft, inputs=inputs)


def _with_nodes(examiner: Examiner, draft: Draft) -> Draft:
    """What Paddle's own teller makes of the op today, where this wheel has one."""
    planners, nodes = [target for target in defaults_without_gpu(examiner.pool.machine) if target.is_paddle_trt], {}
    for sample in [_all_shaped(draft, _PROBES[0][:rank]) for rank in draft.ranks] or [draft]:
        rank = next((len(tensor.shape) for tensor in sample.program().inputs.values()), 0)
        trial = case_trial(Case(sample.program()), planners)
        for verdict in examiner.examine("draft", trial, confirms=False).verdicts:
            if verdict.partition is not None:
                nodes[verdict.check.variant.dynamic_shape, rank] = verdict.partition.counts
    return replace(draft, nodes=nodes)
