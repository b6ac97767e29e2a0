"""A finding as a script that needs only Paddle, NumPy and the back end. Users' text enters it as literals alone."""

from __future__ import annotations

import base64
import textwrap
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from autoscan.engine.check.judge import tolerance_broken
from autoscan.engine.check.runner import target_for
from autoscan.engine.finding import Finding
from autoscan.engine.pool import WorkerPool
from autoscan.engine.settings import Settings
from autoscan.oracle.failure import NOT_IN_USE, NOT_REACHED
from autoscan.paddle.reference import Request, run_reference
from autoscan.paddle.wheel import add_op_libraries
from autoscan.program.config import ProgramConfig
from autoscan.program.runs import OWN, Ranges, Run, ShapeRange, feed_ranges, schedule_of
from autoscan.program.saved import SavedProgram
from autoscan.report import repro
from autoscan.report.excerpt import excerpt
from autoscan.report.literals import Literals
from autoscan.targets.base import Repro, Target
from autoscan.targets.registry import is_built_in
from autoscan.targets.repro import plain_outputs
from autoscan.workers.worker import WorkerLost

SCRIPT, _ARRAYS = "repro.py", "repro.npz"
#: Packed tensors of more bytes go into a file of their own.
_LARGEST_EMBEDDED = 2 << 20
_DOCSTRING = '"""Shows the failure below. Exits with 0 once it is fixed, and with 2 where it cannot judge."""'


class NoScript(Exception):
    """Why a finding gets no script."""


def script_files(finding: Finding, settings: Settings, pool: WorkerPool) -> dict[str, str | bytes]:
    """The script and its data by name."""
    target, literals, imports = (
        target_for(finding.evidence.check.target, finding.evidence.program),
        Literals(),
        _Imports(),
    )
    main = _main(finding, target, settings, pool, imports)
    case = literals.of(_failing_case(finding, target, settings, pool))
    for kind in literals.classes:
        imports.name_of(kind)
    packed = literals.packed()
    source = [
        "import base64, io, pathlib, numpy as np",
        *imports.lines,
        _function("failing_case", [f"return {case}"]),
        _function("main", main),
        _loading(packed),
    ]
    try:
        body = excerpt("\n".join(source), imports.packages)
    except (OSError, TypeError) as error:  # How `inspect` says that a module has no source.
        raise NoScript(f"a module of the target cannot be copied: {error}") from None
    script = f'{_header(finding)}\n\n{body}\n\n\nif __name__ == "__main__":\n    main()\n'
    return {SCRIPT: script} if len(packed) <= _LARGEST_EMBEDDED else {_ARRAYS: packed, SCRIPT: script}


class _Imports:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.packages: set[str] = set()

    def name_of(self, item: Callable[..., Any], alias: str = "") -> str:
        """An alias keeps another package's names apart from ours. The script shows the real name."""
        name = getattr(item, "__qualname__", "")
        if not name.isidentifier():
            raise NoScript(f"the target's Repro holds {name or type(item).__name__}, which is no module-level function")
        self.lines.append(f"from {item.__module__} import {name} as {alias or name}")
        self.packages.add(item.__module__.partition(".")[0])
        return alias or name


def _main(finding: Finding, target: Target, settings: Settings, pool: WorkerPool, imports: _Imports) -> list[str]:
    failure, lines, limits = finding.failure, [], []
    if finding.op_libraries:
        lines.append(f"{imports.name_of(add_op_libraries)}({list(finding.op_libraries)!r})")
    if failure.in_reference:
        show = f"{imports.name_of(repro.show_failure_in_paddle)}(failing_case())"
    else:
        part, flow = _part_of(target, finding, pool), imports.name_of(repro.show_failure)
        arguments = [imports.name_of(part.run, "back_end")]
        if target.computes_values and failure.kind != "nodes":
            arguments.append(imports.name_of(part.reference or plain_outputs, "reference"))
        if part.prepare:
            lines.append(f"{imports.name_of(part.prepare, 'prepare')}()")
        case = "failing_case()"
        if isinstance(finding.evidence.program, SavedProgram) and not is_built_in(target.name):
            case = f"{imports.name_of(repro.with_weights_read)}({case})"
        show = f"{flow}({case}, {', '.join(arguments)})"
    if failure.kind == "timeout":
        builds = not failure.in_reference and target.uses_gpu(pool.machine)
        limits.append(f"seconds={settings.timeout + settings.build_timeout * builds}")
    if failure.signature == "memory":
        limits.append(f"memory_mib={settings.memory_limit}")
    return [
        *lines,
        f"with {imports.name_of(repro.workspace)}({', '.join(limits)}):",
        f"    {show}",
        "print('No failure.')",
    ]


def _part_of(target: Target, finding: Finding, pool: WorkerPool) -> Repro:
    try:
        part = target.repro_under(finding.evidence.check.options, finding.failure, pool.machine)
    except Exception as error:  # It may be another package's, and the finding stands without it.
        raise NoScript(f"the target's repro() raised {type(error).__name__}: {error}") from None
    if not isinstance(part, Repro):
        raise NoScript("the target's repro() gives no Repro")
    return part


def _failing_case(finding: Finding, target: Target, settings: Settings, pool: WorkerPool) -> repro.FailingCase:
    failure, evidence, check = finding.failure, finding.evidence, finding.evidence.check
    runs = check.runs or (Run(OWN, evidence.program.inputs),)
    is_dynamic = check.variant.dynamic_shape and not failure.in_reference
    ranges, value_ranges = _ranges(finding, runs, target, settings, pool) if is_dynamic else ({}, {})
    return repro.FailingCase(
        kind=failure.kind,
        program=_beside_script(
            evidence.program, keeps_ops=target.needs_ranges or failure.kind == "nodes" or not is_built_in(target.name)
        ),
        check=replace(
            check,
            expected_nodes=check.expected_nodes if failure.kind == "nodes" else None,
            expected_ops=check.expected_ops if failure.signature == "op list" else None,
            tolerance=tolerance_broken(check, failure, evidence.expected) if evidence.expected else check.tolerance,
            comparator=None,
            ranges=None,
            runs=None,
            reruns=False,
        ),
        schedule=[run.label for run in schedule_of(runs, is_dynamic)] * check.repeats,
        other_feeds={run.label: run.feeds for run in runs if run.label != OWN},
        failed_run=failure.run,
        ranges=ranges,
        value_ranges=value_ranges,
        had_comparator=check.comparator is not None,
        was_absent=failure.signature in (NOT_REACHED, NOT_IN_USE),
    )


def _beside_script(program: ProgramConfig, keeps_ops: bool) -> ProgramConfig:
    """A saved model's script loads the files that its case has."""
    if not isinstance(program, SavedProgram) or program.files is None:
        return program
    return replace(program, ops=program.ops * keeps_ops, files=program.files.beside_case("case"))


def _ranges(
    finding: Finding, runs: tuple[Run, ...], target: Target, settings: Settings, pool: WorkerPool
) -> tuple[Ranges, Ranges]:
    program, declared = finding.evidence.program, finding.evidence.check.ranges
    if target.needs_ranges:
        with suppress(WorkerLost):  # Then an engine that needs an intermediate's range says so in the script.
            request = Request(program, ranges=declared, runs=runs, observes=True)
            reference = pool.call(run_reference, request, timeout=settings.timeout)
            return reference.ranges, reference.value_ranges
    ranges = feed_ranges(program, runs)
    for name, ends in (declared or {}).items():
        ranges[name] = ShapeRange.around(ends.opt, (*ends, *ranges.get(name, ())))
    return ranges, {}


def _header(finding: Finding) -> str:
    failure, check = finding.failure, finding.evidence.check
    where = "in plain Paddle" if failure.in_reference else f"on {finding.target}"
    lines = [f'A failure of kind "{failure.kind}" {where}, under {check.variant}:', *failure.headline.splitlines()]
    if check.comparator is not None:
        lines.append("The tester compared the values in a way of its own. This script has only a tolerance.")
    comments = ("# " + "".join(letter if letter.isprintable() else "?" for letter in line) for line in lines)
    return "\n".join([_DOCSTRING, "", *comments])


def _function(name: str, lines: list[str]) -> str:
    return f"def {name}():\n" + textwrap.indent("\n".join(lines), "    ")


def _loading(packed: bytes) -> str:
    if len(packed) > _LARGEST_EMBEDDED:
        return f"PACKED = np.load(pathlib.Path(__file__).with_name({_ARRAYS!r}))"
    text = base64.b64encode(packed).decode()
    lines = "".join(f'    "{text[start : start + 112]}"\n' for start in range(0, len(text), 112))
    return f"PACKED = np.load(io.BytesIO(base64.b64decode(\n{lines})))" if packed else ""
