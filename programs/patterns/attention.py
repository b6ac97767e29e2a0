"""Attention, in the forms that the transformers have."""

from __future__ import annotations

from ..fusions import Graph, Heads, as_tokens, attend, binary, linear, matmul, reshape, scaled, sparse_matrix, transpose
from ..shape_tensors import like
from ..sketch import Value


def _tokens(g: Graph, x: Value, heads: Heads) -> Value:
    x = as_tokens(g, x)
    return x if x.shape[2] == heads.features or g.rarely() else linear(g, x, heads.features)


def projected(g: Graph, x: Value, heads: Heads, has_bias: bool = True, is_sparse: bool = False) -> Value:
    g.pin(x.shape[2])
    shape, bound = g.fixed([x.shape[2], heads.features]), min(0.5, 2 * x.shape[2] ** -0.5)
    made = matmul(g, x, sparse_matrix(g, *shape) if is_sparse else g.weight(shape, low=-bound, high=bound))
    made = binary(g, "add", made, g.weight(made.shape[2:], low=-1, high=1), 2) if has_bias else made
    return transpose(g, reshape(g, made, [*x.shape[:2], *heads]), 0, 2, 1, 3)


def _masked(g: Graph, scores: Value) -> Value:
    mask = g.choice([scores.shape, [scores.shape[0], *g.fixed([1, 1]), scores.shape[3]]])
    return binary(g, "add", scores, g.feed(mask))


def encoder(g: Graph, x: Value, scales_product: bool = False, is_sparse: bool = False) -> Value:
    """Three projections of one sequence, as BERT has them. The factor is an op, or the product's `alpha`."""
    x = _tokens(g, x, heads := Heads.draw(g))
    queries, keys, values = (projected(g, x, heads, is_sparse=is_sparse) for _ in range(3))
    if scales_product:
        attrs = {"transpose_X": False, "transpose_Y": True, "alpha": heads.factor(g)}
        scores = g.op("matmul", {"X": queries, "Y": keys}, attrs, [*queries.shape[:3], keys.shape[2]])
    else:
        scores = matmul(g, scaled(g, queries, heads.factor(g)), keys, flip=True)
    return attend(g, _masked(g, scores), values)


def rotary(g: Graph, x: Value) -> Value:
    """As RoFormer has it: queries and keys are turned by their position."""
    x = _tokens(g, x, heads := Heads.draw(g))
    cos, sin = (g.feed(g.fixed([1, 1, x.shape[1], heads.width]), low=-1, high=1) for _ in range(2))

    def turned(part: Value) -> Value:
        halves = [g.result([*part.shape[:3], heads.width // 2], part.dtype) for _ in range(2)]
        g.op_with("split", {"X": part}, {"axis": 3, "num": 2}, {"Out": halves})
        swapped = g.op("concat", {"X": halves[::-1]}, {"axis": -1}, part.shape)
        return binary(g, "add", binary(g, "mul", part, cos), binary(g, "mul", swapped, sin))

    queries, keys, values = (projected(g, x, heads) for _ in range(3))
    scores = matmul(g, scaled(g, turned(queries), heads.factor(g)), turned(keys), flip=True)
    return attend(g, _masked(g, scores), values)


def unmasked(g: Graph, x: Value, is_cross: bool = False) -> Value:
    """As a diffusion model has it: no biases and no mask, and often keys and values from a second sequence."""
    x = _tokens(g, x, heads := Heads.draw(g))
    context = g.feed([*like(x.shape[:1]), *g.shape(2)]) if is_cross or g.flag() else x
    queries, keys, values = (projected(g, source, heads, has_bias=False) for source in (x, context, context))
    return attend(g, scaled(g, matmul(g, queries, keys, flip=True), heads.factor(g)), values)
