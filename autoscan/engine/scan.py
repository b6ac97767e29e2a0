"""The scan loop: it draws ahead, keeps every pair busy, and reports results in the order of the draws."""

from __future__ import annotations

import gc
import math
import sys
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import chain
from queue import Empty, SimpleQueue

from hypothesis import Phase, Verbosity

from autoscan.engine import events
from autoscan.engine.interrupts import signals_as_interrupts
from autoscan.engine.results import Result
from autoscan.engine.session import Session
from autoscan.engine.shares import Share, Sightings
from autoscan.engine.sources.base import Source
from autoscan.engine.sources.cases import CaseSource, case_trial
from autoscan.engine.sources.drawing import drawn_trials
from autoscan.engine.sources.kept_draws import KeptDraws, corpus, failed_draws
from autoscan.engine.sources.plan import Plan, PlannedSource, plan_of
from autoscan.engine.sources.statistics import outcome_of, remarks_of
from autoscan.engine.sources.testers import TesterSource, UnusableSource
from autoscan.engine.triage.examiner import is_gone
from autoscan.engine.triage.store import NotSaved
from autoscan.engine.trial import KnownCase, Trial
from autoscan.errors import describe_error
from autoscan.faults.rule import KnownFault
from autoscan.targets.registry import load_target

#: Trials queued for each pair, so that pairs stay busy while a batch is drawn or a finding is reduced.
_AHEAD = 8
#: A batch takes as long to draw for two pairs as for many.
_LEAST_AHEAD = 64
#: With so few pairs a timed scan always chooses among its draws. Its queue is short, so that it learns soon.
_FEW_PAIRS, _AHEAD_OF_FEW = 2, 8
#: About what the draws take among which one program is chosen.
_SECONDS_TO_CHOOSE = 0.03
_GRACE = 5.0
#: The part of a time budget, and the least seconds, for reducing the findings of faults that are known anyway.
_KNOWN_SHARE, _LEAST_FOR_KNOWN = 0.05, 45.0


class _Stream:
    """One source's progress."""

    def __init__(self, session: Session, source: Source, seen: Sightings) -> None:
        self.source, self.plan = source, plan_of(source, session.settings)
        if isinstance(source, PlannedSource):
            source.plan = self.plan
        self.corpus = corpus(session.settings, source, self.plan)
        self.work: Iterator[Trial | KnownCase] | None = _work(session, source, self.plan, self.corpus)
        self.running: deque[tuple[Future[Result], KnownCase | None]] = deque()
        self.share = Share(source.time_share, seen)
        self.is_broken = False

    def to_check(self, trial: Trial, is_choosy: bool) -> Trial | None:
        may_leave_out = self.plan.examples is None and trial.origin is not None and not trial.is_replayed
        return self.source.worth_the_time(trial) if is_choosy and may_leave_out else self.source.with_checks(trial)


def scan(session: Session, sources: Sequence[Source], max_time: float | None = None) -> Generator[events.Event]:
    """Scan the sources. Ctrl-C ends it early, with every event so far and a last one that says so."""
    settings, started = session.settings, time.monotonic()
    max_time = max_time or settings.max_time
    seen: Sightings = {}
    session.findings.seconds_for_known = max(max_time * _KNOWN_SHARE, _LEAST_FOR_KNOWN) if max_time else math.inf
    every = [_Stream(session, source, seen) for source in sources]
    skipped = {stream.source.name: why for stream in every if (why := _why_skipped(session, stream))}
    streams = [stream for stream in every if stream.source.name not in skipped]
    drawing = [stream for stream in streams if stream.source.draws and Phase.generate in stream.plan.phases]
    counts = [stream.plan.examples for stream in drawing]
    yield events.ScanStarted(
        session.pool.environment,
        settings.effective_seed,
        {source.name: () if source.name in skipped else source.targets for source in sources},
        None if max_time or not counts else sum(filter(None, counts)),
        max_time,
        settings.shard,
    )
    yield from map(events.Notice, session.selection.notices())
    for source in sources:
        if isinstance(source, UnusableSource):
            yield events.TesterFailed(source.name, source.skip_reason, is_usage=True)
        elif source.name in skipped:
            yield events.TesterSkipped(source.name, skipped[source.name])
    for stream in (stream for stream in drawing if stream.plan.seed != settings.effective_seed):
        yield events.Notice(f"{stream.source.name} draws with a seed of its own, {stream.plan.seed}.")
    interrupted = False
    try:
        with _tuned_interpreter(), signals_as_interrupts() as raise_if_lost:
            for event in _loop(session, streams, started + (max_time or math.inf)):
                yield event
                raise_if_lost()
    except KeyboardInterrupt:
        interrupted = True
    finally:
        _cancel_waiting(streams)
    yield from map(events.FaultFixed, session.examiner.cases.fixed)
    yield from map(events.EntryDropped, session.examiner.cases.outdated if settings.baseline_update else ())
    yield events.ScanFinished(time.monotonic() - started, interrupted)


def _why_skipped(session: Session, stream: _Stream) -> str | None:
    source, phases = stream.source, stream.plan.phases
    if not source.targets:
        return source.skip_reason
    if not isinstance(source, TesterSource) or not (source.draws or source.has_examples):
        return None
    has_work = {
        Phase.explicit: source.has_examples,
        Phase.generate: source.draws,
        Phase.reuse: source.draws
        and Phase.generate not in phases
        and failed_draws(session.settings.out, source).origins(),
    }
    return None if any(map(has_work.get, phases)) else "Hypothesis's phases leave it no program to run"


def _loop(session: Session, streams: list[_Stream], deadline: float) -> Iterator[events.Event]:
    is_timed = deadline < math.inf
    pairs = session.pool.size
    room_if_timed = _AHEAD_OF_FEW if pairs <= _FEW_PAIRS else pairs * _AHEAD
    room = room_if_timed if is_timed else max(pairs * _AHEAD, _LEAST_AHEAD)
    unfinished: set[Future[Result]] = set()
    ended: SimpleQueue[Future[Result]] = SimpleQueue()
    while streams:
        if time.monotonic() > deadline:
            _cancel_waiting(streams)
        # A GPU check may take minutes, which the budget cannot wait for. A hang on the CPU has ended by then.
        if time.monotonic() > deadline + session.settings.timeout + _GRACE and (left := _abandon(streams)):
            yield events.Notice(f"The time ran out on {left} of the programs, which are not counted.")
        while len(unfinished) < room and (drawing := [s for s in streams if s.work is not None]):
            stream = min(drawing, key=lambda s: s.share.load(len(s.running))) if is_timed else drawing[0]
            with _blaming(stream) as blame:
                is_choosy = is_timed and _has_time_to_choose(stream.share, unfinished, pairs)
                if future := _submit_next(session, stream, deadline, is_choosy):
                    unfinished.add(future)
                    future.add_done_callback(ended.put)
            yield from blame
        with suppress(Empty):
            unfinished.discard(ended.get(block=bool(unfinished), timeout=0.5))
        for stream in streams:
            while stream.running and stream.running[0][0].done():
                with _blaming(stream) as blame:
                    yield from _collect(session, stream, deadline)
                yield from blame
            if isinstance(stream.source, TesterSource) and stream.work is None and not stream.running:
                with _blaming(stream) as blame:
                    stream.source.finish()
                yield from blame
        streams[:] = [stream for stream in streams if stream.work is not None or stream.running]


def _has_time_to_choose(share: Share, unfinished: set[Future[Result]], pairs: int) -> bool:
    """Choosing takes this thread's time. Many workers can outrun it, unless their programs are slow to check."""
    if pairs <= _FEW_PAIRS or share.seconds_a_program > pairs * _SECONDS_TO_CHOOSE:
        return True
    return sum(not future.done() for future in unfinished) >= pairs * _AHEAD * 3 // 4


def _work(session: Session, source: Source, plan: Plan, kept: KeptDraws) -> Iterator[Trial | KnownCase]:
    settings = session.settings
    yield from source.known_cases()
    for entry in list(session.examiner.entries):
        if entry.tester == source.name.rpartition("/")[2] and entry.saved.target in source.targets:
            yield KnownCase(entry, case_trial(entry.saved, [load_target(entry.saved.target)]))
    if source.draws and Phase.reuse in plan.phases:
        yield from failed_draws(settings.out, source).trials()
    yield from kept.trials()
    wanted = plan.examples
    drawn = drawn_trials(source, plan.seed, wanted) if source.draws and Phase.generate in plan.phases else ()
    valid = 0
    for trial in chain(source.listed() if Phase.explicit in plan.phases else (), drawn):
        is_own = source.shard is None or source.shard.has(valid)
        valid += not trial.filtered
        if is_own:
            yield trial


def _submit_next(session: Session, stream: _Stream, deadline: float, is_choosy: bool) -> Future[Result] | None:
    assert stream.work is not None
    for item in stream.work:
        if isinstance(item, KnownCase):
            future = session.pool.submit(session.examiner.examine_known_case, stream.source.name, item, deadline)
        elif trial := stream.to_check(item, is_choosy):
            future = session.pool.submit(_examine, session, stream.source, trial, deadline)
        else:
            continue
        stream.running.append((future, item if isinstance(item, KnownCase) else None))
        return future
    stream.work = None
    return None


def _examine(session: Session, source: Source, trial: Trial, deadline: float) -> Result:
    remarks = source.vet(trial, session.pool) if isinstance(source, TesterSource) else []
    result = session.examiner.examine(source.name, trial, True, deadline)
    result.notices += remarks
    return result


def _collect(session: Session, stream: _Stream, deadline: float) -> Iterator[events.Event]:
    future, known_case = stream.running.popleft()
    if future.cancelled():
        return
    result = future.result()
    yield from map(events.Notice, result.notices)
    if known_case is not None:
        yield from _judge_known_case(stream.source, known_case.fault, result)
        return
    if isinstance(stream.source, CaseSource):
        stream.source.revise(result)
    yield from session.findings.recorded(stream.source, result)
    yield events.ProgramChecked(stream.source.name, result)
    if stream.plan.verbosity >= Verbosity.verbose:
        _print_program(stream.source, result)
    # A deadline that has passed leaves a finding as it was drawn.
    for event in session.findings.report(stream.source, result, deadline if Phase.shrink in stream.plan.phases else 0):
        yield event
        if isinstance(event, events.FaultFound) and isinstance(stream.source, TesterSource):
            yield from map(events.Notice, stream.source.keep_notes(result.trial))
    stream.source.observe(result)
    is_first, origin = stream.share.count(result), result.trial.origin
    if origin is not None and is_first:
        stream.corpus.remember(origin)
    elif origin is not None and result.trial.is_replayed and len(result.verdicts) >= len(result.trial.tasks):
        stream.corpus.forget(origin)  # Another draw shows all that it does, and the deadline did not cut it short.


def _print_program(source: Source, result: Result) -> None:
    program = result.trial.program
    ops = [f"{op.type} {op.attrs}" for op in program.ops] if program else []
    tensors = [f"{name}: {t.dtype} {list(t.shape)}" for name, t in program.tensors.items()] if program else []
    title = f"Trying example for {source.name}: {outcome_of(result)}"
    print(title, *ops, *tensors, *remarks_of(result.trial).notes, sep="\n    ", file=sys.stderr)


def _judge_known_case(source: Source, fault: KnownFault, result: Result) -> Iterator[events.Event]:
    if is_gone(fault, result):
        where = f" on {result.verdicts[0].check.target}" if result.verdicts else ""
        text = f"the known fault {fault.name} no longer shows{where} in its case, {fault.case}."
        yield events.TesterFailed(source.name, f"{text} If it is fixed, remove the rule or narrow its versions.")


@contextmanager
def _blaming(stream: _Stream) -> Iterator[list[events.Event]]:
    """An exception ends the scan of its own tester, and no other."""
    blame: list[events.Event] = []
    try:
        yield blame
    except Exception as error:
        if isinstance(error, NotSaved):
            blame.append(events.FaultFound(error.finding))
        if not stream.is_broken:
            blame.append(events.TesterFailed(stream.source.name, describe_error(error), is_usage=True))
        stream.is_broken = True
        _cancel_waiting([stream])


def _abandon(streams: list[_Stream]) -> int:
    """Stop waiting for what is still running, and say how much that was."""
    before = sum(len(stream.running) for stream in streams)
    for stream in streams:
        stream.running = deque(entry for entry in stream.running if entry[0].done())
    return before - sum(len(stream.running) for stream in streams)


def _cancel_waiting(streams: list[_Stream]) -> None:
    for stream in streams:
        stream.work = None
        for future, _ in stream.running:
            future.cancel()


@contextmanager
def _tuned_interpreter() -> Iterator[None]:
    interval, is_frozen = sys.getswitchinterval(), gc.get_freeze_count() > 0
    # While a batch is drawn, a pair would otherwise wait 5 ms for the interpreter at each reply.
    sys.setswitchinterval(0.0005)
    if not is_frozen:
        gc.freeze()  # Each full collection would otherwise walk all that a tester has imported, Paddle too.
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        if not is_frozen:
            gc.unfreeze()
