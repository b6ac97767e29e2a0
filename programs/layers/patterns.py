"""The chains of layers that the passes of Paddle 3's IR look for. Most steps are those of `graphs`."""

from __future__ import annotations

from autoscan.program.tensor import TensorConfig

from .. import fusions
from ..fusions import Pattern, activation, activations, batch_norm, bias, conv, deconv, linear, one_of, residual, scale
from ..shape_tensors import hold, like
from ..sketch import Value
from ..windows import divisor
from .script import Script, step


@step
def volume(g: Script, x: Value) -> Value:
    return g.use("conv3d", x)[0]


@step
def depthwise(g: Script, x: Value) -> Value:
    return g.use("depthwise_conv2d", x)[0]


@step
def squeezed(g: Script, x: Value) -> Value:
    """Pooled along one axis, which is then dropped."""
    axis = g.integer(0, x.rank - 1)
    kept = g.say(f"{x.name}.mean({axis}, keepdim=True)", [*x.shape[:axis], 1, *x.shape[axis + 1 :]])
    return g.use("squeeze2", kept)[0]


@step
def flat_linear(g: Script, x: Value) -> Value:
    """A product of two flattened tensors, which gets its shape back before the bias is added."""
    hold(g, *x.shape)
    *outer, inner = map(int, x.shape)
    columns = g.integer(1, 6)
    weight = g.weight([inner, columns, 1], low=-1, high=1)
    product = f"{x.name}.reshape([-1, {inner}]) @ {weight.name}.reshape([{inner}, {columns}])"
    return bias(g, g.say(f"({product}).reshape({[*outer, columns]})", [*outer, columns]))


@step
def shifted(g: Script, x: Value) -> Value:
    """A bias of one number, which is all that some passes take."""
    return g.say(f"{x.name} + {g.weight([1]).name}", x.shape) if g.usually() else bias(g, x)


@step
def forked(g: Script, x: Value) -> Value:
    """Two readers of one result, of which only the last may write over it."""
    y = activation(g, x)
    first, second = (one_of("sin", "square", "tanh", "erf", "flip", "relu")(g, y) for _ in range(2))
    return g.say(f"{first.name} - {second.name}", x.shape)


@step
def twice(g: Script, x: Value) -> Value:
    """One expression two times, and sometimes one of its results is then written to."""
    expression = g.choice(["F.relu({})", "{} * 0.5", "paddle.tanh({})", "paddle.ones_like({})", "{}.clone()"])
    first, second = (g.say(expression.format(x.name), x.shape) for _ in range(2))
    if x.rank and g.flag():
        g.write(f"{g.choice([first, second]).name}[..., {g.choice([0, -1])}] = 1.5")
    return g.say(f"{first.name} {g.choice('+*-')} {activation(g, second).name}", x.shape)


@step
def overwritten(g: Script, x: Value) -> Value:
    """A tensor that is read before and after an element of it is set."""
    y = g.say(f"{x.name} * 0.5", x.shape)
    expression = g.choice(["F.relu({})", "{} + 1.0", "paddle.tanh({})"]).format(y.name)
    before = g.say(expression, x.shape)
    g.write(f"{y.name}[..., {g.choice([0, -1])}] = 1.5")
    return g.say(f"{before.name} - 2.0 * {g.say(expression, x.shape).name}", x.shape)


@step
def with_leftovers(g: Script, x: Value) -> Value:
    """Saved with skip_prune_program, a model keeps a layer that it never calls, and ops that no output needs."""
    g.is_pruned = False
    g.layer("nn.Linear(2, 3)")
    y = activation(g, x)
    if g.flag():
        g.write(f"paddle.cos({g.choice([x, y]).name})")
    return y


@step
def quantised(g: Script, x: Value) -> Value:
    """Passes remove each pair, so only a feed that loses nothing goes through one."""
    hold(g, *x.shape)
    return g.use("quantize_linear", g.feed(like(x.shape), fill="halves"))[0]


@step
def stored_in_steps(g: Script, x: Value) -> Value:
    """A product with weights that are kept as whole numbers of a scale."""
    hold(g, x.shape[-1])
    shape = [int(x.shape[-1]), g.integer(1, 4)]
    inputs = {"X": g.weight(shape, fill="halves", low=-8, high=8)}
    # A pass removes the op, which loses nothing only with a scale of 127, a step of 1.
    scales = {"Scale": [127.0], "ZeroPoint": [0.0]}
    inputs |= {slot: g.add(TensorConfig.of(values), fed=False) for slot, values in scales.items()}
    weight = g.op("dequantize_linear", inputs, {"quant_axis": -1, "round_type": 0}, shape)
    g.made.remove(weight)  # Once the op is gone, it is a weight.
    return g.say(f"{x.name} @ {weight.name}", [*x.shape[:-1], shape[1]])


@step
def encoder(g: Script, x: Value) -> Value:
    hold(g, width := x.shape[2])
    heads = divisor(g, width)
    mask = f", attn_mask={g.feed(like([x.shape[0], 1, 1, x.shape[1]])).name}" if g.flag() else ""
    if g.flag():
        return g.say(f"{g.layer(f'nn.MultiHeadAttention({width:d}, {heads})')}({x.name}{mask})", x.shape)
    settings = f"activation={g.choice(['relu', 'gelu'])!r}, normalize_before={g.flag()}"
    layer = g.layer(f"nn.TransformerEncoderLayer({width:d}, {heads}, {g.integer(1, 8)}, {settings})")
    return g.say(f"{layer}({x.name}{mask.replace('attn', 'src')})", x.shape)


@step
def recurrent(g: Script, x: Value) -> Value:
    """Not nn.RNN around a cell: every such model hangs, by the known fault of a loop's counter."""
    hold(g, width := x.shape[2])
    kind, hidden, both_ways = g.choice(["LSTM", "GRU", "SimpleRNN"]), g.integer(1, 4), g.flag()
    layer = f"nn.{kind}({width:d}, {hidden}, {g.integer(1, 2)}, {'bidirect' if both_ways else 'forward'!r})"
    return g.say(f"{g.layer(layer)}({x.name})[0]", [*x.shape[:2], hidden * (1 + both_ways)])


_IMAGE, _SEQUENCE, _ANY = (4,), (3,), (2, 3, 4)
_product, _permute = one_of("matmul_v2"), one_of("transpose2")

PATTERNS = (
    Pattern("conv_activation", _IMAGE, [conv, activations]),
    Pattern("conv2d_bias_fuse|conv_activation", _IMAGE, [conv, bias, activations]),
    Pattern("conv_concat", _IMAGE, [fusions.parallel_convs, activations]),
    Pattern("conv_elementwise_add", _IMAGE, [fusions.residual_block, activations]),
    Pattern("conv_elementwise_add", _IMAGE, [conv, bias, residual]),
    Pattern("conv2d_bn", _IMAGE, [conv, batch_norm, activation]),
    Pattern("conv2d_bias_bn", _IMAGE, [conv, bias, batch_norm]),
    Pattern("conv3d_bias", (5,), [volume, bias, activation]),
    Pattern("depthwise_conv", _IMAGE, [depthwise, bias, activation]),
    Pattern("transpose_bias_fuse", _IMAGE, [deconv, bias, activation]),
    Pattern("transpose_bn", _IMAGE, [deconv, batch_norm]),
    Pattern("transpose_bias_bn", _IMAGE, [deconv, shifted, batch_norm]),
    Pattern("^fc_|matmul_add_act", _ANY, [linear, bias, activations]),
    Pattern("matmul_reshape_add", (3, 4), [flat_linear, activation]),
    Pattern("operator_(scale|reshape)", _ANY, [linear, bias, one_of("scale", "reshape2")]),
    Pattern("matmul_scale", _ANY, [linear, scale]),
    Pattern("scale_matmul", _ANY, [scale, _product]),
    Pattern("matmul_elementwise_add", _ANY, [_product, residual, activation]),
    Pattern("matmul_activation", _ANY, [_product, activations]),
    Pattern("operator_scale", _ANY, [one_of("matmul_v2", "elementwise_add", "elementwise_mul"), scale, activation]),
    Pattern("reshape_transpose_matmul", _SEQUENCE, [fusions.split_heads, _product]),
    Pattern("matmul_transpose_reshape", _IMAGE, [_product, fusions.merge_heads]),
    Pattern("squeeze_transpose", (3, 4), [squeezed, _permute]),
    Pattern("operator_unsqueeze", _ANY, [one_of("transpose2", "elementwise_mul"), one_of("unsqueeze2")]),
    Pattern("operator_reshape", _ANY, [_permute, one_of("reshape2", "transpose2")]),
    Pattern("batch_norm_act", _ANY, [batch_norm, one_of("relu", "relu", "relu6")]),
    Pattern("softplus_activation", _ANY, [one_of("softplus"), activations]),
    Pattern("elementwise_act", _ANY, [fusions.arithmetic, activations]),
    Pattern("shuffle_channel", _IMAGE, [fusions.channel_shuffle]),
    Pattern("self_attention", _SEQUENCE, [fusions.packed_attention]),
    Pattern("matmul_transpose_reshape", _SEQUENCE, [encoder]),
    Pattern("common_subexpression", _SEQUENCE, [recurrent, activation]),
    Pattern("dead_parameter", _ANY, [with_leftovers, activation]),
    Pattern("constant_folding|dead_code", _ANY, [fusions.computed_weight, activation]),
    Pattern("common_subexpression", _ANY, [twice]),
    Pattern("common_subexpression|inplace", _ANY, [overwritten]),
    Pattern("inplace", _ANY, [forked]),
    Pattern("delete_quant_dequant", _ANY, [quantised]),
    Pattern("delete_weight_dequant", _ANY, [stored_in_steps, bias]),
)
