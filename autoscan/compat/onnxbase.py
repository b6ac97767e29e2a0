"""What Paddle2ONNX's auto-scan tests take from their `onnxbase`, for a folder that does not have it."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import numpy as np

from autoscan.paddle import wheel


def randtool(dtype: str, low: float, high: float, shape: Any) -> Any:
    """`dtype` is "float", "int" or "bool"."""
    if dtype == "float":
        return np.random.uniform(low, high, shape)
    integers = np.random.randint(int(low), int(high), shape)
    return integers != 0 if dtype == "bool" else integers


def _in_each_ir(new_irs: tuple[bool, ...], method: Callable[..., Any]) -> Callable[..., None]:
    @wraps(method)
    def test(*arguments: Any, **named: Any) -> None:
        for new_ir in new_irs if wheel.is_paddle3() else [False]:
            with wheel.in_ir(new_ir):
                method(*arguments, **named)

    return test


_test_with_pir = partial(_in_each_ir, (False, True))
_test_only_pir = partial(_in_each_ir, (True,))
