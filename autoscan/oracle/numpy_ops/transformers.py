"""The fused ops of transformers, each as the plain ops that it stands for."""

from .activations import dropout
from .arguments import Array, per_channel
from .arithmetic import total
from .indexing import embedding
from .normalisations import layer_norm
from .products import matmul_v2
from .reductions import softmax
from .registry import define, require


@define("skip_layernorm", alike="X Y")
def skip_layernorm(
    X: Array, Y: Array, Scale: Array, Bias: Array, epsilon: float, begin_norm_axis: int, hidden_size: int | None = None
) -> Array:
    require(begin_norm_axis in (-1, X.ndim - 1) and hidden_size in (None, X.shape[-1]), "a norm of the last axis")
    return layer_norm(total([X, Y]), Scale, Bias, epsilon, -1)


@define("fused_bias_dropout_residual_layer_norm", alike="X Residual", outputs="Y")
def residual_layer_norm(
    X: Array,
    Residual: Array,
    Bias: Array | None = None,
    LnScale: Array | None = None,
    LnBias: Array | None = None,
    dropout_rate: float = 0.5,
    dropout_implementation: str = "downgrade_in_infer",
    is_test: bool = False,
    ln_epsilon: float = 1e-5,
) -> Array:
    x = X if Bias is None else X + per_channel(Bias, X, -1)
    x = dropout(x, is_test or not dropout_rate, dropout_rate, dropout_implementation)
    return layer_norm(total([x, Residual]), LnScale, LnBias, ln_epsilon, -1)


@define("fused_embedding_eltwise_layernorm", lists="Ids Embs", alike="Embs")
def embeddings_layer_norm(
    Ids: list[Array], Embs: list[Array], Scale: Array, Bias: Array, epsilon: float = 1e-5
) -> Array:
    rows = [embedding(table, ids.reshape(ids.shape[:2])) for table, ids in zip(Embs, Ids, strict=True)]
    return layer_norm(total(rows), Scale, Bias, epsilon, -1)


@define("multihead_matmul")
def attention(
    Input: Array,
    W: Array,
    Bias: Array,
    BiasQK: Array | None = None,
    head_number: int = 1,
    alpha: float = 1.0,
    transpose_Q: bool = False,
    transpose_K: bool = True,
    transpose_V: bool = False,
) -> Array:
    """W is [feature, 3, feature], with the projections to queries, keys and values. BiasQK is added to the scores."""
    require(transpose_K and not transpose_Q and not transpose_V, "only the keys to be transposed")
    batch, tokens, features = Input.shape
    packed = matmul_v2(Input, W.reshape(features, 3 * features)) + Bias.reshape(3 * features)
    queries, keys, values = packed.reshape(batch, tokens, 3, head_number, -1).transpose(2, 0, 3, 1, 4)
    scores = alpha * matmul_v2(queries, keys, trans_y=True)
    if BiasQK is not None:
        require(BiasQK.ndim == 4, "a BiasQK of rank 4")
        scores += BiasQK
    return matmul_v2(softmax(scores), values).swapaxes(1, 2).reshape(Input.shape)
