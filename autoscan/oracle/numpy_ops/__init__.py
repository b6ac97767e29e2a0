"""Paddle's ops in plain NumPy, written from what each is documented to compute. Nothing here runs Paddle.

Where back ends may fairly differ, a definition follows Paddle, and a comment that starts "Convention" says how.
"""

from . import (  # noqa: F401
    activations,
    arithmetic,
    convolutions,
    creation,
    detection,
    indexing,
    lengths,
    lod,
    normalisations,
    pooling,
    products,
    quantisation,
    reductions,
    resampling,
    reshaping,
    sequences,
    slicing,
    transformers,
)
from .interpreter import calculate
from .registry import Undefined

__all__ = ["Undefined", "calculate"]
