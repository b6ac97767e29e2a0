"""The templates' environment."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING, Any

from autoscan.report.workarounds import describe_places, workaround_lines

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


@cache
def _environment() -> Environment:
    import jinja2  # A scan with no finding and no page never needs it.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("autoscan.report"),
        autoescape=jinja2.select_autoescape(["html.jinja"], default_for_string=False),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals.update(describe_places=describe_places, workaround_lines=workaround_lines)
    return environment
