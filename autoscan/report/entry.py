"""A finding as plain data: all that the console, the Markdown report and the page show of it."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autoscan.engine.check.judge import tolerance_broken
from autoscan.engine.finding import Finding
from autoscan.oracle.failure import native_stack
from autoscan.oracle.nodes import Partition
from autoscan.oracle.values import EXACT, mismatches
from autoscan.program.config import ProgramConfig
from autoscan.program.saved import SavedProgram
from autoscan.report.listing import list_program

_MOST_FRAMES = 12
_MOST_DRAWN_OPS = 24
_MOST_SAVED_OPS_LISTED = 24
#: The rows and columns of an output that are kept, around its worst element.
_WINDOW = (8, 16)


def finding_entry(finding: Finding) -> dict[str, Any]:
    program, partition = finding.evidence.program, finding.partition
    return (
        {
            "id": finding.identity,
            "kind": finding.failure.kind,
            "tester": finding.tester,
            "target": finding.target,
            "case": str(finding.case),
            "variant": str(finding.evidence.check.variant),
            "variants": [],
            "count": 0,
            "message": finding.failure.headline,
            "known_fault": finding.known and finding.known.name,
            "known_note": finding.known and finding.known.note,
            "side": finding.side,
            "load_ops": list(finding.op_libraries),
            "regression": finding.is_regression,
            "against": finding.comparison and finding.comparison.text,
            "flaky": finding.frequency._asdict() if finding.frequency.showed < finding.frequency.tries else None,
            "blame": _blame(finding),
            "stack": native_stack(finding.failure.log)[:_MOST_FRAMES] if finding.failure.kind == "crash" else [],
            "program": _listing(program),
            "op_types": program.op_types,
            "input_elements": sum(tensor.size for tensor in program.inputs.values()),
            "partition": partition and {"engines": partition.engines, "left": _left_to_paddle(partition)},
            "graph": _graph(program, partition, finding.blame.op),
            "difference": _difference(finding),
        }
        | _of_model(finding)
        | ({"by": finding.accepted_by, "entry": finding.entry} if finding.accepted_by else {})
    )


def _of_model(finding: Finding) -> dict[str, Any]:
    found, places = finding.workaround, [place._asdict() for place in finding.places]
    if found is None:
        return {"places": places, "workaround": None} if places else {}
    if isinstance(found, str):
        return {"places": places, "workaround": None, "workaround_tried": {"why_none": found}}
    tried = found._asdict()
    return {"places": places, "workaround": tried.pop("arguments"), "workaround_tried": tried}


def third_opinion(entry: dict[str, Any]) -> str | None:
    """Which side is wrong, for a finding that has two answers."""
    wrong = {"target": f"{entry['target']} is wrong", "reference": "plain Paddle is wrong"}
    if entry.get("side") in wrong:
        return f"{wrong[entry['side']]}, by the NumPy definitions"
    return "not known, as the NumPy definitions do not decide" if entry["kind"] == "value" else None


def _listing(program: ProgramConfig) -> list[str]:
    if not isinstance(program, SavedProgram):
        return list_program(program)
    if len(program.ops) <= _MOST_SAVED_OPS_LISTED:
        return [f"a saved model, with these ops{' in their legacy form' * program.is_pir}:", *list_program(program)]
    feeds, fetch = list_program(ProgramConfig([], {}, program.inputs, program.outputs))[:-1], ", ".join(program.outputs)
    return [*feeds, f"the saved model, unreduced: {len(program.ops):,} ops", f"fetch {fetch}"]


def _blame(finding: Finding) -> dict[str, Any]:
    (place, pass_name, is_kernel), ops = finding.blame, finding.evidence.program.ops
    op = None if place is None else ops[place].type
    parts = [] if place is None else [f"{op}, op {place + 1} of {len(ops)}" if len(ops) > 1 else f"{op}"]
    if pass_name:
        parts.append(f"the pass {pass_name}")
    elif is_kernel:
        parts.append("plain Paddle" if finding.failure.in_reference else "the kernel or its converter, not a pass")
    return {"op": op, "op_index": place, "pass": pass_name, "kernel": is_kernel, "text": "; ".join(parts)}


def _left_to_paddle(partition: Partition) -> list[dict[str, Any]]:
    reasons = dict(partition.refusals)
    return [{"op": op, "reason": reasons.get(op)} for op in partition.left_to_paddle]


def _graph(program: ProgramConfig, partition: Partition | None, blamed: int | None) -> dict[str, Any]:
    """A large program is drawn only up to the blamed op."""
    first = max(0, (blamed or 0) + 1 - _MOST_DRAWN_OPS)
    ops = program.ops[first : first + _MOST_DRAWN_OPS]
    read = {name for op in ops for name in op.input_names}
    return {
        "ops": [
            {
                "index": index,
                "type": op.type,
                "inputs": op.input_names,
                "outputs": op.output_names,
                "place": partition and _place_of(op.type, partition),
            }
            for index, op in enumerate(ops, first)
        ],
        "omitted": len(program.ops) - len(ops),
        "feeds": {name: repr(tensor) for name, tensor in program.inputs.items() if name in read},
        "weights": {name: repr(tensor) for name, tensor in program.weights.items() if name in read},
        "outputs": program.outputs,
    }


def _place_of(op_type: str, partition: Partition) -> str | None:
    """A partition lists only types, and as the passes left them, so the place of an op is not always known."""
    places = {f"engine {number}" for number, ops in enumerate(partition.engines, 1) if op_type in ops}
    if len(partition.engines) == 1 and not partition.left_to_paddle:
        places.add("engine 1")
    if op_type in partition.left_to_paddle or not partition.engines:
        places.add("Paddle")
    return places.pop() if len(places) == 1 else None


def _difference(finding: Finding) -> dict[str, Any] | None:
    evidence, name = finding.evidence, finding.failure.output
    expected, actual = evidence.expected or {}, evidence.actual or {}
    if name is None or name not in expected or name not in actual:
        return None
    want, got = expected[name], actual[name]
    layouts = {
        "output": name,
        "shapes": [list(want.shape), list(got.shape)],
        "dtypes": [want.dtype.name, got.dtype.name],
    }
    if finding.failure.kind != "value":
        return layouts
    tolerance = EXACT if finding.failure.unstable else tolerance_broken(evidence.check, finding.failure, expected)
    wrong = mismatches(want, got, tolerance)
    return layouts | {"differing": int(wrong.sum())} | _window(want, got, wrong)


def _window(want: np.ndarray, got: np.ndarray, wrong: np.ndarray) -> dict[str, Any]:
    """The arrays as rows of their last axis. Values are text, since JSON has no NaN."""
    columns = want.shape[-1] if want.ndim else 1
    want, got, wrong = (array.reshape(-1, columns) for array in (want, got, wrong))
    with np.errstate(all="ignore"):
        gaps = np.where(wrong, np.nan_to_num(np.abs(want.astype(np.float64) - got), nan=math.inf), -1)
    worst = np.unravel_index(gaps.argmax(), gaps.shape)
    starts = [max(0, min(int(at) - most // 2, size - most)) for at, most, size in zip(worst, _WINDOW, want.shape)]
    part = tuple(slice(start, start + most) for start, most in zip(starts, _WINDOW))
    sides = {"expected": want[part], "actual": got[part]}
    texts = {side: [[str(value) for value in row] for row in rows] for side, rows in sides.items()}
    return {"origin": starts, **texts, "wrong": wrong[part].tolist()}
