"""The installed Paddle, and the ways in which its wheels differ."""

from __future__ import annotations

import ctypes
import re
import warnings
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from importlib import util
from pathlib import Path
from typing import Any

import numpy as np

from autoscan.program.tensor import DTYPE_CODES

_VAR_TYPE_CODES = {"tensor": 7, "feed": 9, "fetch": 10, "step_scopes": 11, "tensor_array": 13}
#: The libraries of custom ops that are loaded with Paddle, each with Paddle's reason if it does not load.
OP_LIBRARIES: dict[str, str | None] = {}


def add_op_libraries(paths: Iterable[str]) -> None:
    """Call it before Paddle is first used."""
    OP_LIBRARIES.update(dict.fromkeys(paths))


@cache
def paddle() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import paddle

    for path in OP_LIBRARIES:
        try:
            paddle.base.core.load_op_meta_info_and_register_op(path)
        except Exception as error:
            OP_LIBRARIES[path] = error_summary(error)
    return paddle


def op_library_error() -> str | None:
    paddle()
    return next((f"Paddle cannot load ops from {path}: {why}" for path, why in OP_LIBRARIES.items() if why), None)


@cache
def core() -> Any:
    return paddle().base.core


@cache
def is_paddle3() -> bool:
    """By what the wheel offers, since a build from source calls itself 0.0.0."""
    return hasattr(core().AnalysisConfig, "enable_new_ir") and hasattr(core().AnalysisConfig, "enable_custom_passes")


def is_in_new_ir() -> bool:
    """Whether this process now saves models in the new IR."""
    return is_paddle3() and bool(paddle().get_flags("FLAGS_enable_pir_api")["FLAGS_enable_pir_api"])


def in_ir(is_new: bool | None) -> AbstractContextManager[Any]:
    """Paddle 3 has both, and 2.6 stays as it is."""
    if is_new is None or not is_paddle3():
        return nullcontext()
    return paddle().pir_utils.DygraphPirGuard() if is_new else paddle().pir_utils.DygraphOldIrGuard()


@cache
def dtype_code(dtype: Any) -> Any:
    return core().VarDesc.VarType(DTYPE_CODES[np.dtype(dtype).name])


@cache
def var_type(name: str) -> Any:
    return core().VarDesc.VarType(_VAR_TYPE_CODES[name])


@cache
def op_protos() -> dict[str, Any]:
    """The definition of every registered op, by type."""
    return {proto.type: proto for proto in paddle().base.framework.get_all_op_protos()}


def ships_library(name: str) -> bool:
    """Whether the wheel holds such a shared library. Paddle is not imported to find out."""
    found = util.find_spec("paddle")
    return bool(found and found.origin and any(Path(found.origin).with_name("libs").glob(f"{name}.*")))


def built_against() -> dict[str, int]:
    """The major versions of the build's "cuda", "cudnn" and "tensorrt". Paddle is not imported to find out."""
    found = util.find_spec("paddle")
    file = Path(found.origin).with_name("version") / "__init__.py" if found and found.origin else None
    text = file.read_text("utf-8") if file and file.is_file() else ""
    named = re.findall(r"^(cuda|cudnn|tensorrt)_version *= *['\"](\d+)", text, re.M)
    majors = {name: int(major) for name, major in named}
    if "cuda" in majors and "tensorrt_version" not in text:
        majors["tensorrt"] = 8  # Paddle 2.6 does not say, and compiles against nothing newer.
    elif majors.get("tensorrt") == 1:
        majors["tensorrt"] = 10  # Paddle's setup takes the first digit for the major version.
    return majors


def trt_compiled() -> str | None:
    version = paddle().inference.get_trt_compile_version()
    return ".".join(map(str, version)) if any(version) else None


def error_summary(error: BaseException) -> str:
    """An exception in a line or two, without the stacks that Paddle wraps around it."""
    text = str(error).rpartition("Error Message Summary:")[2]
    text = re.sub(r"^[\s-]*(In user code:\s*)?", "", text)
    text = re.sub(r"\(at \S*?/(paddle/\S+)\)", r"(at \1)", text)
    return f"{type(error).__name__}: {' '.join(text.split())}"[:1000]


def wrapped(instance: Any) -> int:
    """The C++ object of a pybind11 instance: the first pointer after Python's own header."""
    return ctypes.c_size_t.from_address(id(instance) + object.__basicsize__).value


@cache
def library() -> ctypes.CDLL:
    """For what the bindings leave out."""
    return ctypes.CDLL(paddle().base.libpaddle.__file__)
