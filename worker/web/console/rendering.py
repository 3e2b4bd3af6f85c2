"""Turns a template into an answer, under a policy that allows nothing but the console's own files."""

from hashlib import sha256
from pathlib import Path
from urllib.parse import quote, urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.responses import HTMLResponse

from worker.web.console import words
from worker.web.console.browser import ROOT
from worker.web.limits import LARGEST_BODY

STATIC = {path.name: path.read_bytes() for path in Path(__file__).with_name("static").iterdir()}

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}
_VERSIONS = {name: sha256(content).hexdigest()[:12] for name, content in STATIC.items()}


def link(*parts: str, **query: object) -> str:
    """The address of a page. What is empty is left out of its query."""
    given = urlencode({name: value for name, value in query.items() if value})
    return "/".join([ROOT, *(quote(part, safe=":") for part in parts)]) + (f"?{given}" if given else "")


def fingerprint(value: str) -> str:
    """Of what a field began with, by which a form shows what was changed. A browser rewrites line ends."""
    return sha256(words.plain_lines(value).encode()).hexdigest()[:24]


_templates = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    auto_reload=False,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {
    "link": link,
    "static": lambda name: link("static", name, v=_VERSIONS[name]),
    "fingerprint": fingerprint,
    "words": words,
    "largest_body": LARGEST_BODY,
}


def render(template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status, _HEADERS)
