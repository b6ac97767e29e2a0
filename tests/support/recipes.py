"""Drawing from a recipe, with what it says comes out."""

from autoscan.programs.sketch import Sketch, Value
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from autoscan import TensorConfig, Variant

STATIC, DYNAMIC, CONCRETE = Variant(), Variant(dynamic_shape=True), Variant(dynamic_shape=True, concrete_dims=True)


def drawn(recipe, count):
    """Programs, each with the values that the recipe says it gives."""
    found = []

    @settings(max_examples=count, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
    @given(st.data())
    def collect(data):
        g = Sketch(data.draw)
        made = recipe.apply(g, recipe.first_input(g))
        made = [made] if isinstance(made, Value) else made
        found.append((g.program(made), made))

    collect()
    return found


def x(*shape, dtype="float32"):
    return TensorConfig(shape, dtype=dtype)
