"""The base classes of Paddle's own harness. Their hooks become the engine's checks."""

from __future__ import annotations

import copy
import inspect
import operator
import os
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from autoscan.compat.adapted_test import AdaptedTest
from autoscan.compat.convert_test import OPConvertAutoScanTest as OPConvertAutoScanTest
from autoscan.compat.convert_test import base_net
from autoscan.compat.method_scan import MethodScan, share_of_cases
from autoscan.compat.paddle_patches import patched_paddle
from autoscan.compat.pass_lists import installed_name, is_compatible
from autoscan.compat.predictor_config import Config, noted
from autoscan.compat.program_config import OpConfig, ProgramConfig
from autoscan.compat.sources import LOG
from autoscan.compat.stand_in_predictor import Predictor
from autoscan.compat.tasks import IgnoreReasons as IgnoreReasons
from autoscan.compat.tasks import Request, Rule
from autoscan.compat.tester_hooks import TesterHooks
from autoscan.errors import UsageError
from autoscan.oracle.status import Status
from autoscan.paddle import wheel
from autoscan.program.check import Tolerance
from autoscan.program.runs import Arrays

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn

SkipReasons = IgnoreReasons
Teller = Callable[[Any, Any], Any]


class AutoScanTest(AdaptedTest):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.ignore_cases: list[tuple[Teller, IgnoreReasons, str]] = []
        self.skip_cases = self.ignore_cases
        self.passes: list[str] = []
        #: Only a name to hand to a Config: nothing is written there.
        self.cache_dir = self.trt_cache_dir = os.path.join(tempfile.gettempdir(), f"{self.__module__}_cache_dir")
        #: What `assert_op_size` or `assert_op_list` was last asked for.
        self._asserted: Any = None

    def sample_program_configs(self, *args: Any, **kwargs: Any) -> Iterable[ProgramConfig]:
        raise UsageError("it has no programs: define sample_program_configs(self)")

    def sample_predictor_configs(self, program_config: ProgramConfig) -> Iterable[Any]:
        raise UsageError("it has no configurations: define sample_predictor_configs(self, program_config)")

    def is_program_valid(self, program_config: ProgramConfig) -> bool:
        return True

    def add_ignore_check_case(self, teller: Teller, reason: IgnoreReasons, note: str) -> None:
        self.ignore_cases.append((teller, reason, note))

    add_skip_case = add_ignore_check_case

    def generate_op_config(self, ops_config: Iterable[Mapping[str, Any]]) -> list[OpConfig]:
        return [
            OpConfig(
                op["op_type"], op["op_inputs"], op["op_outputs"], op["op_attrs"], outputs_dtype=op.get("outputs_dtype")
            )
            for op in ops_config
        ]

    def create_inference_config(
        self,
        passes: list[str] | None = None,
        use_gpu: bool = False,
        use_mkldnn: bool = False,
        use_xpu: bool = False,
        ir_optim: bool | None = None,
        use_onednn: bool = False,
    ) -> Config:
        config = Config()
        config.switch_ir_optim(ir_optim is None or ir_optim)
        config.device = "XPU" if use_xpu else "GPU" if use_gpu else "CPU"
        if not (use_mkldnn or use_onednn):
            config.disable_mkldnn()
        if passes is not None:
            config.pass_builder().set_passes(passes)
            self.passes = passes
        return config

    def run_test_config(
        self, model: bytes, params: bytes, prog_config: Any, pred_config: Config, feed_data: Mapping[str, Any]
    ) -> Arrays:
        """Called only through an override."""
        pred_config.set_model_buffer(model, len(model), params, len(params))
        predictor = Predictor(pred_config)
        for name in predictor.get_input_names():
            predictor.get_input_handle(name).copy_from_cpu(feed_data[name]["data"])
            predictor.get_input_handle(name).set_lod(feed_data[name].get("lod"))
        predictor.run()
        return {name: predictor.get_output_handle(name).copy_to_cpu() for name in predictor.get_output_names()}

    def assert_tensors_near(self, atol: float, rtol: float, tensor: Arrays, baseline: Arrays) -> None:
        """An override replaces the test of values. Names, shapes and dtypes have been compared before it."""
        for name, values in tensor.items():
            self.assertEqual(values.shape, baseline[name].shape, f"the shape of {name}")
            np.testing.assert_allclose(values, baseline[name], rtol, atol)

    def inference_config_str(self, config: Config) -> str:
        return f"{config.family} {config.variant}"

    def fail_log(self, msg: str) -> None:
        LOG.error(msg)

    def info_log(self, msg: str) -> None:
        LOG.debug(msg)

    ignore_log = skip_log = success_log = info_log

    def run_test(self, quant: bool = False, *args: Any, **kwargs: Any) -> None:
        with self._scanning() as scan:
            scan.enumerate(self.sample_program_configs(*args, **kwargs), self._hooks(scan, quant))

    @property
    def _runs_predictors(self) -> bool:
        return getattr(self.run_test_config, "__func__", None) is not AutoScanTest.run_test_config

    def _surroundings(self, scan: MethodScan) -> AbstractContextManager[Any]:
        if self._runs_predictors:
            wheel.paddle()  # It may import Paddle only when it is called, which is too late to patch it.
        return patched_paddle(type(self), scan.trt_version)

    def _hooks(self, scan: MethodScan, quant: bool) -> TesterHooks:
        return TesterHooks(scan.session, self, self._requests, quant, runs_predictors=self._runs_predictors)

    def _requests(self, program: ProgramConfig) -> Iterator[Request]:
        for config, tolerance in self._yields(program, "(config, (atol, rtol))", 2):
            yield self._excusable(program, self._request(config, tolerance))

    def _yields(self, program: ProgramConfig, form: str, length: int, **arguments: Any) -> Iterator[Sequence[Any]]:
        for entry in self.sample_predictor_configs(program, **arguments) or ():
            if not isinstance(entry, (tuple, list)) or len(entry) != length:
                raise UsageError(f"sample_predictor_configs must yield {form}, not {entry!r}")
            yield noted(entry[0]), *entry[1:]

    def _request(self, config: Config, threshold: Any, rtol: float = 1e-8) -> Request:
        atol, rtol = map(float, list(threshold)[:2] if np.iterable(threshold) else (threshold, rtol))
        request = Request(config, Tolerance(atol, rtol))
        # The engine compares integers exactly, and a tolerance of one or more means to let them differ.
        if type(self).assert_tensors_near is not AutoScanTest.assert_tensors_near or atol >= 1:
            # It is called later, when the generators have moved on and changed the tester.
            frozen = copy.copy(self)
            request.comparator = lambda expected, actual: frozen.assert_tensors_near(atol, rtol, actual, expected)
        return request

    def _rule_for(self, program: ProgramConfig, config: Config) -> Rule | None:
        return next((Rule(reason, note) for teller, reason, note in self.ignore_cases if teller(program, config)), None)

    def _excusable(self, program: ProgramConfig, request: Request) -> Request:
        rule = self._rule_for(program, request.config)
        if rule is not None and rule.reason_name.startswith("TRT_"):
            request.withheld = Status.SKIPPED, str(rule)
        request.excused_by = rule
        return request

    def _asked_of(self, assertion: Callable[..., Any], *expected: Any) -> Any:
        """What an assertion on ops, which a tester may have overridden, hands on to the base class. None if nothing."""
        self._asserted = None
        try:
            assertion(*expected)
        except OSError:  # The override looks for the harness's dumps, to do what the base class does.
            return expected if len(expected) > 1 else expected[0]
        return self._asserted


class MkldnnAutoScanTest(AutoScanTest):
    _family = "onednn"


class PirMkldnnAutoScanTest(MkldnnAutoScanTest):
    _family = "pir-onednn"

    def _request(self, config: Config, threshold: Any, rtol: float = 1e-8) -> Request:
        config.enable_new_ir()
        return super()._request(config, threshold, rtol)


OnednnAutoScanTest, PirOnednnAutoScanTest = MkldnnAutoScanTest, PirMkldnnAutoScanTest


class CutlassAutoScanTest(AutoScanTest):
    _family = "gpu"


class PassAutoScanTest(AutoScanTest):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        #: One configuration for each pass list so far.
        self._pass_lists: dict[Any, Config] = {}

    def sample_program_config(self, draw: DrawFn) -> ProgramConfig:
        raise UsageError("it has no programs: define sample_program_config(self, draw)")

    def add_ignore_pass_case(self) -> None:
        self.add_skip_pass_case()

    def add_skip_pass_case(self) -> None:
        """The older name of `add_ignore_pass_case`."""

    def assert_op_list(self, op_list_after_fusion: Sequence[str]) -> None:
        """Notes what the engine is to expect."""
        self._asserted = op_list_after_fusion

    def create_trt_inference_config(self) -> Config:
        config = Config()
        config.device = "GPU"
        return config

    def run_and_statis(
        self,
        quant: bool = False,
        max_examples: int = 100,
        reproduce: Callable[..., Any] | None = None,
        min_success_num: int = 25,
        max_duration: float = 180,
        passes: list[str] | None = None,
    ) -> None:
        if passes is None:
            self.fail("run_and_statis needs passes=[...]: the op list is taken after the last of them")
        if os.environ.get("HYPOTHESIS_TEST_PROFILE") == "dev":
            max_examples, min_success_num, max_duration = 10 * max_examples, 10 * min_success_num, -1
        self.passes = passes
        with self._scanning() as scan:
            started = time.monotonic()
            self.add_ignore_pass_case()
            if reproduce is None:
                scan.draw(self.sample_program_config, self._hooks(scan, quant), max_examples, min_success_num)
            else:
                scan.reproduce(self.sample_program_config, self._hooks(scan, quant), reproduce)
            if 0 < max_duration < (seconds := time.monotonic() - started):
                scan.fail(f"it took {seconds:.1f} s, and its max_duration is {max_duration} s.")
            self._check_op_versions(scan)

    run_and_statistics = run_and_statis

    def run_test(self, quant: bool = False, prog_configs: Iterable[ProgramConfig] | None = None, **kwargs: Any) -> None:  # type: ignore[override]
        with self._scanning() as scan:
            programs = self.sample_program_configs(**kwargs) if prog_configs is None else prog_configs
            scan.enumerate(programs, self._hooks(scan, quant))
            self._check_op_versions(scan)

    def _requests(self, program: ProgramConfig) -> Iterator[Request]:
        for config, ops, tolerance in self._yields(program, "(config, op types, (atol, rtol))", 3):
            request = self._request(config, tolerance)
            if (ops := self._asked_of(self.assert_op_list, ops)) is not None:
                if isinstance(ops, str) or not all(isinstance(op, str) for op in ops):
                    raise UsageError(f"sample_predictor_configs must yield a list of op types, not {ops!r}")
                if not self.passes:
                    raise UsageError("it names no pass to take the op list after: set self.passes")
                request.ops, request.ops_after = tuple(ops), self.passes[-1]
            self._pass_lists[config.family, str(config.passes)] = config
            yield self._excusable(program, request)

    def _check_op_versions(self, scan: MethodScan) -> None:
        pool = scan.session.pool
        listed = {name for config in self._pass_lists.values() for name in config.pass_builder().all_passes()}
        for name in self.passes:
            name = installed_name(pool, name)
            if name in listed and not is_compatible(pool, name):
                # No failure: Paddle gives the same answer for a pass that declares no versions at all.
                scan.notice(f"{name} does not declare that it accepts the versions of this Paddle's ops.")


class TrtLayerAutoScanTest(AutoScanTest):
    _family = "tensorrt"

    @dataclass
    class TensorRTParam:
        workspace_size: int
        max_batch_size: int
        min_subgraph_size: int
        precision: Any
        use_static: bool
        use_calib_mode: bool

    @dataclass
    class DynamicShapeParam:
        min_input_shape: dict[str, list[int]]
        max_input_shape: dict[str, list[int]]
        opt_input_shape: dict[str, list[int]]
        disable_trt_plugin_fp16: bool

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.trt_param = self.TensorRTParam(1024, 4, 0, wheel.paddle().inference.PrecisionType.Float32, True, False)
        self.dynamic_shape = self.DynamicShapeParam({}, {}, {}, False)
        self.num_percent_cases = share_of_cases()
        self.optimization_level: int | None = None

    def create_inference_config(self, use_trt: bool = True) -> Config:  # type: ignore[override]
        config, engine, shapes = Config(), self.trt_param, self.dynamic_shape
        config.device = "GPU"
        if not use_trt:
            return config
        config.enable_tensorrt_engine(
            engine.workspace_size,
            engine.max_batch_size,
            engine.min_subgraph_size,
            engine.precision,
            engine.use_static,
            engine.use_calib_mode,
        )
        low, high, best = shapes.min_input_shape, shapes.max_input_shape, shapes.opt_input_shape
        if low and low.keys() == high.keys() == best.keys():
            config.set_trt_dynamic_shape_info(low, high, best, shapes.disable_trt_plugin_fp16)
        if self.optimization_level is not None:
            config.set_tensorrt_optimization_level(self.optimization_level)
        return config

    def assert_op_size(self, trt_engine_num: int, paddle_op_num: int) -> None:
        """Notes what the engine is to expect."""
        self._asserted = trt_engine_num, paddle_op_num

    def run_test(  # type: ignore[override]
        self,
        quant: bool = False,
        explicit: bool = False,
        skip_baseline: bool = False,
        run_pir: bool = False,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        """`skip_baseline` changes nothing: where the reference has no kernel for an op, the engine does without it."""
        with self._scanning() as scan:
            if run_pir and not scan.session.machine.paddle3:
                scan.notice("This Paddle has no paddle.tensorrt, so run_pir=True checked its TensorRT subgraph engine.")
            requests = partial(self._trt_requests, quant=quant, explicit=explicit, run_pir=run_pir)
            casts = scan.session.machine.versions.match(trt=">=8.6")
            hooks = replace(self._hooks(scan, quant), requests=requests, casts=casts)
            scan.enumerate(self.sample_program_configs(*args, **kwargs), hooks, self.num_percent_cases)

    def _trt_requests(self, program: ProgramConfig, quant: bool, explicit: bool, run_pir: bool) -> Iterator[Request]:
        is_recent = "run_pir" in inspect.signature(self.sample_predictor_configs).parameters
        if run_pir and (set_ranges := getattr(self, "generate_dynamic_shape", None)):
            takes_attrs = bool(inspect.signature(set_ranges).parameters)
            self.dynamic_shape = set_ranges(*[[op.attrs for op in program.ops]] * takes_attrs) or self.dynamic_shape
        arguments = {"run_pir": True} if run_pir and is_recent else {}
        for config, nodes, threshold in self._yields(program, "(config, node counts, tolerance)", 3, **arguments):
            if explicit:
                config.enable_tensorrt_explicit_quantization()
            # The harness loosened the rtol of a lone number at about the time that it gained run_pir.
            request = self._request(config, threshold, 1e-4 if is_recent else 1e-8)
            request.withheld, request.run_pir = _precision_mismatch(config, quant, explicit), run_pir
            if request.withheld is None and (rule := self._rule_for(program, config)):
                request.withheld = Status.SKIPPED, str(rule)
            if request.withheld is None:
                request.nodes = self._asked_of(self.assert_op_size, *_node_counts(nodes))
            yield request


def _precision_mismatch(config: Config, quant: bool, explicit: bool) -> tuple[Status, str] | None:
    is_int8 = config.variant.precision == "int8"
    if quant and not is_int8:
        return Status.NOT_APPLICABLE, "quant=True runs only the INT8 configurations"
    if is_int8 and not (quant or explicit or config.options.calibrate):
        return (
            Status.NOT_APPLICABLE,
            "an INT8 configuration has no scales without quant=True, explicit=True or calibration",
        )
    return None


def _node_counts(nodes: Any) -> tuple[int, int]:
    try:
        engines, others = map(operator.index, nodes)
    except (TypeError, ValueError):
        raise UsageError(f"sample_predictor_configs must yield two node counts such as (1, 2), not {nodes!r}") from None
    return engines, others


def __getattr__(name: str) -> type:
    """Paddle2ONNX's harness has this module's name too."""
    if name != "BaseNet":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return base_net()
