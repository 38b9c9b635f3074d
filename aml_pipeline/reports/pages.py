"""HTML pages that open offline. Jinja escapes every value, and a page may run no script."""

import base64
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from aml_pipeline.reports.flows import flow_picture
from aml_pipeline.reports.population import ranged


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("aml_pipeline.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": lambda value: "" if value is None else f"{value:.3f}",
        "money": lambda value: "" if value is None else f"{value:,.2f}",
        "count": lambda value: f"{value:,}" if type(value) is int else value,
        "png": lambda image: f"data:image/png;base64,{base64.b64encode(image).decode()}",
        "ranged": ranged,
        "flow_picture": flow_picture,
    }
    return environment


def render_page(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)
