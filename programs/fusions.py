"""The steps that patterns are made of. Each also draws forms that must not fuse."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from hypothesis.strategies import DrawFn

from autoscan.program.fills import Fill
from autoscan.program.tensor import TensorConfig

from .activations import cast
from .recipe import Recipe
from .shape_tensors import like
from .sketch import MOST_ELEMENTS, Sketch, Value
from .windows import divisor

#: oneDNN appends the first ones to a kernel. The rest must stay ops of their own.
_ACTIVATIONS = (
    *("relu", "abs", "clip", "gelu", "hard_sigmoid", "hard_swish", "leaky_relu", "mish") * 2,
    *("relu6", "sigmoid", "swish", "tanh") * 2,
    *("sqrt", "silu", "elu", "softplus", "prelu"),
)


class Graph(Sketch):
    """A sketch that can call on any recipe."""

    has_one_op = False

    def __init__(self, draw: DrawFn, recipes: Mapping[str, Recipe], may_lean: bool = False) -> None:
        super().__init__(draw, may_lean)
        self.recipes = recipes
        #: The tensors that have a LoD, which only their own pattern may read.
        self.sequences: set[Value] = set()

    def use(self, op_type: str, x: Value) -> list[Value]:
        recipe = self.recipes[op_type]
        if "low" in (domain := recipe.values()) and "high" in domain:
            x = self.within(x, domain["low"], domain["high"])
        made = recipe.apply(self, x)
        results = [made] if isinstance(made, Value) else list(made)
        self.made += [value for value in results if value not in self.made]
        return results

    def usually(self) -> bool:
        """True where a step takes the form that fuses."""
        return not self.rarely()


Step = Callable[[Graph, Value], Value]


def one_of(*op_types: str) -> Step:
    """Any use of one of these ops that its recipe can draw, or none where the tensor suits none."""

    def step(g: Graph, x: Value) -> Value:
        fitting = [op_type for op_type in op_types if g.recipes[op_type].takes(x)]
        return g.use(g.choice(fitting), x)[0] if fitting else x

    return step


def reshape(g: Graph, x: Value, shape: Sequence[int]) -> Value:
    """The batch stays free to move where it is kept."""
    keeps_batch = bool(x.rank and shape and shape[0] is x.shape[0])
    g.pin(*x.shape[keeps_batch:])
    sizes = [g.choice([0, -1])] * keeps_batch + [int(size) for size in shape[keeps_batch:]]
    return g.op("reshape2", {"X": x}, {"shape": sizes}, shape)


def transpose(g: Graph, x: Value, *order: int) -> Value:
    return g.op("transpose2", {"X": x}, {"axis": order}, [x.shape[axis] for axis in order])


def with_rank(g: Graph, x: Value, rank: int) -> Value:
    if x.rank == rank:
        return x
    return reshape(g, x, [*x.shape[: rank - 1], math.prod(x.shape[rank - 1 :]), *[1] * rank][:rank])


def binary(g: Graph, op_type: str, x: Value, y: Value, axis: int = -1) -> Value:
    return g.op(f"elementwise_{op_type}", {"X": x, "Y": y}, {"axis": axis}, max(x.shape, y.shape, key=len))


def matmul(g: Graph, x: Value, y: Value, flip: bool = False, op_type: str = "matmul_v2") -> Value:
    attrs = {"trans_x": False, "trans_y": flip}
    if op_type == "matmul":
        attrs = {"transpose_X": False, "transpose_Y": flip}
    return g.op(op_type, {"X": x, "Y": y}, attrs, [*x.shape[:-1], y.shape[-2 if flip else -1]])


def scaled(g: Graph, x: Value, factor: float) -> Value:
    attrs = {"scale": factor, "bias": 0.0 if g.usually() else 0.5, "bias_after_scale": g.usually()}
    return g.op("scale", {"X": x}, attrs, x.shape)


def scale(g: Graph, x: Value) -> Value:
    return scaled(g, x, g.choice([0.5, 2.0, -1.5])) if g.usually() else g.use("scale", x)[0]


def _channel_axis(g: Graph, x: Value) -> int:
    """Where the latest layer put its channels."""
    for op in reversed(g.ops):
        if layout := op.attrs.get("data_format") if "conv" in op.type else op.attrs.get("data_layout"):
            return x.rank - 1 if layout.endswith("C") else min(1, x.rank - 1)
        if op.type in ("matmul", "matmul_v2", "mul"):
            break
    return x.rank - 1


def bias(g: Graph, x: Value) -> Value:
    """A vector added along the channels, or along another axis, or spelt in another way."""
    if x.rank == 0:
        return binary(g, "add", x, g.weight([]))
    axis = _channel_axis(g, x) if g.integer(0, 3) < 3 else g.integer(0, x.rank - 1)
    form = g.choice(["vector"] * 7 + ["full rank", "full rank", "one", "swapped"])
    if form == "full rank":
        shape = [size if place == axis else g.fixed([1])[0] for place, size in enumerate(x.shape)]
        return binary(g, "add", x, g.weight(shape))
    vector = (g.weight if g.integer(0, 9) < 9 else g.feed)(g.fixed([1]) if form == "one" else [x.shape[axis]])
    operands = (vector, x) if form == "swapped" and x.rank > 1 else (x, vector)
    return binary(g, "add", *operands, -1 if axis == x.rank - 1 and g.flag() else axis)


def residual(g: Graph, x: Value) -> Value:
    """A second branch added on either side: an earlier tensor, a feed, or what an op makes of one."""
    if g.rarely():
        return g.use("elementwise_add", x)[0]
    other = g.peer(x) if g.integer(0, 2) == 2 else g.feed(x.shape)
    other = activation(g, other) if g.flag() else other
    return binary(g, "add", *((other, x) if g.flag() else (x, other)))


def _columns(g: Graph, x: Value) -> int:
    return g.width(g.integer(1, 6), max(x.size // x.shape[-1], x.shape[-1]))


def linear(g: Graph, x: Value, columns: int | None = None) -> Value:
    """A product with a matrix of weights, in any of the three ops that spell one."""
    x = x if x.rank > 1 else with_rank(g, x, 2)
    op_type = g.choice(["matmul_v2", "matmul_v2", "matmul", "mul"])
    shape, flip = [x.shape[-1], *g.fixed([columns or _columns(g, x)])], op_type != "mul" and g.integer(0, 7) == 7
    weight = g.weight(shape[::-1] if flip else shape, low=-1, high=1)
    if op_type != "mul":
        return matmul(g, x, weight, flip, op_type)
    attrs = {"x_num_col_dims": x.rank - 1, "y_num_col_dims": 1}
    return g.op("mul", {"X": x, "Y": weight}, attrs, [*x.shape[:-1], shape[1]])


def activations(g: Graph, x: Value) -> Value:
    for _ in range(g.choice([1, 2, 1, 2, 3])):
        x = activation(g, x)
    return x


def same_size_conv(
    g: Graph, x: Value, filters: int, op_type: str = "conv2d", groups: int = 1, kernel: int = 0
) -> Value:
    """`filters` are those of each group."""
    kernel, channels, ones = kernel or g.choice([1, 3]), x.shape[1], [1] * (x.rank - 2)
    g.pin(channels)
    shape = [channels, filters] if "transpose" in op_type else [filters * groups, channels // groups]
    weight = g.weight(g.fixed([*shape, *[kernel] * len(ones)]), low=-1, high=1)
    attrs = {"strides": ones, "paddings": [kernel // 2] * len(ones), "dilations": ones, "groups": groups}
    out, layout = [x.shape[0], filters * groups, *x.shape[2:]], "NCHW" if x.rank == 4 else "NCDHW"
    return g.op(op_type, {"Input": x, "Filter": weight}, attrs | {"data_format": layout}, out)


def conv(g: Graph, x: Value, op_type: str = "conv2d") -> Value:
    """Half of them are as plain as most models have them, which is all that some passes take."""
    if g.flag():
        return g.use(op_type, x)[0]
    return same_size_conv(g, x, g.width(g.choice([2, 1, 3, 8, 17]), max(x.size // x.shape[1], x.shape[1])), op_type)


def batch_norm(g: Graph, x: Value) -> Value:
    """Usually on the channels of the layer before, with its running statistics."""
    if g.integer(0, 2) == 2 or x.rank != 4:
        return one_of("batch_norm")(g, x)
    axis, y = 1 if (_channel_axis(g, x) == 1) != g.at_corner() else 3, g.result(x.shape, x.dtype)
    inputs = {slot: g.weight([x.shape[axis]], low=-2, high=2) for slot in ("Scale", "Bias", "Mean")}
    inputs |= {"Variance": g.weight([x.shape[axis]], low=0.05, high=3), "X": x}
    attrs = {"epsilon": 1e-5, "is_test": True, "data_layout": "NCHW" if axis == 1 else "NHWC"}
    spares = {"MeanOut": inputs["Mean"], "VarianceOut": inputs["Variance"]}
    if g.at_corner():
        attrs["trainable_statistics"], spares["ReserveSpace"] = True, g.result([], "uint8")
    g.op_with("batch_norm", inputs, attrs, {"Y": y, **spares})
    g.made.append(y)
    return y


def residual_block(g: Graph, x: Value) -> Value:
    """A convolution added to what it was made from."""
    made = same_size_conv(g, activation(g, x) if g.flag() else x, x.shape[1])
    made = g.choice([lambda _, same: same, bias, batch_norm, activation])(g, made)
    return binary(g, "add", *((x, made) if g.flag() else (made, x)))


def sparse_matrix(g: Graph, rows: int, columns: int) -> Value:
    """Two zeros in every four rows. Paddle's pruning says so in the weight's name, which is all that passes read."""
    values = Fill(seed=g.integer(0, 99), low=-0.5, high=0.5).make((int(rows), int(columns)), np.dtype("float32"))
    weight = g.add(TensorConfig.of(values * (np.arange(rows) % 4 < 2)[:, None]), fed=False)
    marked = replace(weight, name=f"{weight.name}_sparse_2_4")
    g.weights[marked.name] = g.weights.pop(weight.name)
    return marked


def fc(g: Graph, x: Value) -> Value:
    """The fused op itself, as a model has it that was saved after its passes."""
    g.pin(x.shape[-1])
    shape = g.fixed([x.shape[-1], _columns(g, x)])
    weight = sparse_matrix(g, *shape) if g.flag() else g.weight(shape, low=-1, high=1)
    attrs = {"in_num_col_dims": x.rank - 1, "activation_type": g.choice(["", "relu"])}
    return g.op("fc", {"Input": x, "W": weight, "Bias": g.weight(shape[1:])}, attrs, [*x.shape[:-1], shape[1]])


def plain_layer_norm(g: Graph, x: Value) -> Value:
    parameters = {slot: g.weight(x.shape[-1:], low=-2, high=2) for slot in ("Scale", "Bias")}
    return g.op("layer_norm", {"X": x, **parameters}, {"epsilon": 1e-5, "begin_norm_axis": x.rank - 1}, x.shape)


def group_norm(g: Graph, x: Value) -> Value:
    """Usually as a diffusion model has it."""
    if g.rarely() or x.rank != 4:
        return one_of("group_norm")(g, x)
    g.pin(x.shape[1])
    parameters = {slot: g.weight(g.fixed([x.shape[1]]), low=-2, high=2) for slot in ("Scale", "Bias")}
    attrs = {"epsilon": 1e-5, "groups": divisor(g, x.shape[1]), "data_layout": "NCHW"}
    return g.op("group_norm", {"X": x, **parameters}, attrs, x.shape)


def embeddings(g: Graph) -> Value:
    """The sum of a token's, a position's and a segment's rows."""
    features, is_old = g.width(g.choice([8, 4, 24]), 18), g.rarely()
    shape = [g.dim(1, 3), g.dim(), *g.fixed([features])]

    def rows() -> Value:
        table = g.weight([g.integer(2, 9), features])
        ids = g.feed([*shape[:2], *g.fixed([1] * is_old)], "int64", low=0, high=table.shape[0] - 1)
        attrs = {"padding_idx": -1 if g.usually() else 0}
        return g.op("lookup_table" if is_old else "lookup_table_v2", {"W": table, "Ids": ids}, attrs, shape)

    total = rows()
    for _ in range(g.integer(1, 3)):
        total = binary(g, "add", *((total, rows()) if g.usually() else (rows(), total)))
    return plain_layer_norm(g, total) if g.usually() else layer_norm(g, total)


def time_embedding(g: Graph, x: Value) -> Value:
    """A number for each sample and channel, added as a diffusion model adds its step."""
    if g.flag():
        return binary(g, "add", x, g.feed([*like(x.shape[:2]), *g.fixed([1, 1])]))
    return binary(g, "add", x, g.feed(like(x.shape[:2])), 0)


def to_image(g: Graph, x: Value) -> Value:
    """A sequence of pixels, added to another, as an image."""
    x = linear(g, x, g.choice([8, 16, 8, 6]))
    x, height = binary(g, "add", x, g.feed(like(x.shape))), divisor(g, x.shape[1])
    x = reshape(g, x, [x.shape[0], height, x.shape[1] // height, x.shape[2]])
    return transpose(g, x, *((0, 3, 1, 2) if g.usually() else g.some(range(4), 4)))


def adaptive_pool(g: Graph, x: Value) -> Value:
    size = 1 if g.usually() else 2
    attrs = {"pooling_type": g.choice(["avg", "avg", "max"]), "ksize": [size, size], "adaptive": True}
    return g.op("pool2d", {"X": x}, attrs, [*x.shape[:2], size, size])


def dense_layers(g: Graph, x: Value) -> Value:
    for _ in range(g.integer(2, 3)):
        x = linear(g, x)
        x = relu(g, binary(g, "add", x, g.weight(x.shape[-1:]), g.choice([-1, x.rank - 1])))
    return x


def tied_layers(g: Graph, x: Value) -> Value:
    """Two dense layers on one input with one matrix, as tied queries and keys are, each with a bias of its own."""
    weight = g.weight([x.shape[-1], *g.fixed([_columns(g, x)])], low=-1, high=1)
    first, second = (bias(g, matmul(g, x, weight)) for _ in range(2))
    return binary(g, "mul", first, second) if g.flag() else second


def scales(g: Graph, x: Value) -> Value:
    for _ in range(g.choice([1, 2])):
        x = scale(g, x)
    return x


def wide_skip_connection(g: Graph, x: Value) -> Value:
    """A layer_norm of up to 128 features is split into plain ops before any fusion could see it."""
    x = linear(g, x, g.choice([136, 136, 128]))
    return layer_norm(g, residual(g, bias(g, x) if g.flag() else x))


def parallel_convs(g: Graph, x: Value) -> Value:
    """Convolutions of one tensor, joined."""
    filters = g.integer(1, 3)
    parts = [same_size_conv(g, x, filters) for _ in range(2)]
    shape = parts[0].shape
    parts[1] = parts[1] if g.usually() else activation(g, parts[1])
    axis = 1 if g.usually() else g.integer(0, 3)
    return g.op("concat", {"X": parts}, {"axis": axis}, [*shape[:axis], 2 * shape[axis], *shape[axis + 1 :]])


class Heads(NamedTuple):
    number: int
    width: int

    @classmethod
    def draw(cls, g: Graph) -> Heads:
        return cls(g.integer(1, 3), g.choice([16, 32, 64] if g.is_large else [2, 4, 8]))

    @property
    def features(self) -> int:
        return self.number * self.width

    def factor(self, g: Graph) -> float:
        return self.width**-0.5 if g.usually() else 0.3


def _head_order(g: Graph) -> Sequence[int]:
    return (0, 2, 1, 3) if g.usually() else g.some(range(4), 4)


def split_heads(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 3)
    heads = divisor(g, x.shape[2])
    return transpose(g, reshape(g, x, [*x.shape[:2], heads, x.shape[2] // heads]), *_head_order(g))


def merge_heads(g: Graph, x: Value) -> Value:
    x = transpose(g, with_rank(g, x, 4), *_head_order(g))
    return reshape(g, x, [*x.shape[:2], x.shape[2] * x.shape[3]])


def as_tokens(g: Graph, x: Value) -> Value:
    """The scores grow with the square of the length, so a long sequence becomes a batch of short ones."""
    x = with_rank(g, x, 3)
    batch, tokens, features = x.shape
    if batch * tokens**2 <= 4 * MOST_ELEMENTS:
        return x
    short = max(size for size in range(1, 65) if tokens % size == 0)
    return reshape(g, x, [batch * tokens // short, short, features])


def attend(g: Graph, scores: Value, values: Value) -> Value:
    weights = g.op("softmax", {"X": scores}, {"axis": -1 if g.usually() else g.axis(4)}, scores.shape)
    return merge_heads(g, matmul(g, weights, values))


def packed_attention(g: Graph, x: Value) -> Value:
    """One projection, sliced into queries, keys and values, as a vision transformer has it."""
    x, heads = as_tokens(g, x), Heads.draw(g)
    parts = linear(g, x, 3 * heads.features)
    parts = binary(g, "add", parts, g.weight(parts.shape[2:], low=-1, high=1), 2)
    parts = transpose(g, reshape(g, parts, [*x.shape[:2], 3, *heads]), 2, 0, 3, 1, 4)
    queries, keys, values = (
        g.op(
            "slice",
            {"Input": parts},
            {"axes": [0], "starts": [part], "ends": [part + 1], "decrease_axis": [0], "infer_flags": [1]},
            parts.shape[1:],
        )
        for part in (range(3) if g.usually() else g.some(range(3), 3))
    )
    scores = matmul(g, queries, transpose(g, keys, 0, 1, 3, 2))
    return attend(g, scores if g.flag() else scaled(g, scores, heads.width**-0.5), values)


def classifier(g: Graph, x: Value) -> Value:
    """Pooled features, made a matrix in one of three ways, times weights."""
    x = with_rank(g, x, 4)
    if g.usually():
        x = g.op("reduce_mean", {"X": x}, {"dim": [2, 3], "keep_dim": True, "reduce_all": False}, [*x.shape[:2], 1, 1])
    shape, form = [x.shape[0], math.prod(x.shape[1:])], g.choice(["reshape2", "flatten2", "squeeze2"])
    g.pin(*x.shape[1:])
    if form == "reshape2":
        x = reshape(g, x, shape)
    elif form == "squeeze2" and x.shape[2:] == (1, 1):
        x = g.op("squeeze2", {"X": x}, {"axes": [2, 3]}, shape)
    else:
        x = g.op("flatten2", {"X": x}, {"axis": 1}, shape)
    return matmul(g, x, g.weight(g.fixed([shape[1], g.integer(1, 6)]), low=-1, high=1), op_type="matmul")


def channel_shuffle(g: Graph, x: Value) -> Value:
    x = with_rank(g, x, 4)
    groups = divisor(g, x.shape[1])
    grouped = reshape(g, x, [x.shape[0], groups, x.shape[1] // groups, *x.shape[2:]])
    mixed = transpose(g, grouped, *((0, 2, 1, 3, 4) if g.usually() else g.some(range(5), 5)))
    if g.at_corner(2):
        return reshape(g, mixed, [*x.shape[:2], *x.shape[:1:-1]])
    return reshape(g, mixed, x.shape if g.usually() else x.shape[::-1])


def to_sequence(g: Graph, x: Value) -> Value:
    """An image as a sequence of pixels."""
    x = transpose(g, with_rank(g, x, 4), *((0, 2, 3, 1) if g.usually() else g.some(range(4), 4)))
    return reshape(g, x, [x.shape[0], x.shape[1] * x.shape[2], x.shape[3]])


def spelt_layer_norm(g: Graph, x: Value) -> Value:
    """A layer norm in the nine ops that exporters write for it."""
    x = x if x.rank > 1 else with_rank(g, x, 2)
    first = x.rank - g.choice([1, *range(1, x.rank)])

    def mean(of: Value) -> Value:
        attrs = {"dim": [*range(first, x.rank)], "keep_dim": True, "reduce_all": False}
        return g.op("reduce_mean", {"X": of}, attrs, [*x.shape[:first], *[1] * (x.rank - first)])

    def number(value: float) -> Value:
        return g.weight(g.fixed([1]), low=value, high=value)

    centred = binary(g, "sub", x, mean(x))
    variance = mean(binary(g, "pow", centred, number(2 if g.usually() else 4)))
    padded = binary(g, "add", variance, number(g.choice([1e-5, 5e-4, 1e-5, 0.1])))
    normal = binary(g, "div", centred, g.op("sqrt", {"X": padded}, {}, padded.shape))
    return binary(g, "add", binary(g, "mul", normal, g.weight(x.shape[first:])), g.weight(x.shape[first:]))


def factorisation_machine(g: Graph, x: Value) -> Value:
    """((xy)^2 - x^2 y^2) times a constant."""
    x = with_rank(g, x, 2)
    y = g.operand([x.shape[1], g.dim()], low=-1, high=1)

    def square(of: Value) -> Value:
        return g.op("square", {"X": of}, {}, of.shape)

    terms = [square(matmul(g, x, y, op_type="matmul")), matmul(g, square(x), square(y), op_type="matmul")]
    first, second = terms if g.usually() else terms[::-1]
    gap = binary(g, "sub", first, second)
    half = g.op("fill_constant", {}, {"shape": [1], "value": 0.5, "dtype": 5}, [1], "float32")
    return binary(g, "mul", gap, half)


def computed_weight(g: Graph, x: Value) -> Value:
    """An operand that ops make from weights alone."""
    operand = activations(g, g.weight(x.shape[g.integer(0, x.rank) :]))
    return binary(g, g.choice(["add", "mul", "sub"]), x, operand)


def identity(g: Graph, x: Value) -> Value:
    """Ops that change nothing, or only seem not to."""
    if g.flag():
        return scaled(g, x, 1.0)
    return cast(g, cast(g, x, g.choice(["float32", "float64", "float16", "bool"])), "float32")


activation = one_of(*_ACTIVATIONS)
deconv = partial(conv, op_type="conv2d_transpose")
product, layer_norm = one_of("matmul_v2", "matmul"), one_of("layer_norm")
arithmetic = one_of("elementwise_add", "elementwise_sub", "elementwise_mul", "elementwise_div")
relu, silu, permute = one_of("relu"), one_of("silu"), one_of("transpose2")


class Pattern(NamedTuple):
    #: A regular expression for the names of the passes, or of the targets, that it is drawn for.
    aim: str
    #: The ranks that it starts from.
    ranks: Sequence[int]
    steps: Sequence[Step]
    #: For one that cannot follow another op: makes its own feeds, and the ops before the steps.
    start: Callable[[Graph], Value] | None = None
