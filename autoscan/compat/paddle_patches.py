"""The few names of `paddle.inference` that a tester must get from autoscan. Paddle is never imported for this."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace
from typing import Any
from unittest import mock

from packaging.version import Version

from autoscan.compat.predictor_config import Config
from autoscan.compat.stand_in_predictor import Predictor, is_backed
from autoscan.paddle import wheel


class _InternalUtils:
    def __getattr__(self, name: str) -> Any:
        return lambda config, *arguments: config.note_call(name, *arguments)


def answer_runtime_version() -> None:
    """From now on, where Paddle finds no TensorRT to ask, the version that it was compiled against is the answer."""
    inference = wheel.paddle().inference
    ask = inference.get_trt_runtime_version

    def get_trt_runtime_version() -> tuple[int, ...]:
        try:
            return ask()
        except RuntimeError:
            return inference.get_trt_compile_version()

    inference.get_trt_runtime_version = get_trt_runtime_version


@contextmanager
def patched_paddle(tester: type, trt_version: str | None) -> Iterator[None]:
    """Also in the modules of the tester and its bases, which may have imported the names themselves."""
    inference = sys.modules.get("paddle.inference", SimpleNamespace())
    release = Version(trt_version or "0.0.0").release
    ours = {"Config": Config, "InternalUtils": _InternalUtils(), "get_trt_runtime_version": lambda: release}
    if real := getattr(inference, "create_predictor", None):
        ours["create_predictor"] = lambda config: (Predictor if is_backed() else real)(config)
    by_original = {id(getattr(inference, name)): ours[name] for name in ours if hasattr(inference, name)}
    modules = [inference, *filter(None, {sys.modules.get(base.__module__) for base in tester.__mro__})]
    with ExitStack() as patches:
        for module in modules:
            for name in [name for name, value in vars(module).items() if id(value) in by_original]:
                patches.enter_context(mock.patch.object(module, name, by_original[id(getattr(module, name))]))
        yield
