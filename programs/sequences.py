"""Recurrent layers, and the fused ops of transformers."""

from __future__ import annotations

from collections.abc import Sequence

from autoscan.program.sites import Site

from .normalisations import EPSILONS, scale_and_bias
from .recipe import Recipe
from .sketch import Sketch, Value

_GATES = {"LSTM": 4, "GRU": 3, "RNN_TANH": 1, "RNN_RELU": 1}
_SMALL = {"low": -0.5, "high": 0.5}


class Rnn(Recipe):
    op_types = ("rnn",)
    ranks = (3,)

    def apply(self, g: Sketch, x: Value) -> Value:
        steps, batch, features = x.shape
        mode, hidden = g.choice(["LSTM"] * 6 + list(_GATES)), g.width(g.integer(1, 4), max(steps * batch, 250))
        layers, directions = g.integer(1, 2), g.integer(1, 2)
        rows, cells = _GATES[mode] * hidden, layers * directions
        # Each cell has a matrix for its input and one for its state. All the biases follow all the matrices.
        widths = [features] * directions + [hidden * directions] * (cells - directions)
        shapes = [[rows, columns] for width in widths for columns in (width, hidden)] + [[rows]] * 2 * cells
        state_shape = [*g.fixed([cells]), batch, *g.fixed([hidden])]
        states = [g.feed(state_shape, x.dtype, low=-1, high=1)]
        if mode == "LSTM":  # Models often start the cell from the same tensor as the hidden state.
            states.append(g.feed(state_shape, x.dtype, low=-1, high=1) if g.flag() else states[0])
        inputs = {"Input": [x], "PreState": states, "WeightList": [g.weight(s, x.dtype, **_SMALL) for s in shapes]}
        if g.rarely():
            g.pin(steps)
            inputs["SequenceLength"] = [g.feed([batch], "int32", low=1, high=int(steps))]
        attrs = {
            "mode": mode,
            "input_size": features,
            "hidden_size": hidden,
            "num_layers": layers,
            "is_bidirec": directions == 2,
            "dropout_prob": 0.5 if g.rarely() else 0.0,
            "is_test": True,
        }
        out, final = (
            g.result([steps, batch, hidden * directions], x.dtype),
            [g.result(s.shape, x.dtype) for s in states],
        )
        g.op_with("rnn", inputs, attrs, {"Out": out, "State": final, "DropoutState": g.result([], "uint8")})
        return out

    def converts(self, op: Site, dynamic: bool) -> bool:
        is_plain_lstm = op.attr("mode") == "LSTM" and not op.attr("dropout_prob") and not op.has("SequenceLength")
        return dynamic and is_plain_lstm and self.trt(">=7.0")


class _Fused(Recipe):
    """An op that a fuse pass makes. It has no CPU kernel, so only its plan can be checked without a GPU."""

    ranks: Sequence[int] = (3,)
    dtypes: Sequence[str] = ("float32",)
    paddle = "<3"

    def first_input(self, g: Sketch) -> Value:
        """Batch, tokens and features."""
        return g.feed([g.dim(1, 3), g.dim(), *g.fixed([8 * g.integer(1, 3)])])

    def takes(self, x: Value) -> bool:
        return False

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic


class SkipLayernorm(_Fused):
    op_types = ("skip_layernorm",)

    def apply(self, g: Sketch, x: Value) -> Value:
        inputs = {"X": x, "Y": g.feed(x.shape), **scale_and_bias(g, x.shape[-1], x.dtype, optional=False)}
        attrs = {"epsilon": g.choice(EPSILONS), "begin_norm_axis": 2, "hidden_size": x.shape[-1]}
        return g.op(self.op_type, inputs, attrs, x.shape)


class FusedBiasDropoutResidualLayerNorm(_Fused):
    op_types = ("fused_bias_dropout_residual_layer_norm",)

    def apply(self, g: Sketch, x: Value) -> Value:
        parameters = {slot: g.weight(x.shape[-1:]) for slot in ("Bias", "LnScale", "LnBias") if not g.rarely()}
        attrs = {
            "dropout_rate": g.choice([0.0, 0.0, 0.0, 0.3]),
            "dropout_implementation": g.choice(["upscale_in_train", "downgrade_in_infer"]),
            "ln_epsilon": g.choice(EPSILONS),
            "is_test": True,
        }
        y = g.result(x.shape, x.dtype)
        g.op_with(self.op_type, {"X": x, "Residual": g.feed(x.shape), **parameters}, attrs, {"Y": y})
        return y

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and not op.attr("dropout_rate")


class MultiheadMatmul(_Fused):
    op_types = ("multihead_matmul",)

    def apply(self, g: Sketch, x: Value) -> Value:
        (batch, tokens, features), heads = x.shape, g.choice([2, 1, 4])
        each_head, one = g.fixed([heads, 1])
        masks = [[batch, each_head, tokens, tokens], [batch, one, one, tokens], [one, one, tokens, tokens], None]
        mask = g.choice(masks)
        inputs = {
            "Input": x,
            "W": g.weight([features, 3, features], x.dtype, **_SMALL),
            "Bias": g.weight([3, features], x.dtype, **_SMALL),
            "BiasQK": g.feed(mask) if mask else None,
        }
        attrs = {"head_number": heads, "alpha": g.choice([(features // heads) ** -0.5, 1.0])}
        return g.op(self.op_type, inputs, attrs, x.shape)

    def converts(self, op: Site, dynamic: bool) -> bool:
        return dynamic and (op.has("BiasQK") or self.trt(">=7.2,!=8.0.*"))


class FusedEmbeddingEltwiseLayernorm(_Fused):
    op_types = ("fused_embedding_eltwise_layernorm",)
    _WORDS = 6

    def first_input(self, g: Sketch) -> Value:
        shape = [g.dim(1, 3), g.dim(), *g.fixed([1] * g.flag())]
        return g.feed(shape, g.choice(["int64", "int32"]), low=0, high=self._WORDS - 1)

    def apply(self, g: Sketch, x: Value) -> Value:
        features = 8 * g.integer(1, 3)
        ids = [x, *(g.feed(x.shape, x.dtype, low=0, high=self._WORDS - 1) for _ in range(g.integer(1, 3)))]
        inputs = {
            "Ids": ids,
            "Embs": [g.weight([self._WORDS + g.integer(0, 2), features]) for _ in ids],
            **scale_and_bias(g, features, "float32", optional=False),
        }
        return g.op(self.op_type, inputs, {"epsilon": g.choice(EPSILONS)}, [*x.shape[:2], features], "float32")


class FusedTokenPrune(_Fused):
    op_types = ("fused_token_prune",)
    grows = False

    def apply(self, g: Sketch, x: Value) -> list[Value]:
        batch, tokens, features = x.shape
        g.pin(tokens)
        heads, kept = g.fixed([g.integer(1, 3), g.integer(1, tokens)])
        inputs = {
            "Attn": g.feed([batch, heads, tokens, tokens], low=0, high=1, fill="distinct"),
            "X": x,
            "Mask": g.feed([batch, heads, tokens, tokens], low=-1, high=3),
            "NewMask": g.feed([batch, heads, kept, kept]),
        }
        outputs = {"SlimmedX": g.result([batch, kept, features], x.dtype), "CLSInds": g.result([batch, kept], "int64")}
        g.op_with(self.op_type, inputs, {"keep_first_token": not g.flag(), "keep_order": g.flag()}, outputs)
        return list(outputs.values())

    def converts(self, op: Site, dynamic: bool) -> bool:
        return True
