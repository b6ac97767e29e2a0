"""What this machine has: which Paddle, which TensorRT, which GPUs."""

from __future__ import annotations

import ctypes
import os
import platform
from dataclasses import asdict, dataclass
from importlib import metadata, util
from typing import Any

from autoscan.errors import UsageError
from autoscan.targets.paddle import wheel
from autoscan.workers.libraries import find_libraries


@dataclass(frozen=True)
class Machine:
    paddle: str
    paddle3: bool = False
    #: The TensorRT that Paddle was compiled against, and the one that it finds when it runs.
    trt_compiled: str | None = None
    trt_loaded: str | None = None
    gpus: tuple[str, ...] = ()

    @property
    def trt_mismatch(self) -> str | None:
        if None in (self.trt_compiled, self.trt_loaded) or self.trt_compiled == self.trt_loaded:
            return None
        return f"Paddle was compiled against TensorRT {self.trt_compiled}, but {self.trt_loaded} is loaded."

    def describe(self) -> dict[str, Any]:
        """The environment, for reports and cases."""
        facts = {key: value for key, value in asdict(self).items() if key != "paddle3"}
        return facts | {
            "gpus": list(self.gpus),
            "python": platform.python_version(),
            "platform": platform.platform(),
            **{
                name: installed_version(name)
                for name in ("paddle-autoscan", "hypothesis", "numpy", "paddle2onnx", "onnxruntime")
            },
        }


def installed_version(distribution: str) -> str | None:
    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


def require_one_paddle() -> None:
    """Checked without importing Paddle, which two overlaid wheels would crash."""
    if installed_version("paddlepaddle") and installed_version("paddlepaddle-gpu"):
        raise UsageError(
            "both paddlepaddle and paddlepaddle-gpu are installed, and they overwrite each other's files. "
            "Run `pip uninstall -y paddlepaddle paddlepaddle-gpu`, then install one of autoscan's extras, gpu or cpu."
        )
    found = util.find_spec("paddle")
    if found is None or found.origin is None:
        raise UsageError(
            'Paddle is not installed. In autoscan\'s folder, run `pip install ".[gpu]"` for Paddle 2.6 '
            '(it needs no GPU), or `pip install ".[cpu]"` for Paddle 3.'
        )


def probe_paddle() -> Machine:
    return Machine(wheel.paddle().__version__, wheel.is_paddle3(), wheel.trt_compiled())


def has_nvidia_libraries() -> bool:
    return bool({"libcuda", "libnvinfer"} & find_libraries().keys()) or os.path.exists("/dev/nvidiactl")


def probe_tensorrt() -> str | None:
    """The version of the TensorRT that a GPU worker's Paddle would load."""
    try:
        number = ctypes.CDLL("libnvinfer.so").getInferLibVersion()
    except OSError:
        return None
    major, rest = divmod(number, 10_000 if number >= 100_000 else 1000)  # The encoding changed with TensorRT 10.
    return ".".join(map(str, (major, *divmod(rest, 100))))


def probe_gpus() -> tuple[str, ...]:
    """The visible GPUs, asked of the driver alone. This process can never fork a GPU worker afterwards."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return ()
    count, name = ctypes.c_int(), ctypes.create_string_buffer(256)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return ()
    names = []
    for device in range(count.value):
        driver.cuDeviceGetName(name, len(name), device)
        names.append(name.value.decode())
    return tuple(names)
