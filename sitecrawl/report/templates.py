"""What the HTML pages share: their templates, their style, and a script that their policy allows."""

import base64
import hashlib
import re
import threading
from functools import cache
from importlib import resources
from typing import TYPE_CHECKING, Any

from sitecrawl.display import counted
from sitecrawl.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

WEB_URL = re.compile(r"https?://[^\s/?#]\S*", re.IGNORECASE | re.ASCII)
_compiling = threading.Lock()


def render_page(name: str, **values: Any) -> str:
    """Fill the template NAME.html. The page holds NAME.js and its styles, so it needs no other file."""
    script = _read(f"{name}.js")
    return fill(
        f"{name}.html",
        **values,
        style=_read("base.css") + _read(f"{name}.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=__version__,
    )


def fill(template: str, **values: Any) -> str:
    with _compiling:  # or a hundred runs that end together would each compile it
        compiled = _environment().get_template(template)
    return compiled.render(values)


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    environment = Environment(
        loader=FunctionLoader(_read),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=StrictUndefined,
    )
    environment.filters |= {"number": "{:,}".format, "counted": counted, "link": _link}
    return environment


@cache
def _read(name: str) -> str:
    return resources.files("sitecrawl.report").joinpath(name).read_text(encoding="utf-8")


def _link(url: str) -> str:
    from markupsafe import Markup

    html = '<a class="url" href="{0}">{0}</a>' if WEB_URL.fullmatch(url) else '<span class="url">{0}</span>'
    return Markup(html).format(url)
