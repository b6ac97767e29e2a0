"""The rules of docs/architecture.md that can be read off the source."""

import ast
import configparser

import pytest
from support import ROOT

from autoscan.targets.registry import target_names

#: A package may import those before it, and none after it.
ORDER = [
    "errors", "files", "versions", "program", "options", "destinations", "oracle", "faults", "strategies", "tester",
    "programs", "catalogue", "workers", "paddle", "targets",
    "engine.settings", "engine.standby", "engine.pool", "engine.trial", "engine.results", "engine.finding",
    "engine.events", "engine.sources", "engine.check", "engine.triage", "engine.session", "engine.interrupts",
    "engine.shares", "engine.scan",
    "report", "scaffold", "compat", "pytest", "cli", "__main__",
]  # fmt: skip


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removeprefix("autoscan.")


SOURCES = {
    module_name(path): ast.parse(path.read_text())
    for folder in ("autoscan", "programs")
    for path in (ROOT / folder).rglob("*.py")
    # These two only name what lies inside them.
    if module_name(path) not in ("__init__", "engine.__init__")
}


def imported(tree):
    """Every absolute import, those inside functions and under TYPE_CHECKING too."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def place(module):
    (found,) = [index for index, package in enumerate(ORDER) if f"{module}.".startswith(f"{package}.")]
    return found


def test_no_import_goes_against_the_flow():
    backwards = [
        (module, name)
        for module, tree in SOURCES.items()
        for name in imported(tree)
        if name.startswith("autoscan.") and place(name.removeprefix("autoscan.")) > place(module)
    ]
    assert not backwards


def test_one_module_imports_paddle():
    importers = {m for m, tree in SOURCES.items() if any(name.split(".")[0] == "paddle" for name in imported(tree))}
    assert {module for module in importers if "repro" not in module} == {"paddle.wheel"}


def test_only_a_back_ends_folder_compares_with_its_name():
    def compares_with_a_name(node):
        sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else [getattr(node, "pattern", None)]
        parts = [part for side in sides if side for part in getattr(side, "elts", [getattr(side, "value", side)])]
        return any(getattr(part, "value", part) in target_names() for part in parts)

    owners = ("targets.", "programs.faults.")
    generic = {m: tree for m, tree in SOURCES.items() if not (m.startswith(owners) and m.count(".") > 1)}
    assert not [
        (m, node.lineno) for m, tree in generic.items() for node in ast.walk(tree) if compares_with_a_name(node)
    ]


@pytest.mark.parametrize(("folder", "prefix"), [("autoscan", ""), ("programs", "autoscan.")])
def test_the_wheel_holds_every_package(folder, prefix):
    config = configparser.ConfigParser()
    config.read(ROOT / "setup.cfg")
    packages = {prefix + ".".join(path.parent.relative_to(ROOT).parts) for path in (ROOT / folder).rglob("__init__.py")}
    assert packages <= set(config["options"]["packages"].split())
