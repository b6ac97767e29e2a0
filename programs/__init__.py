"""The op catalogue. Each op is described once, as a recipe that serves its tester and the graph generator."""

from __future__ import annotations

import pkgutil
from importlib import import_module

from autoscan.tester.op_tester import OpTester

from .graphs import Graphs
from .layers.tester import Layers
from .learning.experience import Experience
from .recipe import RECIPES, Recipe


def recipes() -> dict[str, Recipe]:
    """A fresh recipe for each op type. Defining a subclass of Recipe in any module here registers it."""
    for module in pkgutil.iter_modules(__path__):
        if not module.ispkg:
            import_module(f"{__name__}.{module.name}")
    return {op_type: recipe(op_type) for op_type, recipe in sorted(RECIPES.items())}


def testers() -> dict[str, OpTester]:
    every, experience = {**recipes(), "graphs": Graphs(recipes()), "layers": Layers(recipes())}, Experience()
    for tester in every.values():
        tester.experience = experience
    return {**every}
