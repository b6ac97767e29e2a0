"""What this machine has: which Paddle, which TensorRT, which GPUs."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from importlib import metadata, util
from typing import Any

from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.targets.tensorrt.native.driver import gpu_memory, probe_gpus, probe_tensorrt
from autoscan.versions import Versions, paddle_release


@dataclass(frozen=True)
class Machine:
    paddle: str
    paddle3: bool = False
    #: The TensorRT that Paddle was compiled against, and the one that it finds when it runs.
    trt_compiled: str | None = None
    trt_loaded: str | None = None
    gpus: tuple[str, ...] = ()
    has_cuda: bool = False

    @property
    def versions(self) -> Versions:
        return Versions(paddle_release(self.paddle, self.paddle3), self.trt_compiled, self.trt_loaded)

    @property
    def extra(self) -> str | None:
        """The extra that installs this very Paddle, if one does. Any other would replace it."""
        if not self.paddle3:
            return "gpu" if self.paddle == "2.6.2" else None
        is_for_gpu = self.trt_compiled or installed_version("paddlepaddle-gpu") == self.paddle
        return "cpu" if not is_for_gpu and self.versions.match(paddle=">=3.3.1,<3.4") else None

    @property
    def trt_mismatch(self) -> str | None:
        if None in (self.trt_compiled, self.trt_loaded) or self.trt_compiled == self.trt_loaded:
            return None
        return f"Paddle was compiled against TensorRT {self.trt_compiled}, but {self.trt_loaded} is loaded."

    def describe(self, packages: Iterable[str]) -> dict[str, Any]:
        """The environment, for reports and cases."""
        facts = {key: value for key, value in asdict(self).items() if key not in ("paddle3", "has_cuda")}
        return facts | {
            "gpus": list(self.gpus),
            "python": platform.python_version(),
            "platform": platform.platform(),
            **{name: installed_version(name) for name in ("paddle-autoscan", "hypothesis", "numpy", *packages)},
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
    has_cuda = wheel.core().is_compiled_with_cuda()
    return Machine(wheel.paddle().__version__, wheel.is_paddle3(), wheel.trt_compiled(), has_cuda=has_cuda)


def probe_nvidia() -> tuple[str | None, tuple[str, ...], int]:
    """The loaded TensorRT, the GPUs and their bytes. It leaves its GPU worker unfit for any other use."""
    gpus = probe_gpus()
    return probe_tensorrt(), gpus, gpu_memory(len(gpus))
