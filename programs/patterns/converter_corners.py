"""Chains that only a timed scan draws, for the back ends that take a whole model and rewrite it in their own way."""

from __future__ import annotations

from ..activations import cast
from ..fusions import Graph, Pattern, binary, matmul, one_of, reshape, same_size_conv, transpose
from ..shape_tensors import like
from ..sketch import Value
from ..slicing import OPEN_END
from .pass_corners import plain_conv, plain_product


def _column(g: Graph) -> Value:
    """A result with one channel and one column, which lies alike in every layout."""
    x = g.feed([g.dim(1, 2), g.dim(2, 4), g.dim(1, 3), g.dim(1, 1)])
    return same_size_conv(g, x, 1, kernel=1)


def _moved_in_space(g: Graph, x: Value) -> Value:
    if g.flag():
        return g.op("flip", {"X": x}, {"axis": g.choice([[2], [-2, -1]])}, x.shape)
    return g.op("concat", {"X": [x, g.feed(like(x.shape))]}, {"axis": 3}, [*x.shape[:3], 2 * x.shape[3]])


def _sum_that_may_broadcast(g: Graph, x: Value) -> Value:
    """The other term's channels are free, and in some run it has only one."""
    x = same_size_conv(g, x, 2, kernel=1)
    return binary(g, "add", x, g.feed([*like(x.shape[:1]), g.dim(2, 2), *like(x.shape[2:])]))


def _one_row_a_sample(g: Graph) -> Value:
    return plain_product(g, g.feed([g.dim(1, 3), *g.fixed([1] * g.integer(2, 3)), g.dim(1, 4)]))


def _plain_max_pool(g: Graph, x: Value) -> Value:
    g.pin(*x.shape[2:])
    attrs = {"pooling_type": "max", "ksize": x.shape[2:], "strides": [1, 1], "paddings": [0, 0]}
    return g.op("pool2d", {"X": x}, attrs, [*x.shape[:2], 1, 1])


def _one_number(g: Graph, x: Value) -> Value:
    """At any rank, up to one that adds an axis."""
    number = g.weight(g.fixed([1] * g.choice([1, x.rank + 1])), low=0.5, high=3)
    return binary(g, g.choice(["add", "add", "mul"]), x, number)


def _with_more_axes(g: Graph, x: Value) -> Value:
    return reshape(g, x, [*x.shape, *[1] * (4 - x.rank)])


def _square_attention(g: Graph) -> Value:
    """As many heads as tokens, which may share their keys and values."""
    batch, tokens, width = g.dim(1, 2), g.integer(2, 3), g.integer(1, 4)
    heads = g.choice([tokens, 1])
    queries, keys, values = (
        g.feed([batch, *g.fixed(shape)])
        for shape in ([tokens, tokens, width], [heads, width, tokens], [heads, tokens, width])
    )
    scores = matmul(g, one_of("relu", "tanh")(g, queries), keys)
    weights = g.op("softmax", {"X": scores}, {"axis": -1}, scores.shape)
    return transpose(g, matmul(g, weights, values), 0, 2, 1, 3)


def _through_another_dtype(g: Graph, x: Value) -> Value:
    """Back ends are free to pick the precision of what is not fetched."""
    if g.flag():
        return cast(g, cast(g, x, "float16"), "float32")
    x = cast(g, x, "float64")
    terms = [x, *(g.weight(x.shape, "float64") for _ in range(2))]
    return g.op("sum", {"X": terms}, {}, x.shape)


def _of_scalars(g: Graph) -> Value:
    op_type = g.choice(["where", "elementwise_floordiv", "one_hot_v2"])
    if op_type == "one_hot_v2":
        inputs = {"X": g.feed([], "int32", low=0, high=2), "depth_tensor": g.feed(g.fixed([1]), "int32", low=3, high=3)}
        return g.op(op_type, inputs, {"dtype": 5}, [3], "float32")
    x = g.feed([], "float32" if op_type == "where" else "float64")
    inputs = {"X": x, "Y": g.weight([], x.dtype, low=1, high=4)}
    if op_type == "where":
        return g.op(op_type, inputs | {"Condition": g.weight([], "bool")}, {}, [])
    return g.op(op_type, inputs, {"axis": -1}, [])


def _batch_times_one(g: Graph) -> Value:
    """One operand's batch moves, and the other's is 1."""
    heads, rows, shared = g.fixed([g.integer(1, 3) for _ in range(3)])
    x = matmul(g, g.feed([g.dim(1, 2), heads, rows, shared]), g.feed(g.fixed([1, heads, shared, 2])))
    width = heads * rows * 2
    x = g.op("reshape2", {"X": x}, {"shape": [-1, 1, width]}, [x.shape[0], 1, width])
    attrs = {"x_num_col_dims": (kept := g.integer(1, 2)), "y_num_col_dims": 1}
    return g.op("mul", {"X": x, "Y": g.weight([width, 2], low=-1, high=1)}, attrs, [*x.shape[:kept], 2])


def _last_row_set(g: Graph, x: Value) -> Value:
    """`x[:, :, -1] = value`, where only shape inference knows how many rows there are."""
    x = same_size_conv(g, x, g.integer(1, 2), g.choice(["conv2d_transpose", "conv2d"]))
    attrs = {"dtype": 5, "axes": [2], "starts": [-1], "ends": [OPEN_END], "steps": [1], "decrease_axes": []}
    return g.op("set_value", {"Input": x, "ValueTensor": g.weight(g.fixed([1] * 4))}, attrs, x.shape)


_IMAGE = (4,)

CONVERTER_CORNERS = (
    Pattern("openvino", (), [_moved_in_space], _column),
    Pattern("openvino", _IMAGE, [_sum_that_may_broadcast]),
    Pattern("openvino", (), [_one_number], _one_row_a_sample),
    Pattern("openvino", _IMAGE, [plain_conv, _plain_max_pool, one_of("abs", "abs", "gelu", "hard_swish", "swish")]),
    Pattern("openvino", _IMAGE, [_last_row_set]),
    Pattern("openvino", (2, 3), [_with_more_axes, _one_number, one_of("group_norm", "softmax", "transpose2")]),
    Pattern("openvino", (), [], _square_attention),
    Pattern("openvino", (2, 1, 3), [_through_another_dtype]),
    Pattern("openvino", (), [], _of_scalars),
    Pattern("onnxruntime", (), [], _batch_times_one),
)
