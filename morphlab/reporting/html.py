"""HTML rendering with Jinja2. Every value is escaped unless it is a `Markup`."""

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

_ENVIRONMENT = Environment(
    loader=PackageLoader("morphlab.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def render_template(name: str, /, **context: object) -> Markup:
    """Render the file `name` of reporting/templates with the variables in `context`."""
    return Markup(_ENVIRONMENT.get_template(name).render(context))
