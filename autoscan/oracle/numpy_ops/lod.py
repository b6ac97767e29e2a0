"""Ops on sequences that lie end to end in the rows of one tensor, which its LoD divides."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from .activations import sigmoid
from .arguments import Array, Lod, choose
from .budget import spend
from .registry import define, require

_ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "sigmoid": sigmoid,
    "tanh": np.tanh,
    "relu": lambda x: np.maximum(x, 0),
    "identity": lambda x: x,
}
_POOLS: dict[str, Callable[[Array], Array]] = {
    "SUM": lambda rows: rows.sum(0),
    "AVERAGE": lambda rows: rows.mean(0),
    "SQRT": lambda rows: rows.sum(0) / np.sqrt(len(rows)),
    "MAX": lambda rows: rows.max(0),
    "FIRST": lambda rows: rows[0],
    "LAST": lambda rows: rows[-1],
}


def _spans(x: Array, lod: Lod) -> list[range]:
    require(len(lod) == 1 and (lod[0][0], lod[0][-1]) == (0, len(x)), "a LoD of one level that covers the rows")
    spend(calls=40 * len(x))
    return [range(start, stop) for start, stop in pairwise(lod[0])]


@define("lstm", outputs="Hidden Cell")
def lstm(
    Input: Array,
    Weight: Array,
    Bias: Array,
    Input_lod: Lod,
    H0: Array | None = None,
    C0: Array | None = None,
    use_peepholes: bool = True,
    is_reverse: bool = False,
    gate_activation: str = "sigmoid",
    cell_activation: str = "tanh",
    candidate_activation: str = "tanh",
) -> tuple[Array, Array]:
    """The columns are the candidate, then the entry, forget and release gates. Peepholes follow the biases."""
    gate, squash, propose = (choose(_ACTIVATIONS, n) for n in (gate_activation, cell_activation, candidate_activation))
    width, biases = len(Weight), Bias.ravel()
    peepholes = biases[4 * width :].reshape(3, width) if use_peepholes else np.zeros((3, width))
    hiddens, cells = np.zeros((2, len(Input), width))
    for number, span in enumerate(_spans(Input, Input_lod)):
        hidden, cell = (np.zeros(width) if first is None else first[number] for first in (H0, C0))
        for row in span[:: -1 if is_reverse else 1]:
            candidate, entry, forget, release = np.split(Input[row] + hidden @ Weight + biases[: 4 * width], 4)
            cell = propose(candidate) * gate(entry + cell * peepholes[0]) + cell * gate(forget + cell * peepholes[1])
            hidden = gate(release + cell * peepholes[2]) * squash(cell)
            hiddens[row], cells[row] = hidden, cell
    return hiddens, cells


@define("gru", outputs="Hidden")
def gru(
    Input: Array,
    Weight: Array,
    Input_lod: Lod,
    H0: Array | None = None,
    Bias: Array | None = None,
    activation: str = "tanh",
    gate_activation: str = "sigmoid",
    is_reverse: bool = False,
    origin_mode: bool = False,
) -> Array:
    """Weight's memory holds two matrices, one after the other: that of the two gates, and the candidate's."""
    gate, propose, width = choose(_ACTIVATIONS, gate_activation), choose(_ACTIVATIONS, activation), len(Weight)
    of_gates, of_candidate = (part.reshape(width, -1) for part in np.split(Weight.ravel(), [2 * width**2]))
    fed, hiddens = Input if Bias is None else Input + Bias.ravel(), np.zeros((len(Input), width))
    for number, span in enumerate(_spans(Input, Input_lod)):
        hidden = np.zeros(width) if H0 is None else H0[number]
        for row in span[:: -1 if is_reverse else 1]:
            update, reset = np.split(gate(fed[row, : 2 * width] + hidden @ of_gates), 2)
            candidate = propose(fed[row, 2 * width :] + (reset * hidden) @ of_candidate)
            kept = update if origin_mode else 1 - update
            hiddens[row] = hidden = kept * hidden + (1 - kept) * candidate
    return hiddens


@define("sequence_conv")
def sequence_conv(
    X: Array,
    Filter: Array,
    X_lod: Lod,
    contextLength: int,
    contextStart: int = 0,
    contextStride: int = 1,
    paddingTrainable: bool = False,
) -> Array:
    require(contextStride == 1 and not paddingTrainable, "a stride of 1, and zeros as padding")
    windows = np.zeros((len(X), contextLength, X.shape[1]))
    for span in _spans(X, X_lod):
        for row in span:
            for place in range(contextLength):
                if row + contextStart + place in span:
                    windows[row, place] = X[row + contextStart + place]
    return windows.reshape(len(X), -1) @ Filter


@define("sequence_pool")
def sequence_pool(X: Array, X_lod: Lod, pooltype: str = "AVERAGE", pad_value: float = 0.0) -> Array:
    pool = choose(_POOLS, pooltype)
    return np.stack([pool(X[list(span)]) if span else np.full(X.shape[1:], pad_value) for span in _spans(X, X_lod)])


@define("sequence_expand")
def sequence_expand(X: Array, Y: Array, Y_lod: Lod, X_lod: Lod | None = None, ref_level: int = -1) -> Array:
    require(ref_level in (-1, 0) and X_lod in (None, [[*range(len(X) + 1)]]), "one level, and a row for each sequence")
    return np.repeat(X, [len(span) for span in _spans(Y, Y_lod)], 0)


@define("cvm", outputs="Y")
def cvm(X: Array, CVM: Array, use_cvm: bool = True) -> Array:
    """The first two columns count shows and clicks. Only training reads CVM."""
    if not use_cvm:
        return X[:, 2:]
    shows, clicks = np.log1p(X[:, :2]).T
    return np.column_stack([shows, clicks - shows, X[:, 2:]])
