"""Small networks with values on no grid, in floats or as post-training quantisation leaves them."""

import numpy as np

from autoscan import OpConfig, ProgramConfig, TensorConfig
from autoscan.oracle.numpy_ops import calculate


def network(seed, is_quantised):
    """One to three layers. Their scales are calibrated on the feed, and some clip its largest values."""
    random = np.random.default_rng(seed)
    is_image, width = bool(seed % 2), int(random.choice([3, 8, 17, 32]))
    program = ProgramConfig([], {}, {"x": TensorConfig([2, width, *[5, 5] * is_image], seed=seed)}, ["x"])

    def add(op_type, inputs, slot="Out", **attrs):
        program.ops.append(OpConfig(op_type, inputs, {slot: [name := f"t{len(program.ops)}"]}, attrs))
        return name

    def stored(values, dtype="float32"):
        program.weights[name := f"w{len(program.weights)}"] = TensorConfig.of(values, dtype)
        return name

    def scaling(op_type, x, scale, axis):
        inputs = {"X": x, "Scale": scale, "ZeroPoint": stored(np.zeros(program.weights[scale].shape))}
        return add(op_type, inputs, "Y", quant_axis=axis, bit_length=8)

    for _ in range(random.integers(1, 4)):
        x, columns = program.outputs[0], int(random.choice([4, 9, 16]))
        values = random.normal(0, width**-0.5, [columns, width, 3, 3] if is_image else [width, columns])
        if is_quantised:
            seen = calculate(program, 3)[x] if program.ops else program.inputs["x"].data
            scale, axis = stored([np.abs(seen).max() * random.choice([1, 1.3, 0.9])]), int(not is_image)
            x = scaling("dequantize_linear", scaling("quantize_linear", x, scale, -1), scale, -1)
            tops = np.abs(values).max((1, 2, 3) if is_image else 0, keepdims=True)
            weight = scaling(
                "dequantize_linear", stored(np.rint(values / tops * 127), "int8"), stored(tops.ravel()), axis
            )
        else:
            weight = stored(values)
        if is_image:
            x = add("conv2d", {"Input": x, "Filter": weight}, "Output", paddings=[1, 1])
        else:
            x = add("matmul_v2", {"X": x, "Y": weight})
        x = add("elementwise_add", {"X": x, "Y": stored(random.normal(0, 0.3, columns))}, axis=1)
        program.outputs, width = [add(str(random.choice(["leaky_relu", "gelu", "tanh"])), {"X": x})], columns
    return program
