"""`quant=True`: a program as Paddle's quantisation-aware training would freeze it, with every scale set to one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig

#: The slots of the activation, the weight and the result, and the weight's axis of output channels.
_QUANTISED = {
    "conv2d": ("Input", "Filter", "Output", 0),
    "depthwise_conv2d": ("Input", "Filter", "Output", 0),
    "mul": ("X", "Y", "Out", 1),
}
_BITS, _LARGEST = 8, 127
#: The range that every op's output is said to have.
_OUT_THRESHOLD = 3.0


def quantised(program: ProgramConfig) -> ProgramConfig:
    ops, weights = [], dict(program.weights)
    for op in program.ops:
        op = replace(op, attrs={"out_threshold": _OUT_THRESHOLD, **op.attrs})
        if op.type in _QUANTISED and op.inputs[_QUANTISED[op.type][1]][0] in program.weights:
            ops += _between_fake_ops(op, weights)
        else:
            ops.append(op)
    return replace(program, ops=ops, weights=weights)


def _between_fake_ops(op: OpConfig, weights: dict[str, TensorConfig]) -> list[OpConfig]:
    """The op on whole numbers, between the ops that make and undo them. Their weights are added to `weights`."""
    input_slot, weight_slot, output_slot, axis = _QUANTISED[op.type]
    weight, (result,) = op.inputs[weight_slot][0], op.outputs.get(output_slot) or op.outputs["Out"]
    in_scale, scales, whole_in, whole_out = (f"{result}.{part}" for part in ("scale", "scales", "in", "out"))
    values = weights[weight].data
    peaks = np.abs(values).max(tuple(other for other in range(values.ndim) if other != axis), keepdims=True)
    weights[weight] = TensorConfig.of(np.round(values / np.where(peaks, peaks, 1) * _LARGEST), values.dtype)
    weights[in_scale] = TensorConfig.of([1], values.dtype)
    weights[scales] = TensorConfig.of(np.ones(peaks.size), values.dtype)
    quantise = OpConfig(
        "fake_quantize_moving_average_abs_max",
        {"X": op.inputs[input_slot], "InScale": [in_scale]},
        {"Out": [whole_in], "OutScale": [in_scale]},
        {"bit_length": _BITS, "is_test": True},
    )
    dequantise = OpConfig(
        "fake_channel_wise_dequantize_max_abs",
        {"X": [whole_out], "Scales": [scales, in_scale]},
        {"Out": [result]},
        {"quant_bits": [_BITS, _BITS], "quant_axis": axis, "x_num_col_dims": op.attrs.get("x_num_col_dims", 1)},
    )
    inner = replace(op, inputs=op.inputs | {input_slot: [whole_in]}, outputs={output_slot: [whole_out]})
    return [quantise, inner, dequantise]
