"""Whole networks of 50 to 200 ops, with weights that keep every layer's values near 1."""

from __future__ import annotations

from ..fusions import Graph, Heads, binary, matmul, plain_layer_norm, reshape, scaled, transpose
from ..sketch import Value
from .attention import projected

#: No block has more ops than the gap between this and 200.
_FEWEST_OPS, _LATEST_START = 50, 165
_CHANNELS = (16, 32, 24, 64, 17, 33)


def network(g: Graph) -> Value:
    return g.choice([_image_classifier, _text_encoder])(g, g.integer(_FEWEST_OPS, _LATEST_START))


def _curve(g: Graph, op_type: str, x: Value) -> Value:
    return g.op(op_type, {"X": x}, {}, x.shape)


def _weights(g: Graph, shape: list[int], summed: int) -> Value:
    bound = (3 / summed) ** 0.5
    return g.weight(shape, fill="distinct", low=-bound, high=bound)


def _conv(g: Graph, x: Value, filters: int, kernel: int, stride: int = 1, groups: int = 1) -> Value:
    summed = x.shape[1] // groups
    weight = _weights(g, [filters, summed, kernel, kernel], summed * kernel**2)
    attrs = {"strides": [stride] * 2, "paddings": [kernel // 2] * 2, "dilations": [1, 1], "groups": groups}
    shape = [x.shape[0], filters, *((size - 1) // stride + 1 for size in x.shape[2:])]
    op_type = "depthwise_conv2d" if groups > 1 else "conv2d"
    return g.op(op_type, {"Input": x, "Filter": weight}, attrs | {"data_format": "NCHW"}, shape)


def _normalised(g: Graph, x: Value) -> Value:
    ranges = {"Scale": (0.5, 1), "Bias": (-0.5, 0.5), "Mean": (-0.5, 0.5), "Variance": (1, 2)}
    given = {slot: g.weight(x.shape[1:2], low=low, high=high) for slot, (low, high) in ranges.items()}
    y, attrs = g.result(x.shape, x.dtype), {"epsilon": 1e-5, "is_test": True, "data_layout": "NCHW"}
    outputs = {"Y": y, "MeanOut": given["Mean"], "VarianceOut": given["Variance"]}
    g.op_with("batch_norm", {"X": x, **given}, attrs, outputs)
    return y


def _averaged(g: Graph, x: Value) -> Value:
    attrs = {"pooling_type": "avg", "ksize": [1, 1], "adaptive": True}
    return g.op("pool2d", {"X": x}, attrs, [*x.shape[:2], 1, 1])


def _dense(g: Graph, x: Value, columns: int) -> Value:
    x = matmul(g, x, _weights(g, [x.shape[-1], columns], x.shape[-1]))
    return binary(g, "add", x, g.weight([columns], low=-0.5, high=0.5), x.rank - 1)


def _residual_block(g: Graph, x: Value) -> Value:
    """As in ResNet. One that narrows the image has a convolution on its shortcut too."""
    filters, stride = (g.choice(_CHANNELS), 2) if g.rarely() else (x.shape[1], 1)
    y = _curve(g, "relu", _normalised(g, _conv(g, x, filters, 3, stride)))
    y = _normalised(g, _conv(g, y, filters, 3))
    return _curve(g, "relu", binary(g, "add", y, _normalised(g, _conv(g, x, filters, 1, 2)) if stride > 1 else x))


def _inverted_block(g: Graph, x: Value) -> Value:
    """As in MobileNet, often with a gate on each channel."""
    wide, curve = 2 * x.shape[1], g.choice(["relu6", "hard_swish", "swish"])
    y = _curve(g, curve, _normalised(g, _conv(g, x, wide, 1)))
    y = _curve(g, curve, _normalised(g, _conv(g, y, wide, g.choice([3, 5]), groups=wide)))
    if g.flag():
        squeezed = _curve(g, "relu", _conv(g, _averaged(g, y), wide // 4, 1))
        y = binary(g, "mul", y, _curve(g, "sigmoid", _conv(g, squeezed, wide, 1)))
    return binary(g, "add", x, _normalised(g, _conv(g, y, x.shape[1], 1)))


def _image_classifier(g: Graph, ops: int) -> Value:
    x = g.feed([g.dim(1, 2), *g.fixed([3, *[g.choice([16, 32, 33])] * 2])])
    x = _curve(g, "relu", _normalised(g, _conv(g, x, g.choice(_CHANNELS), 3, 2)))
    while len(g.ops) < ops:
        x = g.choice([_residual_block, _inverted_block])(g, x)
    x = _averaged(g, x)
    return _dense(g, g.op("flatten_contiguous_range", {"X": x}, {"start_axis": 1, "stop_axis": 3}, x.shape[:2]), 10)


def _text_encoder(g: Graph, ops: int) -> Value:
    heads = Heads(g.choice([2, 4, 1]), g.choice([16, 32, 64]))
    batch, tokens = g.dim(1, 2), g.fixed([g.choice([16, 33, 64, 128])])[0]
    x, mask = g.feed([batch, tokens, *g.fixed([heads.features])]), g.feed([batch, *g.fixed([1, 1]), tokens], high=0)
    curve = g.choice(["gelu", "relu"])
    while len(g.ops) < ops:
        queries, keys, values = (projected(g, x, heads) for _ in range(3))
        scores = binary(g, "add", matmul(g, scaled(g, queries, heads.width**-0.5), keys, flip=True), mask)
        mixed = matmul(g, g.op("softmax", {"X": scores}, {"axis": -1}, scores.shape), values)
        mixed = reshape(g, transpose(g, mixed, 0, 2, 1, 3), x.shape)
        x = plain_layer_norm(g, binary(g, "add", x, _dense(g, mixed, heads.features)))
        y = _dense(g, _curve(g, curve, _dense(g, x, 2 * heads.features)), heads.features)
        x = plain_layer_norm(g, binary(g, "add", x, y))
    return x
