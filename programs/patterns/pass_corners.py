"""Chains that few models have, and so only a timed scan draws: a plain pattern with one unusual thing in it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from autoscan.program.config import BlockConfig, OpConfig
from autoscan.program.tensor import TensorConfig

from ..activations import as_tensor, cast
from ..fusions import (
    Graph,
    Pattern,
    activation,
    batch_norm,
    binary,
    fc,
    group_norm,
    linear,
    matmul,
    one_of,
    permute,
    product,
    reshape,
    same_size_conv,
    silu,
    transpose,
)
from ..shape_tensors import hold, like
from ..sketch import Value
from .attention import unmasked

_joins = one_of("concat", "stack", "sum")
_on_onednn = one_of("relu", "tanh", "sigmoid", "abs")


def plain_conv(g: Graph, x: Value) -> Value:
    return same_size_conv(g, x, g.integer(2, 4), "conv2d" if x.rank == 4 else "conv3d")


def _any_plain_conv(g: Graph, x: Value) -> Value:
    return same_size_conv(g, x, g.integer(1, 3), g.choice(["conv2d", "conv2d_transpose"]))


def _grouped_deconv(g: Graph) -> Value:
    groups = g.integer(2, 3)
    x = g.feed([g.dim(1, 2), *g.fixed([groups * g.integer(1, 2)]), *g.shape(2, 4)])
    return same_size_conv(g, x, g.integer(1, 3), "conv2d_transpose", groups)


def _stacked(g: Graph, x: Value) -> Value:
    """On a weight, which lies in the plain order."""
    axis = g.integer(0, 2)
    parts = g.some([x, g.weight(x.shape)], 2)
    return g.op("stack", {"X": parts}, {"axis": axis}, [*x.shape[:axis], 2, *x.shape[axis:]])


def _in_blocks(g: Graph, x: Value) -> Value:
    """A result with as many channels as fill the blocks of a fast kernel's own layout."""
    return same_size_conv(g, x, g.choice([16, 32]), g.choice(["conv2d_transpose"] * 3 + ["conv2d"]))


def plain_product(g: Graph, x: Value) -> Value:
    return matmul(g, x, g.weight([x.shape[-1], *g.fixed([g.integer(2, 4)])], low=-1, high=1))


def _trailing_bias(g: Graph, x: Value) -> Value:
    hold(g, x.shape[-1])
    return binary(g, "add", x, g.weight(x.shape[-1:]))


def _fed_bias(g: Graph, x: Value) -> Value:
    bias = g.feed(g.fixed(x.shape[-1:]))
    return binary(g, "add", x, one_of("sin", "erf")(g, bias) if g.flag() else bias)


def _siamese_convs(g: Graph, x: Value) -> Value:
    """One filter on two inputs."""
    y = plain_conv(g, x)
    conv = g.ops[-1]
    inputs = {"Input": g.feed(like(x.shape)), "Filter": Value(conv.inputs["Filter"][0], (), x.dtype)}
    g.op(conv.type, inputs, conv.attrs, y.shape)
    return y


def _exclusive_sum(g: Graph, x: Value) -> Value:
    return g.op("cumsum", {"X": x}, {"axis": g.axis(x.rank), "exclusive": True, "reverse": False}, x.shape)


def _one_number_a_layer(g: Graph, x: Value) -> Value:
    return binary(g, "add", x, g.weight(g.fixed([1])), 1)


def _loose_batch_norm(g: Graph, x: Value, forms: Sequence[str]) -> Value:
    """Its parameters are absent or fed, or lie along the axis that the layer before did not take for channels."""
    form = g.choice(forms)
    size, y = x.shape[-1 if form == "crossed" else 1], g.result(x.shape, x.dtype)
    hold(g, size)
    vector = partial(g.weight, [size], x.dtype)
    mean, variance = vector(low=-1, high=1), vector(low=0.05, high=3)
    inputs = {"X": [x], "Mean": [mean], "Variance": [variance], "Scale": [vector()], "Bias": [vector()]}
    if form in ("absent", "fed"):
        inputs[g.choice(["Scale", "Bias"])] = [g.feed(g.fixed([size]))] if form == "fed" else []
    elif form == "unscaled":
        inputs["Scale"] = []
    attrs = {"epsilon": 1e-5, "is_test": True, "data_layout": "NHWC" if form == "crossed" else "NCHW"}
    g.op_with("batch_norm", inputs, attrs, {"Y": y, "MeanOut": mean, "VarianceOut": variance})
    g.made.append(y)
    return y


def _unscaled_batch_norm(g: Graph) -> Value:
    return _loose_batch_norm(g, g.feed(g.shape(g.integer(2, 4)), g.choice(["float32", "float64"])), ["unscaled"])


def _factor(g: Graph, x: Value, **tensors: Value) -> Value:
    attrs = {"scale": g.choice([0.5, 2.0, -1.5]), "bias": 0.0, "bias_after_scale": True}
    return g.op("scale", {"X": x, **tensors}, attrs, x.shape)


def _two_factors(g: Graph, x: Value) -> Value:
    """One after the other, or side by side."""
    return _factor(g, g.choice([_factor(g, x), x]))


def _factor_in_tensors(g: Graph, x: Value) -> Value:
    slots = ["ScaleTensor", *["BiasTensor"] * 2 * g.recipes["scale"].is_paddle3]
    return _factor(g, x, **{g.choice(slots): as_tensor(g, 2.0, "float32")})


def _forked(g: Graph, x: Value) -> Value:
    """Two readers, of which the first could run in place."""
    one_of("floor", "ceil", "round", "erf", "silu", "square")(g, x)
    return one_of("flip", "sin", "tanh")(g, x) if g.usually() else x


def _truth(g: Graph, x: Value) -> Value:
    attrs = {"dim": [-1], "keep_dim": False, "reduce_all": False}
    return cast(g, g.op(g.choice(["reduce_all", "reduce_any"]), {"X": x}, attrs, x.shape[:-1], "bool"), "float32")


def _squeezed_and_turned(g: Graph) -> Value:
    kept = g.shape(g.integer(1, 3), 3)
    axis = g.integer(0, len(kept))
    x = g.feed([*kept[:axis], *g.fixed([1]), *kept[axis:]])
    x = _on_onednn(g, x) if g.usually() else x
    order = g.some(range(len(kept)), len(kept))
    squeezed = g.op("squeeze2", {"X": x}, {"axes": [axis]}, kept)
    turned = transpose(g, squeezed, *(order if g.flag() else [place - len(kept) for place in order]))
    if g.flag():
        _on_onednn(g, x)
    return _joins(g, turned) if g.rarely() else turned


def _turned_vectors(g: Graph) -> Value:
    """A product of a reshaped tensor whose axes are mostly of size 1, and whose innermost becomes a batch."""
    sizes = [*g.some([g.integer(2, 5), 1, 1], 3), g.integer(2, 5)]
    x = reshape(g, g.feed(g.fixed([sizes[0] * sizes[1], sizes[2] * sizes[3]])), sizes)
    first = g.choice([axis for axis, size in enumerate(sizes) if size == 1])
    x = transpose(g, x, first, 3, *g.some([axis for axis in range(3) if axis != first], 2))
    y = g.feed(g.fixed([*[1] * 3 * g.at_corner(), x.shape[-1], 2]), low=-1, high=1)
    return g.op("matmul_v2", {"X": x, "Y": y}, {"trans_x": False, "trans_y": False}, [*y.shape[:-4], *x.shape[:-1], 2])


def _rows_of_fixed_width(g: Graph) -> Value:
    """A reshape that gives the width, so that more channels become more rows."""
    x = g.feed([g.dim(1, 3), g.dim(2, 4), *g.fixed([1, 1])])
    rows = g.op("reshape2", {"X": x}, {"shape": [-1, int(x.shape[1])]}, [int(size) for size in x.shape[:2]])
    return matmul(g, rows, g.weight(g.fixed([rows.shape[1], 2]), low=-1, high=1), op_type="matmul")


def _row_and_matrix(g: Graph) -> Value:
    """The operand of lower rank is the larger."""
    width = g.dim(1, 3)
    x, y = g.feed([*g.fixed([1, g.integer(1, 2), 1]), width]), g.operand([g.dim(3, 5), width])
    op_type = g.choice(["elementwise_add", "elementwise_mul", "elementwise_sub"])
    return g.op(op_type, {"X": x, "Y": y}, {"axis": -1}, [*x.shape[:2], *y.shape])


def _constant(g: Graph) -> Value:
    """An output that depends on no feed."""
    if g.usually():
        x = g.feed(g.shape(2))
        if g.flag():
            activation(g, x)
    return g.op("fill_constant", {}, {"shape": [2], "value": 1.5, "dtype": 5}, [2], "float32")


def _fed_levels(g: Graph) -> Value:
    """The caller has quantised the input, so no pass can remove the op."""
    x = g.feed(g.shape(g.integer(1, 3)), fill="halves")
    scale, zero = (g.weight(g.fixed([1]), low=number, high=number) for number in (3, 0))
    return g.op("dequantize_linear", {"X": x, "Scale": scale, "ZeroPoint": zero}, {"quant_axis": -1}, x.shape)


def _quantised_rows(g: Graph) -> Value:
    x = g.feed([g.dim(1, 3), *g.fixed([g.integer(2, 5)])], fill="halves")
    y = g.use("dequantize_linear", x)[0]
    g.made[:] = [x, y]
    return y


def _in_a_block(g: Graph, x: Value) -> Value:
    """An `if` that is always taken."""
    inner, out, scope = (g.result(x.shape, x.dtype) for _ in range(3))
    ops = [
        OpConfig("scale", {"X": [x.name]}, {"Out": [inner.name]}, {"scale": 2.0}),
        OpConfig("assign", {"X": [inner.name]}, {"Out": [out.name]}),
    ]
    attrs = {"is_scalar_condition": True, "sub_block": BlockConfig(ops, [inner.name])}
    inputs = {"Cond": g.add(TensorConfig.of(True), fed=True), "Input": x}
    g.op_with("conditional_block", inputs, attrs, {"Out": out, "Scope": scope})
    g.ops[-1].outputs_var_type[scope.name] = "step_scopes"
    return out


_PLACEMENT, _IMAGE, _ANY = "(mkldnn|onednn)_placement", (4,), (2, 3, 4)

PASS_CORNERS = (
    Pattern(_PLACEMENT, _IMAGE, [_in_blocks, one_of("slice", "split", "concat")]),
    Pattern(_PLACEMENT, _IMAGE, [_in_blocks, _stacked]),
    Pattern(_PLACEMENT, (2, 1, 3), [product, one_of("prelu", "reshape2"), linear]),
    Pattern(_PLACEMENT, (), [], _row_and_matrix),
    Pattern("^fc_(mkldnn|onednn)", _IMAGE, [plain_conv, fc]),
    Pattern("^fc_(mkldnn|onednn)", (), [_trailing_bias], _quantised_rows),
    Pattern("conv3d_bias", (5,), [plain_conv, _trailing_bias]),
    Pattern("conv2d(_transpose)?_bn", _IMAGE, [_any_plain_conv, partial(_loose_batch_norm, forms=["absent", "fed"])]),
    Pattern("transpose_bn", (), [partial(_loose_batch_norm, forms=["plain"])], _grouped_deconv),
    Pattern("conv_bn", _IMAGE, [plain_conv, partial(_loose_batch_norm, forms=["crossed"])]),
    Pattern("eltwiseadd_bn|conv2d_bias_bn", _IMAGE, [plain_conv, _one_number_a_layer, batch_norm]),
    Pattern(
        "conv_(affine_channel|bn)", _IMAGE, [_siamese_convs, one_of("affine_channel", "affine_channel", "batch_norm")]
    ),
    Pattern("matmul(_v2)?_scale", _ANY, [plain_product, _two_factors]),
    Pattern("operator_scale", (2, 2, 3, 4), [plain_product, _trailing_bias, _two_factors]),
    Pattern("operator_scale", _ANY, [_trailing_bias, _factor_in_tensors]),
    Pattern("matmul_add_act", (2,), [plain_product, _fed_bias]),
    Pattern("squeeze2?_transpose", (), [], _squeezed_and_turned),
    Pattern("reshape_transpose_matmul", (), [], _turned_vectors),
    Pattern("reshape2_matmul", (), [_trailing_bias], _rows_of_fixed_width),
    Pattern("operator_(reshape|unsqueeze)", (1,), [permute, one_of("reshape2", "unsqueeze2")]),
    Pattern("pir-onednn", _ANY, [_on_onednn, _forked]),
    Pattern("pir", _ANY, [activation, _exclusive_sum]),
    Pattern("pir", _IMAGE, [one_of("pool2d"), fc]),
    Pattern("pir", _ANY, [fc, one_of("silu", "floor", "tanh", "relu")]),
    Pattern("pir", _ANY, [_truth]),
    Pattern("pir", (), [], _fed_levels),
    Pattern("pir|pir-onednn|onnxruntime", (), [], _unscaled_batch_norm),
    Pattern("^groupnorm_act", _IMAGE, [group_norm, silu]),
    Pattern("cross_multihead", (3,), [partial(unmasked, is_cross=True)]),
    Pattern("constant_folding", (), [], _constant),
    Pattern("simplify", _ANY, [one_of("dropout"), _in_a_block]),
)
