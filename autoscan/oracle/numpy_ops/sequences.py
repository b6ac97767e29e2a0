"""Ops on sequences of tokens."""

from collections.abc import Callable, Sequence

import numpy as np

from .activations import sigmoid
from .arguments import Array, choose
from .budget import spend
from .registry import define, require

Cell = Callable[[Array, Array, Array], list[Array]]


def _lstm(fed: Array, recurrent: Array, states: Array) -> list[Array]:
    entry, forget, candidate, release = np.split(fed + recurrent, 4, -1)
    cell = sigmoid(forget) * states[1] + sigmoid(entry) * np.tanh(candidate)
    return [sigmoid(release) * np.tanh(cell), cell]


def _gru(fed: Array, recurrent: Array, states: Array) -> list[Array]:
    reset, update, _ = np.split(sigmoid(fed + recurrent), 3, -1)
    candidate = np.tanh(np.split(fed, 3, -1)[2] + reset * np.split(recurrent, 3, -1)[2])
    return [update * states[0] + (1 - update) * candidate]


#: From the input's and the hidden state's contributions to the next states, of which the hidden one is first.
_CELLS: dict[str, Cell] = {
    "GRU": _gru,
    "LSTM": _lstm,
    "RNN_RELU": lambda fed, recurrent, states: [np.maximum(fed + recurrent, 0)],
    "RNN_TANH": lambda fed, recurrent, states: [np.tanh(fed + recurrent)],
}


def _sweep(
    cell: Cell,
    x: Array,
    states: Array,
    weights: Sequence[Array],
    biases: Sequence[Array],
    lengths: Array,
    backwards: bool,
) -> tuple[Array, Array]:
    """One layer in one direction. Past its length a sequence gives zeros and keeps its states."""
    spend(len(x) * x.shape[1] * (4 * len(weights[0]) + sum(w.size for w in weights) / 16), calls=40 * len(x))
    out = np.zeros((len(x), *states[0].shape))
    for time in range(len(x))[:: -1 if backwards else 1]:
        running = (time < lengths)[:, None]
        after = cell(x[time] @ weights[0].T + biases[0], states[0] @ weights[1].T + biases[1], states)
        states = np.where(running, after, states)
        out[time] = np.where(running, states[0], 0)
    return out, states


@define("rnn", lists="PreState WeightList", outputs="Out State")
def rnn(
    Input: Array,
    PreState: list[Array],
    WeightList: list[Array],
    input_size: int,
    hidden_size: int,
    SequenceLength: Array | None = None,
    mode: str = "RNN_TANH",
    num_layers: int = 1,
    is_bidirec: bool = False,
    dropout_prob: float = 0.0,
    is_test: bool = False,
) -> tuple[Array, list[Array]]:
    require(is_test or not dropout_prob, "is_test, since dropout is random")
    require((input_size, hidden_size) == (Input.shape[-1], PreState[0].shape[-1]), "the tensors' own sizes")
    lengths = np.full(Input.shape[1], len(Input)) if SequenceLength is None else SequenceLength
    # Each sweep has a pair of matrices and a pair of biases, and all the matrices come first.
    pairs = list(zip(WeightList[::2], WeightList[1::2]))
    weights, biases = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    x, states, cell, ways = Input, np.stack(PreState, 1), choose(_CELLS, mode), 1 + is_bidirec
    require(len(states) == len(weights) == len(biases) == num_layers * ways, "a state and weights for each sweep")
    require(
        states.shape[1:3] == (1 + (mode == "LSTM"), Input.shape[1]) and lengths.shape == Input.shape[1:2],
        "states and a length for each sequence",
    )
    for layer in range(num_layers):
        outs = []
        for way, i in enumerate(range(layer * ways, (layer + 1) * ways)):
            out, states[i] = _sweep(cell, x, states[i], weights[i], biases[i], lengths, backwards=way == 1)
            outs.append(out)
        x = np.concatenate(outs, -1)
    return x, list(states.swapaxes(0, 1))


@define("fused_token_prune", outputs="SlimmedX CLSInds")
def token_prune(
    X: Array, Attn: Array, Mask: Array, NewMask: Array, keep_first_token: bool = True, keep_order: bool = False
) -> tuple[Array, Array]:
    attention = np.where(Mask < 0, 0, Attn).sum((1, 2))
    if keep_first_token:
        attention[:, 0] = np.inf
    kept = np.argsort(-attention, kind="stable")[:, : NewMask.shape[2]]
    kept = np.sort(kept) if keep_order else kept
    return np.take_along_axis(X, kept[..., None], 1), kept
