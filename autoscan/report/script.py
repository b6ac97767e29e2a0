"""A finding as a script that needs only Paddle, NumPy and the back end. Users' text enters it as literals alone."""

from __future__ import annotations

import base64
import io
import math
import textwrap
from dataclasses import asdict
from typing import Any

import numpy as np

from autoscan.engine.check.judge import tolerance_of
from autoscan.engine.finding import Finding
from autoscan.engine.session import Session
from autoscan.paddle.builder import DTYPE_FROM
from autoscan.program.config import BlockConfig, OpConfig, ProgramConfig
from autoscan.program.config_calls import parse_call
from autoscan.program.cutting import intermediates
from autoscan.program.runs import OWN, Run, ShapeRange, feed_ranges
from autoscan.program.tensor import DTYPE_CODES, TensorConfig
from autoscan.program.variant import Options
from autoscan.report.excerpt import excerpt
from autoscan.report.rendering import render
from autoscan.targets.onnx import nvidia
from autoscan.targets.onnx.export import DEFAULT_OPSET
from autoscan.targets.pir.pipeline import pir_pass_names
from autoscan.targets.tensorrt import planner
from autoscan.targets.tensorrt.native import stand_in

SCRIPT, _ARRAYS = "repro.py", "repro.npz"
#: The template of each built-in target's part.
_BACK_ENDS = {
    "onednn": "passes", "passes": "passes", "pir": "pir", "pir-onednn": "pir", "openvino": "openvino",
    "onnxruntime": "onnxruntime", "tensorrt-onnx": "tensorrt_onnx", "tensorrt": "tensorrt",
    "tensorrt-plan": "tensorrt_plan",
}  # fmt: skip
#: A tensor with more elements is packed, and packed tensors of more bytes go into a file of their own.
_LARGEST_LITERAL = 256
_LARGEST_EMBEDDED = 2 << 20


def script_files(finding: Finding, session: Session) -> dict[str, str | bytes]:
    """The script and its data by name. There are none for a target of someone else's."""
    failure, program, check = finding.failure, finding.evidence.program, finding.evidence.check
    back_end = "reference" if failure.in_reference else _BACK_ENDS.get(finding.target)
    if back_end is None:
        return {}
    runs = check.runs or (Run(OWN, program.inputs),)
    labels = [run.label for run in runs]
    ranges = _ranges(finding, runs) if check.variant.dynamic_shape else {}
    literals = _Literals()
    data = {
        "OPS": program.ops,
        "WEIGHTS": program.weights,
        "OUTPUTS": program.outputs,
        "FEEDS": {run.label: run.feeds for run in runs},
        "LODS": {name: tensor.lod for name, tensor in program.tensors.items() if tensor.lod},
        "SCHEDULE": (labels + labels[:1] * check.variant.dynamic_shape) * check.repeats,
        "RANGES": {name: list(map(list, shapes)) for name, shapes in ranges.items()},
        "WRITTEN": check.expected_outputs if failure.signature == "written" else None,
    }
    text = {name: literals.spread(value) for name, value in data.items()}
    packed = literals.packed()
    is_embedded = len(packed) <= _LARGEST_EMBEDDED
    script = render(
        "script.py.jinja",
        back_end=back_end,
        target=finding.target,
        failure=failure,
        summary=[_printable(line) for line in failure.headline.splitlines()],
        check=check,
        data=text,
        literal=literals.of,
        options=asdict(check.options),
        config_calls=[(name, arguments) for name, *arguments in map(parse_call, check.options.config_calls)],
        opset=check.variant.opset or DEFAULT_OPSET,
        moves=bool(ranges) and not check.variant.concrete_dims,
        op_types=program.op_types,
        inner=intermediates(program),
        has_blocks=_has_blocks(program),
        tolerance=tolerance_of(check, finding.evidence.expected or {}),
        dtype_codes=DTYPE_CODES,
        dtype_from={op: slot for op, slot in DTYPE_FROM.items() if op in program.op_types},
        settings=session.settings,
        has_gpu=bool(session.machine.gpus),
        has_tensorrt=nvidia.has_tensorrt(),
        pass_names=_pir_passes(finding, session) if back_end == "pir" else [],
        embedded=textwrap.wrap(base64.b64encode(packed).decode(), 116) if is_embedded else None,
        arrays_file=None if is_embedded else _ARRAYS,
        planner=excerpt(planner.plan, stand_in.install, Options, ShapeRange) if back_end == "tensorrt_plan" else "",
        teller_log=planner.TELLER_LOG,
    )
    return {SCRIPT: script} if is_embedded else {_ARRAYS: packed, SCRIPT: script}


def _ranges(finding: Finding, runs: tuple[Run, ...]) -> dict[str, ShapeRange]:
    ranges = feed_ranges(finding.evidence.program, runs)
    for name, declared in (finding.evidence.check.ranges or {}).items():
        ranges[name] = ShapeRange.around(declared.opt, (*declared, *ranges.get(name, ())))
    return ranges


def _pir_passes(finding: Finding, session: Session) -> list[str]:
    options = finding.evidence.check.options
    is_needed = options.passes is not None or options.ops_after is not None
    return session.pool.call(pir_pass_names, options, finding.target == "pir-onednn") if is_needed else []


def _has_blocks(program: ProgramConfig) -> bool:
    return any(isinstance(value, BlockConfig) for op in program.ops for value in op.attrs.values())


def _printable(line: str) -> str:
    return "".join(character if character.isprintable() else "?" for character in line)


class _Literals:
    def __init__(self) -> None:
        self._packed: list[np.ndarray] = []

    def spread(self, value: Any) -> str:
        """With an item a line, where one line would be long."""
        if isinstance(value, dict):
            items, ends = [f"{key!r}: {self.of(item)}" for key, item in value.items()], "{}"
        elif isinstance(value, list):
            items, ends = list(map(self.of, value)), "[]"
        else:
            return self.of(value)
        flat = ", ".join(items)
        return (flat if len(flat) < 100 else "\n" + "".join(f"    {item},\n" for item in items)).join(ends)

    def of(self, value: Any) -> str:
        match value:
            case TensorConfig():
                return self._array(value.data)
            case np.ndarray():
                return self._array(value)
            case OpConfig() | BlockConfig():
                return self.of({key: part for key, part in vars(value).items() if part})
            case dict():
                return "{" + ", ".join(f"{str(key)!r}: {self.of(item)}" for key, item in value.items()) + "}"
            case list() | tuple():
                return f"[{', '.join(map(self.of, value))}]"
            case float() if not math.isfinite(value):
                return f"float('{value}')"
        return repr(value)

    def packed(self) -> bytes:
        buffer = io.BytesIO()
        if self._packed:
            np.savez_compressed(buffer, *self._packed)
        return buffer.getvalue()

    def _array(self, array: np.ndarray) -> str:
        if array.size > _LARGEST_LITERAL:
            self._packed.append(array)
            return f"PACKED['arr_{len(self._packed) - 1}']"
        # str() gives the shortest digits that read back exactly.
        values = [float(str(value)) for value in array.ravel()] if array.dtype.kind == "f" else array.ravel().tolist()
        return f"np.array({self.of(values)}, {array.dtype.name!r}).reshape({list(array.shape)})"
