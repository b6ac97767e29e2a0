"""A stand-in for `paddle.inference.Config` that only takes notes. Paddle's own has few getters and does not pickle."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from autoscan.compat.current import current_framework
from autoscan.compat.pass_lists import default_passes
from autoscan.errors import UsageError
from autoscan.paddle import wheel
from autoscan.program.config_calls import CARRIED, spell_call
from autoscan.program.runs import Ranges, ShapeRange
from autoscan.program.variant import Options, Variant

Shapes = Mapping[str, Sequence[int]]
_PRECISIONS = {"Float32": "fp32", "Half": "fp16", "Int8": "int8"}
#: Logs, dumps, caches and threads are the engine's business.
_WITHOUT_EFFECT = {
    "disable_glog_info",
    "enable_profile",
    "enable_save_optim_model",
    "enable_tensorrt_inspector",
    "set_cpu_math_library_num_threads",
    "set_optim_cache_dir",
    "switch_ir_debug",
    "switch_specify_input_names",
    "switch_use_feed_fetch_ops",
}
_DEVICES = {
    "enable_xpu": "XPU",
    "enable_ipu": "IPU",
    "enable_custom_device": "custom device",
    "disable_gpu": "CPU",
}
_SETTERS = ("enable_", "disable_", "set_", "switch_", "exp_", "mark_", "collect_")


class Config:
    def __init__(self, other: Any = None, params: str | None = None) -> None:
        self.device = "CPU"
        self.passes: list[str] | None = None
        self._obstacle: str | None = None
        self.ranges: Ranges | None = None
        #: The program and the weights, where the tester runs a predictor itself.
        self.model: tuple[bytes, bytes] | None = None
        self._onednn, self._new_ir, self._optimises = True, False, True
        #: The name of TensorRT's precision, once TensorRT is on.
        self._precision: str | None = None
        self._gpu_precision = "Float32"
        self._options: dict[str, Any] = {"deleted_passes": [], "disabled_ops": [], "config_calls": []}
        if isinstance(other, Config):
            vars(self).update(copy.deepcopy(vars(other)))
        elif other is not None:
            self.set_model(other, params)

    @property
    def family(self) -> str:
        """The target that it asks for, or else its device in lower case."""
        if self._precision is not None:
            return "tensorrt"
        if self.device != "CPU":
            return self.device.lower()
        return (("passes", "onednn"), ("pir", "pir-onednn"))[self._new_ir][self._onednn]

    @property
    def obstacle(self) -> str | None:
        """Why autoscan cannot run it, if it cannot."""
        if (
            self.use_gpu()
            and self._precision is None
            and (self._new_ir or self._gpu_precision not in ("Float32", "Half"))
        ):
            return f"autoscan does not run a GPU predictor with {'the new IR' if self._new_ir else self._gpu_precision}"
        return self._obstacle

    @property
    def variant(self) -> Variant:
        is_dynamic = self.ranges is not None
        # These testers' counts were written for models that declare the feeds' own sizes.
        precision = self._precision or (self._gpu_precision if self.use_gpu() else "")
        return Variant(is_dynamic, _PRECISIONS.get(precision, "fp32"), concrete_dims=is_dynamic)

    @property
    def options(self) -> Options:
        return Options(self.passes if self._optimises else (), **self._options)  # type: ignore[arg-type]

    def __getattr__(self, name: str) -> Callable[..., Any]:
        older = name.replace("onednn", "mkldnn")
        if older != name:
            return getattr(self, older)
        if not name.startswith(_SETTERS):
            raise AttributeError(f"autoscan's stand-in for paddle.inference.Config has no {name}")
        return partial(self.note_call, name)

    def note_call(self, name: str, *arguments: Any, **named: Any) -> None:
        if name in _DEVICES:
            self.device = _DEVICES[name]
        elif name in CARRIED:
            self._options["config_calls"].append(spell_call(name, [*arguments, *named.values()]))
        elif name not in _WITHOUT_EFFECT:
            self._obstacle = f"its configuration calls {name}, which autoscan does not pass on"

    def enable_use_gpu(self, memory_pool_init_size_mb: int = 0, device_id: int = 0, precision_mode: Any = None) -> None:
        """Which card, and how much of it, is the engine's business."""
        self.device, self._gpu_precision = "GPU", getattr(precision_mode, "name", "Float32")

    def set_model_buffer(self, program: bytes, program_size: int, params: bytes, params_size: int) -> None:
        self.model = bytes(program[:program_size]), bytes(params[:params_size])

    def set_model(self, program: str, params: str | None = None) -> None:
        """Only a model in two files is noted. Outside `run_test_config` the harness puts its own in their place."""
        is_there = params is not None and Path(program).is_file() and Path(params).is_file()
        self.model = (Path(program).read_bytes(), Path(str(params)).read_bytes()) if is_there else None

    def enable_mkldnn(self) -> None:
        self._onednn = True

    def disable_mkldnn(self) -> None:
        self._onednn = False

    def enable_new_ir(self, x: bool = True) -> None:
        self._new_ir = bool(x)

    def switch_ir_optim(self, x: bool = True) -> None:
        self._optimises = bool(x)

    def enable_tensorrt_engine(
        self,
        workspace_size: int = 1 << 30,
        max_batch_size: int = 1,
        min_subgraph_size: int = 3,
        precision_mode: Any = None,
        use_static: bool = False,
        use_calib_mode: bool = True,
        use_cuda_graph: bool = False,
    ) -> None:
        self._precision, self.passes = getattr(precision_mode, "name", "Float32"), None
        if self._precision not in _PRECISIONS or use_cuda_graph:
            self._obstacle = (
                f"autoscan does not run TensorRT with {'CUDA graphs' if use_cuda_graph else self._precision}"
            )
        self._options |= {
            "workspace_size": int(workspace_size),
            "max_batch_size": int(max_batch_size),
            "min_subgraph_size": int(min_subgraph_size),
            "calibrate": bool(use_calib_mode) and self._precision == "Int8",
        }

    def set_trt_dynamic_shape_info(
        self,
        min_input_shape: Shapes,
        max_input_shape: Shapes,
        optim_input_shape: Shapes,
        disable_trt_plugin_fp16: bool = False,
    ) -> None:
        ends = min_input_shape, optim_input_shape, max_input_shape
        names = [name for name in min_input_shape if all(name in end for end in ends)]
        self.ranges = {name: ShapeRange(*(tuple(map(int, end[name])) for end in ends)) for name in names} or None
        self._options["plugin_fp16"] = not disable_trt_plugin_fp16

    def enable_tensorrt_explicit_quantization(self) -> None:
        self._options["explicit_quantization"] = True

    def exp_disable_tensorrt_ops(self, ops: Iterable[str]) -> None:
        self._options["disabled_ops"] += ops

    def delete_pass(self, name: str) -> None:
        self._options["deleted_passes"].append(name)

    def pass_builder(self) -> PassBuilder:
        return PassBuilder(self)

    def use_gpu(self) -> bool:
        return self.device == "GPU"

    def use_xpu(self) -> bool:
        return self.device == "XPU"

    def mkldnn_enabled(self) -> bool:
        return self._onednn

    def new_ir_enabled(self) -> bool:
        return self._new_ir

    def ir_optim(self) -> bool:
        return self._optimises

    def tensorrt_engine_enabled(self) -> bool:
        return self._precision is not None

    def tensorrt_dynamic_shape_enabled(self) -> bool:
        return self.ranges is not None

    def tensorrt_explicit_quantization_enabled(self) -> bool:
        return "explicit_quantization" in self._options

    def tensorrt_precision_mode(self) -> Any:
        return getattr(wheel.paddle().inference.PrecisionType, self._precision or "Float32")


def noted(config: Any) -> Config:
    """The notes on a configuration, which may be a real Config that was made before the test began."""
    if isinstance(config, Config):
        return config
    if not hasattr(config, "pass_builder"):
        raise UsageError(f"sample_predictor_configs gave {type(config).__name__} where a Config belongs")
    if config.tensorrt_engine_enabled():
        raise UsageError("Paddle's Config does not tell its TensorRT settings: make it in sample_predictor_configs")
    notes, settled = Config(), type(config)(config)  # A copy has the pass list that a predictor would get.
    notes.device = "GPU" if config.use_gpu() else "XPU" if config.use_xpu() else "CPU"
    notes.passes = settled.pass_builder().all_passes()
    notes.switch_ir_optim(config.ir_optim())
    if not config.mkldnn_enabled():
        notes.disable_mkldnn()
    return notes


class PassBuilder:
    def __init__(self, config: Config) -> None:
        self._config = config

    def all_passes(self) -> list[str]:
        config, options = self._config, self._config.options
        passes = (
            default_passes(current_framework().session.pool, config.family) if config.passes is None else config.passes
        )
        return [name for name in passes if name not in options.deleted_passes]

    def set_passes(self, passes: Iterable[str]) -> None:
        self._config.passes = list(passes)

    def append_pass(self, name: str) -> None:
        self.set_passes([*self.all_passes(), name])

    def insert_pass(self, index: int, name: str) -> None:
        passes = self.all_passes()
        self.set_passes([*passes[:index], name, *passes[index:]])

    def delete_pass(self, which: str | int) -> None:
        self._config.delete_pass(which if isinstance(which, str) else self.all_passes()[which])

    def turn_on_debug(self) -> None:
        """No pass is dumped."""
