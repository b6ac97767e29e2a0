"""Which targets and variants a scan is for, and with which options."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from autoscan.engine.settings import Settings
from autoscan.engine.sources.deployments import with_named_settings
from autoscan.engine.sources.tracer import Tracer
from autoscan.engine.trial import Task
from autoscan.errors import UsageError
from autoscan.program.check import Check
from autoscan.program.config import ProgramConfig
from autoscan.program.variant import PLAIN, SETTINGS, Options, Variant
from autoscan.targets.base import Target
from autoscan.targets.machine import Machine
from autoscan.targets.registry import choose_targets, load_target


class Selection:
    def __init__(self, settings: Settings, machine: Machine, tracer: Tracer) -> None:
        self._settings, self.machine, self.profile = settings, machine, settings.profile
        self.tracer, self.seed = tracer, settings.effective_seed
        #: Whether only the time budget limits the draws.
        self.is_timed = settings.examples is None
        #: The targets that the user named.
        self.named = settings.target
        self._patterns = [set(pattern.split("-")) for pattern in settings.variant]
        self.names_variants = bool(self._patterns)
        #: Whether the user has said which settings to check, so that none is drawn.
        self.names_settings = any(pattern & {PLAIN, *SETTINGS} for pattern in self._patterns)

    @cached_property
    def _chosen(self) -> tuple[list[Target], str | None]:
        return choose_targets(self.named, self.machine)

    def targets_for(self, wanted: Sequence[str] | None = None) -> list[Target]:
        """The scan's targets, narrowed to those that a tester is for. With none named, it gets its own."""
        if wanted is None:
            return self._chosen[0]
        own = [load_target(name) for name in wanted]
        chosen = [target for target in self._chosen[0] if target in own]
        return chosen if chosen or self.named else [t for t in own if t.missing(self.machine) is None]

    def notices(self) -> list[str]:
        """The fallback from TensorRT is mentioned only if some source has asked for the default targets."""
        fallback = self._chosen[1] if "_chosen" in vars(self) else None
        return [text for text in (self.machine.trt_mismatch, fallback) if text]

    @cached_property
    def _options(self) -> Options:
        """What the command line sets of the back end's configuration, over each tester's own."""
        workspace = self._settings.workspace or Options.workspace_size
        return Options(
            workspace_size=workspace,
            disabled_ops=self._settings.disable_ops,
            plugin_fp16=not self._settings.no_plugin_fp16,
        ).with_calls(self._settings.config)

    def variants_of(self, target: Target, program: ProgramConfig) -> Sequence[Variant]:
        """A target's own. bfloat16 depends on the processor, so it is among them only where the user names it."""
        own = target.variants_for(program)
        if not ("bf16" in target.precisions and any("bf16" in pattern for pattern in self._patterns)):
            return own
        added = (replace(variant, precision="bf16") for variant in own if variant.precision == "fp32")
        return list(dict.fromkeys([*own, *added]))

    def _wants(self, variant: Variant) -> bool:
        words = {*variant.words, *[PLAIN] * (not variant.settings)}
        return not self._patterns or any(pattern <= words for pattern in self._patterns)

    def applied_to(self, tasks: Iterable[Task]) -> list[Task]:
        """The tasks that the user asked for, with the user's options."""
        offered = with_named_settings(self._with_named_opsets(list(tasks)), self._patterns)
        wanted = [task for task in offered if self._wants(task.check.variant)]
        if not self._options.changed():
            return wanted
        return [replace(task, check=self._configured(task.check)) for task in wanted]

    def _with_named_opsets(self, tasks: list[Task]) -> list[Task]:
        """An opset that is not among a target's defaults can still be asked for."""
        present = {(task.check.target, task.check.variant) for task in tasks}
        added = {
            (task.check.target, variant): replace(task, check=replace(task.check, variant=variant))
            for opset in re.findall(r"opset(\d+)", " ".join(self._settings.variant))
            for task in tasks
            if task.check.variant.opset is not None
            for variant in [replace(task.check.variant, opset=int(opset))]
        }
        return tasks + [task for key, task in added.items() if key not in present]

    def _configured(self, check: Check) -> Check:
        if self._settings.config and not load_target(check.target).takes_config:
            raise UsageError(f"--config is for Paddle's Config, which {check.target} does not use. Leave one out.")
        # The tester's counts were written for a teller that sees every op.
        expected = "any" if self._options.disabled_ops and check.expected_nodes else check.expected_nodes
        return replace(check, options=check.options.overridden_by(self._options), expected_nodes=expected)
