"""Searching for the smallest change of configuration with which a whole saved model agrees."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from autoscan.engine.check.runner import Invalid, Runner, target_for
from autoscan.engine.finding import Finding, Workaround
from autoscan.engine.results import Verdict
from autoscan.engine.triage.blame import pass_names
from autoscan.engine.triage.probe import OutOfTime
from autoscan.errors import UsageError
from autoscan.oracle.status import DECLINED, Status
from autoscan.program.check import Check
from autoscan.program.config_calls import parse_call, spell_call
from autoscan.program.runs import OWN, Run
from autoscan.workers.worker import CallFailed, WorkerLost

_OPSETS = (18, 17, 16, 15, 14, 13, 12, 11)
#: The fastest of this many runs counts. The first ones prepare their kernels.
_TIMED_RUNS = 5


class _Step(NamedTuple):
    #: "pass" to delete one, "op" to keep a type of op from the back end, or "fp32" to have one computed in that.
    kind: str
    name: str


class _Change(NamedTuple):
    calls: tuple[str, ...] = ()
    #: One of the user's own calls, to be left out.
    without: str | None = None
    opset: int | None = None
    is_all_fp32: bool = False

    def applied_to(self, check: Check) -> Check:
        kept = tuple(call for call in check.options.config_calls if call != self.without)
        options = replace(check.options, config_calls=kept).with_calls(self.calls)
        precision = "fp32" if self.is_all_fp32 else check.variant.precision
        variant = replace(check.variant, opset=self.opset or check.variant.opset, precision=precision)
        nodes = "any" if options.disabled_ops and check.expected_nodes else check.expected_nodes
        return replace(check, options=options, variant=variant, expected_nodes=nodes)


class Search:
    """`verdicts` are all those of the model on one target, and `findings` say what is likely to help."""

    def __init__(
        self, runner: Runner, verdicts: Sequence[Verdict], findings: Sequence[Finding], deadline: float
    ) -> None:
        self._runner, self._findings, self._deadline = runner, findings, deadline
        decided = sorted((v for v in verdicts if v.status not in DECLINED), key=lambda v: v.status is Status.PASSED)
        self._checks, self._partition = [verdict.check for verdict in decided], decided[0].partition
        self._target = target_for(self._checks[0].target, runner.program)
        self._cured: dict[_Change, bool] = {}
        #: False once the time has run out.
        self.is_complete = True

    def workaround(self) -> Workaround | None:
        try:
            for change in self._cures():
                # Last in a fresh worker, as a deployment would start.
                self._runner.pair.replace_workers(self._target.name)
                if self._agrees(change):
                    return self._described(change)
        except OutOfTime:
            self.is_complete = False
        return None

    def _cures(self) -> Iterator[_Change]:
        check = self._checks[0]
        for call in check.options.config_calls:
            if self._is_cure(_Change(without=call)):
                # The opposite call also works after the user's own, where leaving that out needs an edit.
                opposite = _Change((spell_call(parse_call(call).name, [False]),))
                yield opposite if self._is_cure(opposite) else _Change(without=call)
        if check.variant.opset is not None:
            yield from filter(self._is_cure, (_Change(opset=opset) for opset in _OPSETS))
        for steps in self._families() if self._target.takes_config else ():
            if steps and self._is_cure(self._change(steps)):
                yield self._change(_fewest(steps, [], lambda some: self._is_cure(self._change(some))))
        if check.variant.precision != "fp32":
            yield from filter(self._is_cure, [_Change(is_all_fp32=True)])
        if self._target.switch_off:
            yield from filter(self._is_cure, [_Change((self._target.switch_off,))])

    def _families(self) -> Iterator[list[_Step]]:
        """Ever larger sets of steps. Deleting a pass can itself break a model, so the largest will not always do."""
        target, program, check = self._target, self._runner.program, self._checks[0]
        taken = [op for engine in self._partition.engines for op in engine] if self._partition else program.op_types
        op_types = list(dict.fromkeys(taken))
        ops = [_Step("op", name) for name in op_types if target.call_keeping_out([name], program)]
        if any(other.variant.precision != "fp32" for other in self._checks):
            yield [_Step("fp32", name) for name in op_types if target.call_keeping_fp32([name])]
        blamed = [
            _Step("pass", blame.pass_name)
            if blame.pass_name
            else _Step("op", finding.evidence.program.ops[blame.op].type)
            for finding in self._findings
            if (blame := finding.blame).op is not None
        ]
        blamed = [step for step in dict.fromkeys(blamed) if step.kind == "pass" or step in ops]
        yield blamed
        names: list[str] = []
        with suppress(WorkerLost, CallFailed):
            names = self._runner.call_cpu(pass_names, target, target.sample_program(), check)
        passes = [_Step("pass", name) for name in dict.fromkeys(names) if name not in target.handover_passes]
        yield from (list(dict.fromkeys(blamed + more)) for more in (passes, ops, passes + ops))
        if not ops:
            yield passes + [_Step("pass", name) for name in target.handover_passes if name in names]

    def _change(self, steps: Sequence[_Step]) -> _Change:
        """Passes are deleted last, since most setters restore them."""
        passes, ops, precise = ([step.name for step in steps if step.kind == kind] for kind in ("pass", "op", "fp32"))
        calls = [
            self._target.call_keeping_out(ops, self._runner.program) if ops else None,
            self._target.call_keeping_fp32(precise) if precise else None,
            *(spell_call("delete_pass", [name]) for name in passes),
        ]
        return _Change(tuple(filter(None, calls)))

    def _is_cure(self, change: _Change) -> bool:
        if change not in self._cured:
            if time.monotonic() > self._deadline:
                raise OutOfTime
            self._cured[change] = self._agrees(change)
        return self._cured[change]

    def _agrees(self, change: _Change) -> bool:
        checks = {check.variant: check for check in map(change.applied_to, self._checks)}
        with suppress(Invalid, UsageError):
            attempts = map(self._runner.attempt, checks.values())
            return all(
                not a.failures and a.verdict.status is Status.PASSED and a.verdict.values_compared for a in attempts
            )
        return False

    def _described(self, change: _Change) -> Workaround:
        own = self._checks[0].options
        calls = [call for call in own.config_calls if call != change.without]
        calls += [spell_call("exp_disable_tensorrt_ops", [list(own.disabled_ops)])] * bool(own.disabled_ops)
        calls += [*(spell_call("delete_pass", [name]) for name in own.deleted_passes), *change.calls]
        arguments = [word for call in calls for word in ("--config", call)]
        lines = [f"# Leave out config.{change.without}"] if change.without else list(map(_line, change.calls))
        if change.opset is not None:
            arguments += ["--variant", f"opset{change.opset}"]
            lines.append(f'paddle2onnx.export(model_file, params_file, "model.onnx", opset_version={change.opset})')
        if change.is_all_fp32:
            arguments += ["--variant", "fp32"]
            lines.append(f"# Run the whole model in FP32, not in {self._checks[0].variant.precision.upper()}")
        return Workaround(arguments, lines, self._seconds(_Change()), self._seconds(change))

    def _seconds(self, change: _Change) -> float | None:
        check = change.applied_to(min(self._checks, key=lambda check: check.variant.dynamic_shape))
        own = self._runner.program.inputs
        return self._runner.attempt(replace(check, repeats=_TIMED_RUNS, runs=(Run(OWN, own),))).verdict.run_seconds


def _fewest(steps: list[_Step], taken: list[_Step], cures: Callable[[list[_Step]], bool]) -> list[_Step]:
    """Of steps that cure beside those taken, a part from which none can be left out. The earlier ones are preferred."""
    if len(steps) == 1:
        return steps
    first, second = steps[: len(steps) // 2], steps[len(steps) // 2 :]
    if cures(taken + first):
        return _fewest(first, taken, cures)
    second = _fewest(second, taken + first, cures)
    return second if cures(taken + second) else _fewest(first, taken + second, cures) + second


def _line(call: str) -> str:
    if call.startswith("disable_tensorrt_half_ops("):
        return f"paddle.inference.InternalUtils.{call.replace('(', '(config, ', 1)}"
    return f"config.{call}"
