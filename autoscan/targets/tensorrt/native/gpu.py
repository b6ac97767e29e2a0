"""Whether Paddle's own GPU kernels work. On a GPU that the wheel was not built for, they fail in silence."""

from __future__ import annotations

import ctypes
from functools import cache
from pathlib import Path

import numpy as np

from autoscan.paddle import wheel
from autoscan.paddle.builder import build_model
from autoscan.paddle.predictor import Predictor, make_config
from autoscan.program.config import OpConfig, ProgramConfig
from autoscan.program.tensor import TensorConfig
from autoscan.targets.tensorrt.trt_setup import PLAIN_GPU

NO_KERNEL_IMAGE = 209
_LAST_ERROR = "_ZN3phi8backends3gpu15GpuGetLastErrorEv"


@cache
def _library() -> ctypes.CDLL:
    phi = Path(wheel.paddle().__file__).with_name("libs") / "libphi.so"
    return ctypes.CDLL(str(phi)) if phi.exists() else wheel.library()


def take_last_error() -> int:
    """CUDA's last error in Paddle's runtime, which this clears."""
    return getattr(_library(), _LAST_ERROR)() if hasattr(_library(), _LAST_ERROR) else 0


@cache
def has_kernels() -> bool:
    x = TensorConfig([4, 4])
    op = OpConfig("scale", {"X": ["x"]}, {"Out": ["out"]}, {"scale": 3.0, "bias": 1.0})
    predictor = Predictor(make_config(PLAIN_GPU, build_model(ProgramConfig([op], {}, {"x": x}, ["out"]))))
    try:
        out = predictor.run({"x": x})["out"]
    except OSError as error:
        if f"({NO_KERNEL_IMAGE})" not in str(error):
            raise
        return False
    return take_last_error() == 0 and np.allclose(out, x.data * 3 + 1, atol=1e-5)
