"""The little HTML that people see of the sandbox."""

from html import escape
from urllib.parse import parse_qsl

from sandbox.wire.calls import Call, Reply

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
}


def page(title: str, news: str, forms: str = "", status: int = 200) -> Reply:
    html = (
        f'<!doctype html><html lang="en"><title>{escape(title)}</title>'
        f'<h1>Sandbox: {escape(title)}</h1><p role="status">{escape(news)}</p>{forms}</html>'
    )
    return Reply(status, html.encode(), content_type="text/html; charset=utf-8", headers=_HEADERS)


def form(action: str, label: str, fields: str = "") -> str:
    button = f'<button name="action" value="{action}" id="{action}">{label}</button>'
    return f'<form method="post"><p>{fields}{button}</p></form>'


def field(name: str, label: str) -> str:
    return f'<label>{label} <input name="{name}" required autocomplete="off"></label> '


def submitted(call: Call) -> dict[str, str]:
    return dict(parse_qsl(call.body.decode(errors="replace")))
